//! CSV and JSON. One thread cuts the text into blocks of whole rows, which any thread can then parse.

mod blocks;
mod csv;
mod decode;
mod json;

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Fields, SchemaRef};
pub use blocks::Blocks;

use super::TextOptions;
use super::typing::{Habit, Notations, Shape, Spelling, settle};
use crate::display::Notes;

/// Small enough to stay in cache while its columns are read, one after another.
pub const BLOCK_BYTES: usize = 1 << 20;

/// How one input is read.
pub struct Reading {
    pub name: String,
    options: TextOptions,
    /// `None` for JSON.
    dialect: Option<csv::Dialect>,
    notes: Notes,
}

impl Reading {
    fn note(&self, text: &str) {
        self.notes.add(format!("{}: {text}", self.name));
    }

    pub fn is_json(&self) -> bool {
        self.dialect.is_none()
    }

    /// The columns that there are before any row.
    pub fn header(&self) -> Shape {
        let names = self.dialect.iter().flat_map(|dialect| &dialect.names);
        Shape::Object(names.map(|name| (name.clone(), Shape::default())).collect())
    }

    /// Decides how the numbers and dates of `shape` are spelled. `known` are types that it has to take.
    pub fn settle(&self, shape: &mut Shape, known: &Fields) -> Result<()> {
        let habit = match self.dialect.as_ref().map(|dialect| dialect.syntax.delimiter) {
            Some(b',') => Habit::Points,
            Some(b';') => Habit::Either,
            _ => Habit::MostlyPoints,
        };
        let given = |path: &str| {
            let named =
                self.options.named_type(path).or(self.options.all_text.then_some(DataType::Utf8));
            named.or_else(|| Some(known.find(path)?.1.data_type().clone()))
        };
        settle(shape, habit, given)?.iter().for_each(|note| self.note(note));
        Ok(())
    }
}

/// Whole rows.
pub struct Block {
    text: String,
    pub first_line: u64,
    /// Where the rows of JSON are.
    objects: Vec<Range<usize>>,
    pub reading: Arc<Reading>,
}

pub struct Parsed {
    pub batch: RecordBatch,
    pub notations: Notations,
}

impl Block {
    /// What its cells show about the types.
    pub fn survey(&self) -> Result<Shape> {
        match &self.reading.dialect {
            Some(dialect) => Ok(csv::Table::new(self, dialect)?.survey()),
            None => json::survey(self),
        }
    }

    /// Its rows in `schema`, spelled as was settled for `shape`.
    pub fn parse(&self, schema: &SchemaRef, shape: &Shape) -> Result<Parsed> {
        let fields = schema.fields();
        let mut notations = Notations::default();
        let (rows, columns): (usize, Vec<ArrayRef>) = match &self.reading.dialect {
            Some(dialect) => {
                let table = csv::Table::new(self, dialect)?;
                notations = table.notations(fields, shape);
                table.columns(fields, shape)?
            }
            None => (self.objects.len(), json::columns(self, fields, shape)?),
        };
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
        Ok(Parsed { batch, notations })
    }

    /// How it writes the `fields` that are numbers. JSON says itself what is a number, so it has no say.
    pub fn notations(&self, fields: &Fields, shape: &Shape) -> Result<Notations> {
        let Some(dialect) = &self.reading.dialect else { return Ok(Notations::default()) };
        Ok(csv::Table::new(self, dialect)?.notations(fields, shape))
    }

    /// How it spells each number of the `fields`.
    pub fn spellings(&self, fields: &Fields, shape: &Shape) -> Result<Vec<Spelling>> {
        let Some(dialect) = &self.reading.dialect else { return Ok(Vec::new()) };
        Ok(csv::Table::new(self, dialect)?.spellings(fields, shape))
    }

    fn line_at(&self, offset: usize) -> u64 {
        self.first_line + count_lines(&self.text.as_bytes()[..offset])
    }
}

/// Old Macs end a line with a carriage return alone.
fn count_lines(text: &[u8]) -> u64 {
    let count = |end| memchr::memchr_iter(end, text).count() as u64;
    match count(b'\n') {
        0 => count(b'\r'),
        lines => lines,
    }
}
