//! A materialized table whose runs race each other, new queries and flips, and what a reader may see of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};

use crate::{Definition, Partitions, Result, Rollout, Store, Table, TableQuery, Trigger};

pub const MATERIALIZED: &str = "m";

/// What each row of a run says: its query, and the days and the version that it began with.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stamp([i64; 4]);

impl Stamp {
    fn rows(self, days: Range<i64>) -> RecordBatch {
        let len = days.clone().count();
        let own = self.0.map(|value| Arc::new(Int64Array::from_value(value, len)) as ArrayRef);
        let columns = own.into_iter().chain([Arc::new(Int64Array::from_iter_values(days)) as _]);
        RecordBatch::try_from_iter(
            ["query", "start", "end", "since", "day"].into_iter().zip(columns),
        )
        .unwrap()
    }
}

/// The "SQL" of a query is a number.
pub fn define(store: &Store, query: i64, rollout: Rollout) -> Result<()> {
    let definition = Definition::new(query.to_string()).partition_by(["day"]).rollout(rollout);
    let schema = Stamp([0; 4]).rows(0..0).schema();
    store.define(MATERIALIZED, &definition, &schema, &[], &|_| Ok(Vec::new()))
}

fn query_of(table: &Table) -> i64 {
    table.materialization().unwrap().query.parse().unwrap()
}

pub fn run(store: &Store, name: &str, days: Range<i64>) -> Result<()> {
    let table = store.table(name)?;
    let mut run = store.start_backfill(&table, &Partitions::all().range("day", days.clone()))?;
    let slices = Vec::from_iter(run.slices(&[], &[])?.into_iter().map(|slice| (slice, 0)));
    let rows = Stamp([query_of(&table), days.start, days.end, table.version() as i64]).rows(days);
    run.write(&slices, RecordBatchIterator::new([Ok(rows.clone())], rows.schema()))?;
    run.commit(Trigger::Schedule).map(drop)
}

/// Each day's stamp. A snapshot has one row a day, all of its own query, and says that it has those days.
fn read(table: &Table) -> Result<BTreeMap<i64, Stamp>> {
    let mut days = BTreeMap::new();
    for batch in table.read(TableQuery::new())? {
        for row in 0..batch.num_rows() {
            let value = |at: usize| batch.column(at).as_primitive::<Int64Type>().value(row);
            assert_eq!(value(0), query_of(table), "a row of another query");
            assert_eq!(days.insert(value(4), Stamp([0, 1, 2, 3].map(value))), None);
        }
    }
    let availability = table.availability()?;
    let missing: u64 =
        availability.holes.iter().map(|it| it.positions.end - it.positions.start).sum();
    assert_eq!(availability.span - missing, days.len() as u64);
    Ok(days)
}

pub fn check(table: &Table) -> Result<()> {
    read(table).map(drop)
}

#[derive(Default)]
pub struct Runs {
    /// The queries that may go live with days missing.
    pub at_once: BTreeSet<i64>,
    /// For each query and day: the last run, and the version in which that was first seen.
    landed: BTreeMap<(i64, i64), (Stamp, u64)>,
    /// The live query and its days.
    live: (i64, BTreeSet<i64>),
}

impl Runs {
    /// Takes in what the table or its shadow has after a step. Returns whether a shadow with rows went live.
    pub fn observe(&mut self, table: &Table) -> bool {
        let query = query_of(table);
        let days = read(table).unwrap();
        for (&(_, day), _) in self.landed.range((query, 0)..(query + 1, 0)) {
            assert!(days.contains_key(&day), "query {query} has lost day {day}");
        }
        for (&day, &stamp @ Stamp([_, start, end, since])) in &days {
            let before = self.landed.get(&(query, day)).copied();
            if before.is_none_or(|(old, _)| old != stamp) {
                assert!(
                    (start..end).all(|day| days.get(&day) == Some(&stamp)),
                    "half of {stamp:?}"
                );
                assert!(
                    before.is_none_or(|(_, at)| at <= since as u64),
                    "{stamp:?} overwrote {before:?} unseen"
                );
                self.landed.insert((query, day), (stamp, table.version()));
            }
        }
        if table.name() != MATERIALIZED {
            return false;
        }
        let (old, had) = std::mem::replace(&mut self.live, (query, days.into_keys().collect()));
        let is_flip = old != query && !self.at_once.contains(&query);
        assert!(!is_flip || self.live.1.is_superset(&had), "query {query} went live with holes");
        is_flip && !had.is_empty()
    }
}
