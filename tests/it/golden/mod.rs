//! Files that earlier releases wrote, which every later one has to read. See docs/compatibility.md.

mod census;
mod later_tables;
mod tables;
mod types;
mod written;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};
use bifolio::{
    Encoding, FileReader, FileStatistics, Filter, Literal, Pruner, Query, ReaderOptions, column,
};
use twox_hash::XxHash3_64;

pub use self::later_tables::related;
use self::tables::{Table, mix};
use crate::logical::{Value, rows, values};
use crate::recovery::recovered;
use crate::support::{checkpoint_ends, open, write, write_with_checkpoints};

/// The stored form of the [`FileStatistics`] of `types-balanced.bfo`.
const STATISTICS: &str = "types-balanced.statistics";

fn all_tables() -> Vec<Table> {
    tables::all().into_iter().chain(later_tables::all()).collect()
}

/// The rows of the tables that call for encodings which the first release lacks.
pub fn later_batches() -> Vec<Vec<RecordBatch>> {
    later_tables::all().into_iter().map(|table| table.batches).collect()
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden")
}

fn line(name: &str, bytes: &[u8]) -> String {
    format!("{name} {} {:016x}\n", bytes.len(), XxHash3_64::oneshot(bytes))
}

impl Table {
    fn file_name(&self) -> String {
        format!("{}.bfo", self.name)
    }

    /// What today's writer makes of it.
    fn written(&self) -> Vec<u8> {
        let write = if self.name == "checkpoints" { write_with_checkpoints } else { write };
        write(&self.batches, self.options.clone())
    }

    fn frozen(&self) -> Vec<u8> {
        fs::read(folder().join(self.file_name())).unwrap()
    }
}

/// Adds a file and its line in `frozen.txt`, unless it is there already.
fn freeze(name: &str, bytes: &[u8]) {
    match File::create_new(folder().join(name)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => println!("{name} is kept"),
        file => {
            file.unwrap().write_all(bytes).unwrap();
            let list = File::options().create(true).append(true).open(folder().join("frozen.txt"));
            list.unwrap().write_all(line(name, bytes).as_bytes()).unwrap();
        }
    }
}

#[test]
#[ignore = "writes the golden files that are missing"]
fn add_missing_files() {
    let tables = all_tables();
    for table in &tables {
        freeze(&table.file_name(), &table.written());
    }
    freeze(STATISTICS, &open(tables[0].frozen()).statistics().unwrap().to_bytes());
    no_file_was_rewritten_or_dropped();
}

#[test]
fn no_file_was_rewritten_or_dropped() {
    let names = all_tables().into_iter().map(|table| table.file_name()).chain([STATISTICS.into()]);
    let found = names.map(|name| line(&name, &fs::read(folder().join(&name)).unwrap()));
    let listed = fs::read_to_string(folder().join("frozen.txt")).unwrap();
    assert_eq!(
        BTreeSet::from_iter(found),
        listed.split_inclusive('\n').map(String::from).collect(),
        "a golden file stands for what users have stored: restore it, and add a new one instead"
    );
}

/// The entries of the dictionary columns, used or not, for each row.
fn entries(batches: &[RecordBatch]) -> Vec<Vec<Vec<Value>>> {
    let of_batch = |batch: &RecordBatch| {
        let dictionaries = batch.columns().iter().filter_map(AsArray::as_any_dictionary_opt);
        vec![dictionaries.map(|array| values(array.values())).collect(); batch.num_rows()]
    };
    batches.iter().flat_map(of_batch).collect()
}

#[test]
fn each_file_is_sound_and_scans_to_its_known_rows() {
    for table in all_tables() {
        let (file, schema) = (open(table.frozen()), table.batches[0].schema());
        assert_eq!(Vec::from_iter(file.verify().unwrap().iter().map(|it| it.to_string())), [""; 0]);
        assert_eq!(file.schema().unwrap(), schema, "{}", table.name);
        for (found, known) in file.schema().unwrap().fields().iter().zip(schema.fields()) {
            assert_eq!(found.dict_is_ordered(), known.dict_is_ordered(), "{}", known.name());
        }
        for query in [Query::new(), Query::new().batch_size(47)] {
            let found = file.read(query).unwrap();
            assert!(found.iter().all(|batch| batch.schema() == schema), "{}", table.name);
            assert!(rows(&found) == rows(&table.batches), "{}", table.name);
            assert!(entries(&found) == entries(&table.batches), "{}", table.name);
        }
    }
}

