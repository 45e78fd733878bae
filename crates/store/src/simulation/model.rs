//! What has been appended, and so what a reader may see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int8Array, Int32Array, Int64Array, RecordBatch, StringArray};

use super::replaces::PARTITIONED;
use crate::{Result, Table, TableQuery};

pub const TABLES: [&str; 2] = ["a", "b"];
const MOST_ROWS: i64 = 4;

/// The rows that each append has in a table, in the order that they were read.
pub type Seen = Vec<i64>;

pub fn append_of(id: i64) -> usize {
    (id / MOST_ROWS) as usize
}

/// The rows of an append are on different days.
pub fn day_of(id: i64) -> i64 {
    (id / MOST_ROWS + id % MOST_ROWS) % MOST_ROWS
}

pub struct Append {
    pub table: &'static str,
    pub rows: i64,
    /// Appends of one stream, which is a process and a schema, have to stay in order.
    pub stream: Option<(usize, usize)>,
    pub is_refused: bool,
}

#[derive(Default)]
pub struct Model {
    pub appends: Vec<Append>,
    /// Those that were acknowledged, or that a reader has seen.
    pub settled: BTreeSet<usize>,
}

impl Model {
    /// A new append, and its rows. The last of the four schemas conflicts with two others.
    pub fn add(
        &mut self,
        table: &'static str,
        rows: i64,
        schema: usize,
        process: Option<usize>,
    ) -> (usize, RecordBatch) {
        let number = self.appends.len();
        let len = rows as usize;
        let stream = process.map(|process| (process, schema));
        self.appends.push(Append { table, rows, stream, is_refused: false });
        let ids = Int64Array::from_iter_values(self.ids(number));
        let days = (table == PARTITIONED)
            .then(|| ("day", Arc::new(ids.unary::<_, Int64Type>(day_of)) as _));
        let extra: Option<ArrayRef> = match schema {
            0 => None,
            1 => Some(Arc::new(Int8Array::from(vec![1; len]))),
            2 => Some(Arc::new(Int32Array::from(vec![2; len]))),
            _ => Some(Arc::new(StringArray::from(vec!["x"; len]))),
        };
        let columns = extra
            .map(|extra| ("extra", extra))
            .into_iter()
            .chain([("id", Arc::new(ids) as _)])
            .chain(days);
        (number, RecordBatch::try_from_iter(columns).unwrap())
    }

    pub fn ids(&self, append: usize) -> std::ops::Range<i64> {
        append as i64 * MOST_ROWS..append as i64 * MOST_ROWS + self.appends[append].rows
    }

    /// Checks a snapshot that was taken after the appends in `required` had settled.
    pub fn check(&mut self, table: &str, seen: &Seen, required: &BTreeSet<usize>) {
        let mut rows = BTreeMap::<usize, Vec<i64>>::new();
        let mut last = BTreeMap::new();
        for id in seen {
            let number = append_of(*id);
            rows.entry(number).or_default().push(id % MOST_ROWS);
            let before = self.appends[number].stream.and_then(|stream| last.insert(stream, id));
            assert!(before < Some(id), "append {number} is doubled or out of order in {seen:?}");
        }
        for (number, append) in self.appends.iter().enumerate() {
            match rows.get(&number) {
                Some(rows) => {
                    assert!(
                        append.table == table && !append.is_refused,
                        "append {number} has no place"
                    );
                    assert!(
                        rows.iter().copied().eq(0..append.rows),
                        "append {number} has {rows:?}"
                    );
                }
                None => assert!(
                    append.table != table || !required.contains(&number),
                    "append {number} is lost"
                ),
            }
        }
        self.settled.extend(rows.keys());
    }
}

pub fn read(table: &Table) -> Result<Seen> {
    let query = TableQuery::new();
    let batches = table.read(if table.num_rows() > 0 { query.columns(["id"]) } else { query })?;
    let ids = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
    let ids: Seen = ids.copied().collect();
    assert_eq!(ids.len() as u64, table.num_rows());
    Ok(ids)
}
