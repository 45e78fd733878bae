//! What many tests need.

#[allow(dead_code)]
#[path = "../../../../tests/it/support.rs"]
mod shared;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use bifolio_store::{
    Error, ErrorKind, PartitionColumn, Store, StoreOptions, Table, TableOptions, TableQuery,
};
pub use shared::{Dice, array, batch, noise, prose, rng, seeds, sentence};
use tempfile::TempDir;

pub fn in_folder(options: StoreOptions) -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), options).unwrap();
    (folder, store)
}

pub fn ids(range: Range<i64>) -> RecordBatch {
    batch([("id", array(Int64Array::from_iter_values(range)))])
}

pub fn reader(batch: RecordBatch) -> impl RecordBatchReader {
    RecordBatchIterator::new([Ok(batch.clone())], batch.schema())
}

/// The result of a query as one batch.
pub fn read(table: &Table, query: TableQuery) -> RecordBatch {
    let batches = table.scan(query).unwrap();
    let schema = batches.schema();
    let batches = Vec::from_iter(batches.map(Result::unwrap));
    arrow_select::concat::concat_batches(&schema, &batches).unwrap()
}

pub fn ids_in(table: &Table, query: TableQuery) -> Vec<i64> {
    read(table, query.columns(["id"])).column(0).as_primitive::<Int64Type>().values().to_vec()
}

#[track_caller]
pub fn assert_has(store: &Store, table: &str, expected: Range<i64>) {
    assert_eq!(ids_in(&store.table(table).unwrap(), TableQuery::new()), Vec::from_iter(expected));
}

/// Waits for the store's threads. The deadline only keeps a failure from hanging.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came to pass");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else { panic!("it didn't fail") };
    let has_words = words.iter().all(|word| error.to_string().contains(word));
    assert!(error.kind() == kind && has_words, "{kind:?} and {words:?} are not in: {error:?}");
}

/// Rows with these days, and ids that count up from `first_id`.
pub fn days(first_id: i64, days: &[i64]) -> RecordBatch {
    let ids = Int64Array::from_iter_values(first_id..first_id + days.len() as i64);
    batch([("day", array(Int64Array::from(days.to_vec()))), ("id", array(ids))])
}

/// A store with the table "t".
pub fn partitioned(
    columns: impl IntoIterator<Item = impl Into<PartitionColumn>>,
) -> (TempDir, Store) {
    let (folder, store) = in_folder(StoreOptions::default());
    store.create_table("t", TableOptions::default().partition_by(columns)).unwrap();
    (folder, store)
}

pub fn sorted_ids(store: &Store, query: TableQuery) -> Vec<i64> {
    let mut ids = ids_in(&store.table("t").unwrap(), query);
    ids.sort_unstable();
    ids
}

/// Another handle on the store in a folder.
pub fn open(folder: &TempDir) -> Result<Store, Error> {
    Store::open(folder.path(), StoreOptions::default())
}

/// Adds rows to the table "t" in a file of their own.
pub fn commit(store: &Store, range: Range<i64>) -> Result<u64, Error> {
    store.commit(&[store.stage("t", reader(ids(range)))?], None)
}

/// The objects in one of a store's folders, by name.
pub fn objects(folder: &TempDir, name: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder.path().join(name)).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

/// Rows with these ids, each with a note.
pub fn notes(rows: &[(i64, &str)]) -> RecordBatch {
    let ids = Int64Array::from_iter_values(rows.iter().map(|row| row.0));
    let notes = StringArray::from_iter_values(rows.iter().map(|row| row.1));
    let columns = [("id", array(ids), true), ("note", array(notes), true)];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

/// Each row of a snapshot as text, such as `1 a`, with `-` for a null.
pub fn lines(table: &Table, query: TableQuery) -> Vec<String> {
    let rows = read(table, query);
    let options = FormatOptions::new().with_null("-");
    let columns = rows.columns().iter().map(|it| ArrayFormatter::try_new(it, &options).unwrap());
    let columns = Vec::from_iter(columns);
    let line = |row| Vec::from_iter(columns.iter().map(|it| it.value(row).to_string())).join(" ");
    (0..rows.num_rows()).map(line).collect()
}

/// Those that the table "t" has now, sorted.
pub fn rows_of(store: &Store) -> Vec<String> {
    let mut rows = lines(&store.table("t").unwrap(), TableQuery::new());
    rows.sort();
    rows
}

/// The content of every object, by its key.
pub fn contents(folder: &TempDir) -> BTreeMap<String, Vec<u8>> {
    let mut all = BTreeMap::new();
    for inner in objects(folder, "") {
        let inner = inner.file_name().unwrap().to_str().unwrap();
        for path in objects(folder, inner) {
            let key = format!("{inner}/{}", path.file_name().unwrap().display());
            all.insert(key, std::fs::read(path).unwrap());
        }
    }
    all
}

/// The bytes of the objects that `work` creates.
pub fn bytes_written(folder: &TempDir, work: impl FnOnce()) -> usize {
    let before = contents(folder);
    work();
    contents(folder).iter().filter(|(key, _)| !before.contains_key(*key)).map(|it| it.1.len()).sum()
}