#[test]
fn the_rows_of_each_mapped_file_outlive_its_map() {
    for table in all_tables() {
        let path = folder().join(table.file_name());
        let file = FileReader::open(path, ReaderOptions::default().mmap(true)).unwrap();
        let found = file.read(Query::new()).unwrap();
        drop(file);
        assert!(rows(&found) == rows(&table.batches), "{}", table.name);
    }
}

#[test]
fn each_file_gives_its_known_rows_to_a_lookup() {
    for table in all_tables() {
        let (file, known) = (open(table.frozen()), rows(&table.batches));
        let Some(last) = file.num_rows().checked_sub(1) else { continue };
        let scattered = (0..40).map(|at| mix(at) % last).chain([last, 0, 0]).collect();
        for wanted in [scattered, vec![last.min(250)], vec![last.min(333)]] {
            let expected = Vec::from_iter(wanted.iter().map(|&row| known[row as usize].clone()));
            let found = rows(&file.read(Query::new().take(wanted)).unwrap());
            assert!(found == expected, "{}", table.name);
        }
    }
}

#[test]
fn each_checkpoint_gives_the_known_rows_before_it() {
    let table = later_tables::checkpoints();
    let file = table.frozen();
    assert!(open(file.clone()).layout().unwrap().iter().any(|leaf| !leaf.leans_on.is_empty()));
    let ends = checkpoint_ends(&file);
    assert_eq!(ends.len(), table.batches.len());
    for (last, end) in ends.into_iter().enumerate() {
        let (_, found) = recovered(&file[..end], None).unwrap();
        assert!(rows(&found) == rows(&table.batches[..=last]));
        assert!(entries(&found) == entries(&table.batches[..=last]));
    }
}

/// A constant that only these bytes equal, if filters have one for the type.
fn literal(bytes: &[u8], data_type: &DataType) -> Option<Literal> {
    use DataType::*;
    let integer = || {
        let is_negative = !data_type.is_unsigned_integer() && bytes[bytes.len() - 1] >= 0x80;
        let mut wide = [if is_negative { 0xFF } else { 0 }; 32];
        wide[..bytes.len()].copy_from_slice(bytes);
        i256::from_le_bytes(wide)
    };
    let nanos = |unit: &TimeUnit| integer().as_i128() * 1000i128.pow(3 - *unit as u32);
    let float = |float: f64| (!float.is_nan() && float != 0.0).then(|| float.into());
    Some(match data_type {
        Dictionary(_, entries) => literal(bytes, entries)?,
        RunEndEncoded(_, values) => literal(bytes, values.data_type())?,
        Interval(_) => return None,
        Boolean => (bytes == [1]).into(),
        Float16 => float(half::f16::from_le_bytes(bytes.try_into().unwrap()).into())?,
        Float32 => float(f32::from_le_bytes(bytes.try_into().unwrap()).into())?,
        Float64 => float(f64::from_le_bytes(bytes.try_into().unwrap()))?,
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Literal::decimal(&format!("{}e{}", integer(), -scale)).unwrap()
        }
        Date32 => Literal::date(integer().as_i128() as i32),
        Date64 => Literal::datetime(nanos(&TimeUnit::Millisecond)),
        Timestamp(unit, None) => Literal::datetime(nanos(unit)),
        Timestamp(unit, Some(_)) => Literal::instant(nanos(unit)),
        Time32(unit) | Time64(unit) => Literal::time(nanos(unit) as i64),
        Duration(unit) => Literal::duration(nanos(unit)),
        _ if data_type.is_integer() => integer().as_i128().into(),
        _ => bytes.into(),
    })
}

/// For each column that filters can test: its name, a filter, and the rows that pass.
fn filters(table: &Table) -> Vec<(String, Filter, Vec<Vec<Value>>)> {
    let (known, mut filters) = (rows(&table.batches), Vec::new());
    for (at, field) in table.batches[0].schema().fields().iter().enumerate() {
        let mut add = |filter, value: &Value| {
            let passing = known.iter().filter(|row| row[at] == *value).map(|row| row[..1].to_vec());
            filters.push((field.name().clone(), filter, passing.collect()));
        };
        if !matches!(field.data_type(), DataType::Union(..)) {
            add(column(&**field.name()).is_null(), &Value::Null);
        }
        for value in known.iter().rev().step_by(known.len() / 3 + 1).map(|row| &row[at]) {
            if let Value::Bytes(bytes) = value
                && let Some(literal) = literal(bytes, field.data_type())
            {
                add(column(&**field.name()).eq(literal), value);
            }
        }
    }
    filters
}

#[test]
fn each_column_gives_its_known_rows_to_a_filter() {
    for table in all_tables() {
        let file = open(table.frozen());
        for (name, filter, passing) in filters(&table) {
            let found = file.read(Query::new().columns(["row"]).filter(filter)).unwrap();
            assert!(rows(&found) == passing, "{}, column {name}", table.name);
        }
    }
}

