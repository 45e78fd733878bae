//! Finds the numbers that have two spellings, however far apart they are.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_schema::{DataType, FieldRef, Fields};
use tempfile::SpooledTempFile;

use super::{Cells, Mark, Style, Value};
use crate::display::Notes;

/// The spellings of a number share a bucket, so only one bucket at a time has to be in memory.
const BUCKETS: usize = 128;
/// A bucket that is larger moves to a temporary file.
const BUCKET_BYTES: usize = 64 << 10;

/// How a cell spells its number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spelling {
    /// Its position among the ledger's columns.
    column: u64,
    /// The bits of the integer or the float.
    number: u64,
    text_hash: u64,
}

impl Spelling {
    /// Each different one among the cells of a `column` of that type.
    pub fn all_in(
        cells: &impl Cells,
        column: usize,
        data_type: &DataType,
        style: Style,
    ) -> Vec<Self> {
        let bits = |value: Value| match data_type {
            DataType::Int64 => value.integer().or(value.whole_float()).map(i64::cast_unsigned),
            _ => value.float().filter(|float| !float.is_nan()).map(f64::to_bits),
        };
        let mut all = Vec::new();
        for cell in (0..cells.len()).filter_map(|row| cells.get(row)) {
            if let Some(number) = cell.number(style).and_then(bits) {
                let text_hash = hash(&with_decimal_point(cell.text.trim(), style));
                all.push(Self { column: column as u64, number, text_hash });
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    fn write(self, out: &mut impl Write) -> std::io::Result<()> {
        let words = [self.column, self.number, self.text_hash].map(u64::to_le_bytes);
        out.write_all(words.as_flattened())
    }

    fn read(input: &mut impl Read) -> std::io::Result<Self> {
        let mut words = [[0; 8]; 3];
        input.read_exact(words.as_flattened_mut())?;
        let [column, number, text_hash] = words.map(u64::from_le_bytes);
        Ok(Self { column, number, text_hash })
    }
}

/// One input's 2,5 is spelled as another's 2.5 is.
fn with_decimal_point(text: &str, style: Style) -> String {
    let swap = |c| match c {
        ',' => '.',
        '.' => ',',
        other => other,
    };
    if style.mark == Some(Mark::Comma) { text.chars().map(swap).collect() } else { text.into() }
}

fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The spellings in some columns of numbers.
pub struct Ledger {
    columns: Fields,
    buckets: Vec<BufWriter<SpooledTempFile>>,
}

impl Ledger {
    pub fn new(columns: Fields) -> Self {
        let bucket = |_| BufWriter::new(SpooledTempFile::new(BUCKET_BYTES));
        Self { columns, buckets: (0..BUCKETS).map(bucket).collect() }
    }

    pub fn add(&mut self, spellings: Vec<Spelling>) -> Result<()> {
        for spelling in spellings {
            let bucket = hash(&spelling.number) as usize % BUCKETS;
            let written = spelling.write(&mut self.buckets[bucket]);
            written.context("the numbers couldn't be listed in TMPDIR")?;
        }
        Ok(())
    }

    pub fn into_clashes(self) -> Result<Clashes> {
        let mut examples = BTreeMap::new();
        for bucket in self.buckets {
            let mut bucket = bucket.into_inner().map_err(|error| error.into_error())?;
            bucket.rewind()?;
            let mut bucket = BufReader::new(bucket);
            let mut seen = HashMap::new();
            while !bucket.fill_buf()?.is_empty() {
                let Spelling { column, number, text_hash } = Spelling::read(&mut bucket)?;
                if *seen.entry((column, number)).or_insert(text_hash) != text_hash {
                    examples.entry(column as usize).or_insert(number);
                }
            }
        }
        let clash = |(column, number): (usize, u64)| {
            let field = &self.columns[column];
            let number = match field.data_type() {
                DataType::Int64 => number.cast_signed().to_string(),
                _ => format!("{:?}", f64::from_bits(number)),
            };
            (field.name().clone(), number)
        };
        Ok(Clashes(examples.into_iter().map(clash).collect()))
    }
}

/// The columns that spell a number in two ways, each with such a number.
pub struct Clashes(BTreeMap<String, String>);

impl Clashes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The `fields`, with text for these columns.
    pub fn as_text(&self, fields: &Fields, notes: &Notes) -> Fields {
        let field = |field: &FieldRef| {
            let name = field.name();
            let Some(number) = self.0.get(name) else { return field.clone() };
            notes.add(format!(
                "column {name:?} is text, as it spells {number} in two ways; --type can say otherwise"
            ));
            Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8))
        };
        fields.iter().map(field).collect()
    }
}
