//! The edits that simulated processes make to one table, and what each means.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader};
use bifolio::column;

use super::model::day_of;
use crate::{Partitions, ReplaceOptions, Result, Store, Table, TableQuery, Version};

pub const EDITED: &str = "e";
/// The columns that come and go. Each row also has "id", "day" and "n".
pub const NAMES: [&str; 3] = ["a", "b", "c"];

/// The values of a row that aren't null, but for its id and its day.
pub type Values = BTreeMap<String, i64>;
/// By id.
pub type Rows = BTreeMap<i64, Values>;

#[derive(Clone, Debug)]
pub enum Edit {
    Delete(Range<i64>),
    /// Adds one to "n", so it shows if that happens twice.
    Update(Range<i64>),
    /// Sets "n" of these ids, which no append has.
    Upsert(Range<i64>, i64),
    /// With each row's id plus a number.
    AddColumn(&'static str, i64),
    Rename(&'static str, &'static str),
    DropColumn(&'static str),
    DropTable,
    /// Reads all the rows and writes them back with 100 more in "n", unless they have changed.
    Rewrite {
        with_new_schema: bool,
    },
    Tag(String),
    DropTag(String),
    Restore(Version),
    Index,
    Upgrade,
}

pub fn batch_of(rows: &Rows, columns: &[&str]) -> RecordBatch {
    let array = |values: Vec<Option<i64>>| Arc::new(Int64Array::from(values)) as ArrayRef;
    let ids = array(rows.keys().copied().map(Some).collect());
    let days = array(rows.keys().map(|id| Some(day_of(id.abs()))).collect());
    let others = columns
        .iter()
        .map(|&name| (name, array(rows.values().map(|it| it.get(name).copied()).collect())));
    let all = [("id", ids), ("day", days)].into_iter().chain(others);
    RecordBatch::try_from_iter_with_nullable(all.map(|(name, array)| (name, array, true))).unwrap()
}

fn reader(batch: RecordBatch) -> impl RecordBatchReader {
    RecordBatchIterator::new([Ok(batch.clone())], batch.schema())
}

pub fn read(table: &Table) -> Result<Rows> {
    let mut rows = Rows::new();
    for batch in table.read(TableQuery::new())? {
        let names = Vec::from_iter(batch.schema_ref().fields().iter().map(|field| field.name()));
        for row in 0..batch.num_rows() {
            let value = |name: &&String| {
                let value = batch[name].as_primitive::<Int64Type>().iter().nth(row)??;
                Some((name.to_string(), value))
            };
            let mut values = Values::from_iter(names.iter().filter_map(value));
            let id = values.remove("id").unwrap();
            assert_eq!(values.remove("day"), Some(day_of(id.abs())));
            assert!(rows.insert(id, values).is_none(), "row {id} is doubled");
        }
    }
    assert_eq!(rows.len() as u64, table.num_rows());
    Ok(rows)
}

impl Edit {
    /// Returns the number of rows, if it tells one.
    pub fn run(&self, store: &Store) -> Result<Option<u64>> {
        let among = |ids: &Range<i64>| column("id").ge(ids.start).and(column("id").lt(ids.end));
        let plus = |rows: &RecordBatch, from: &str, to: &str, step: i64| {
            let sums = rows[from].as_primitive::<Int64Type>().unary::<_, Int64Type>(|it| it + step);
            RecordBatch::try_from_iter([(to, Arc::new(sums) as ArrayRef)])
        };
        match self {
            Self::Delete(ids) => return store.delete(EDITED, among(ids)).map(Some),
            Self::Update(ids) => {
                return store.update(EDITED, among(ids), |rows| plus(rows, "n", "n", 1)).map(Some);
            }
            Self::Upsert(..) => {
                let rows = self.inserted();
                store.upsert(EDITED, reader(batch_of(&rows, &["n"])), ["id"]).map(drop)
            }
            Self::AddColumn(name, step) => {
                store.add_columns(EDITED, ["id"], |rows| plus(rows, "id", name, *step))
            }
            Self::Rename(old, new) => store.rename_columns(EDITED, [(*old, *new)]),
            Self::DropColumn(name) => store.drop_columns(EDITED, [*name]),
            Self::DropTable => store.drop_table(EDITED),
            Self::Rewrite { with_new_schema } => {
                let snapshot = store.table(EDITED)?;
                let rows = read(&snapshot)?.into_iter();
                let rows = rows.filter_map(|(id, values)| Some((id, self.applied(id, &values)?)));
                let columns: &[&str] =
                    if *with_new_schema { &["n"] } else { &["n", "a", "b", "c"] };
                let options =
                    ReplaceOptions::default().new_schema(*with_new_schema).if_unchanged(&snapshot);
                let rows = reader(batch_of(&rows.collect(), columns));
                store.replace(EDITED, &Partitions::all(), rows, options).map(drop)
            }
            Self::Tag(tag) => store.tag(EDITED, tag),
            Self::DropTag(tag) => store.drop_tag(EDITED, tag),
            Self::Restore(version) => store.restore(EDITED, version.clone()).map(drop),
            Self::Index => store.create_index(EDITED, "id"),
            Self::Upgrade => store.upgrade().map(drop),
        }
        .map(|()| None)
    }

    /// How the operation of its own commit starts. It may make others first, such as flushes.
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Delete(_) => "delete",
            Self::Update(_) => "update",
            Self::Upsert(..) => "upsert",
            Self::AddColumn(..) => "add columns",
            Self::Rename(..) => "rename",
            Self::DropColumn(_) => "drop columns",
            Self::DropTable => "drop table",
            Self::Rewrite { .. } => "replace",
            Self::Tag(_) => "tag",
            Self::DropTag(_) => "drop the tag",
            Self::Restore(_) => "restore",
            Self::Index => "index",
            Self::Upgrade => "upgrade",
        }
    }

    /// Whether an append that shows before its commit may still fall after it.
    pub fn lets_appends_by(&self) -> bool {
        use Edit::*;
        matches!(self, Delete(_) | Update(_) | AddColumn(..) | Rewrite { with_new_schema: false })
    }

    /// What it makes of a row.
    pub fn applied(&self, id: i64, values: &Values) -> Option<Values> {
        let mut values = values.clone();
        match self {
            Self::Delete(ids) if ids.contains(&id) => return None,
            Self::DropTable => return None,
            Self::Update(ids) if ids.contains(&id) => *values.get_mut("n").unwrap() += 1,
            Self::Upsert(ids, n) if ids.contains(&id) => _ = values.insert("n".into(), *n),
            Self::AddColumn(name, step) => _ = values.insert(name.to_string(), id + step),
            Self::Rename(old, new) => {
                let moved = values.remove(*old);
                values.extend(moved.map(|value| (new.to_string(), value)));
            }
            Self::DropColumn(name) => _ = values.remove(*name),
            Self::Rewrite { with_new_schema } => {
                values.retain(|name, _| name == "n" || !with_new_schema);
                *values.get_mut("n").unwrap() += 100;
            }
            _ => {}
        }
        Some(values)
    }

    /// The rows that it adds, unless the table has their ids.
    pub fn inserted(&self) -> Rows {
        let Self::Upsert(ids, n) = self else { return Rows::new() };
        ids.clone().map(|id| (id, Values::from([("n".into(), *n)]))).collect()
    }
}