#[test]
fn the_frozen_key_index_finds_its_rows() {
    let file = open(fs::read(folder().join("key-index.bfo")).unwrap());
    let explanation = file.explain(&column("distinct").eq(mix(4321) as i64 >> 44)).unwrap();
    assert_eq!((explanation.skipped_by_index.rows, explanation.tested.rows), (4999, 1));
}

#[test]
fn stored_statistics_rule_out_only_what_the_file_lacks() {
    let (table, stored) = (&all_tables()[0], fs::read(folder().join(STATISTICS)).unwrap());
    let statistics = FileStatistics::from_bytes(stored.into()).unwrap();
    let may_match = |filter: &Filter| {
        Pruner::new(filter, &table.batches[0].schema()).unwrap().may_match(&statistics)
    };
    for (name, filter, passing) in filters(table) {
        assert!(passing.is_empty() || may_match(&filter), "column {name}");
    }
    assert!(!may_match(&column("row").gt(59)) && !may_match(&column("row").is_null()));
}

/// What docs/format.md allows, but for runs of a constant, which no writer has a use for.
const LAYOUTS: &str = "\
    bits 0; bits 1; bits 2; bits 3; bits 4; bits 5; integers 0 of 32 bits; \
    integers 1 of 32 bits; integers 2 of 32 bits; integers 3 of 32 bits; integers 4 of 32 bits; \
    integers 1 of 64 bits; integers 2 of 64 bits; integers 3 of 64 bits; integers 4 of 64 bits; \
    patches of 32 bits; patches of 64 bits; runs of integers 1; runs of integers 2; \
    pco with deltas; pco without deltas; a negative base; a factor; a factor of over 64 bits; \
    plain numbers; packed numbers; dictionary numbers; lz4 numbers; zstd numbers; \
    plain strings; dictionary strings; fsst strings; onpair strings; lz4 strings; zstd strings; \
    alp of 4 bytes, divided; alp of 8 bytes, divided; alp of 8 bytes, multiplied; \
    alp with exceptions; split of 2 bytes; split of 4 bytes; split of 8 bytes; \
    split with zeros; split without zeros; split with signs; split without signs; \
    fsst with an escaped 255; plain entries; packed entries; zstd entries; \
    plain with a model; zstd with a model; an earlier page's model; several models in a page; \
    several pages; a row across chunks; a row across pages; statistics of chunks; \
    a dictionary that changes; no rows; \
    integers 6 of 32 bits; integers 7 of 32 bits; integers 8 of 32 bits; integers 8 of 64 bits; \
    integers 0 of 64 bits; integers 6 of 64 bits; \
    integers 9 of 32 bits; nested integers 0; nested integers 5; nested integers 6; \
    a mask of depth 0; a mask of depth 1; a mask of depth 2; a mask of depth 3; a mask of depth 4; \
    a model of kind 2; a model of kind 5; a model of kind 6; a model of kind 8; \
    a model of kind 11; a model of kind 13; a model of kind 15; a model of kind 16; \
    tokens strings; zstd-dictionary strings; mapped strings; mapped numbers; residual numbers; \
    residual floats of 4 bytes; residual floats of 8 bytes; \
    a map of 1; a sum of 1; a sum of 2; a product of 2; a sum of floats; a product of floats; \
    a negative term; a multiple; a task that falls back; entries in several streams; \
    an unshifted product; a product shifted up; a product shifted down; \
    residual integers of 4 bytes; residual integers of 8 bytes; residual integers of 16 bytes; \
    repeats of 1 bytes; repeats of 2 bytes; repeats of 3 bytes; repeats of 4 bytes";

#[test]
fn between_them_the_files_use_every_type_encoding_and_layout() {
    let mut found = BTreeSet::new();
    all_tables().iter().for_each(|table| census::add_layouts(&table.frozen(), &mut found));
    let (_, types) =
        include_str!("../../../protos/bifolio.proto").split_once("enum Type {").unwrap();
    let types = types.split_once('}').unwrap().0.split(" = ").skip(1);
    let missing: Vec<String> = types
        .map(|rest| format!("type {}", rest.split_once(';').unwrap().0))
        .chain(Encoding::ALL.iter().map(|encoding| format!("encoding {encoding}")))
        .chain(LAYOUTS.split("; ").map(String::from))
        .filter(|layout| !found.contains(layout))
        .collect();
    assert!(missing.is_empty(), "no golden file has {missing:?}: see docs/compatibility.md");
}
