//! What to read of a table.

use std::ops::Range;

use bifolio::{ColumnPath, Filter, Query, StringLayout};

use crate::Partitions;

/// Which columns and rows of a table to read. A new one reads everything.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableQuery {
    pub(super) query: Query,
    pub(super) partitions: Partitions,
}

impl From<Query> for TableQuery {
    fn from(query: Query) -> Self {
        Self { query, partitions: Partitions::all() }
    }
}

impl TableQuery {
    /// All columns and all rows.
    pub fn new() -> Self {
        Self::default()
    }

    fn map(self, change: impl FnOnce(Query) -> Query) -> Self {
        Self { query: change(self.query), ..self }
    }

    /// Only these columns or nested fields, as in [`Query::columns`].
    pub fn columns(self, paths: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        self.map(|query| query.columns(paths))
    }

    /// Only this range of the snapshot's rows.
    pub fn rows(self, rows: Range<u64>) -> Self {
        self.map(|query| query.rows(rows))
    }

    /// Only these rows of the snapshot, in this order and with any repeats.
    pub fn take(self, rows: impl IntoIterator<Item = u64>) -> Self {
        self.map(|query| query.take(rows))
    }

    /// Only the rows for which `filter` is true. A column that some rows lack is null in them.
    pub fn filter(self, filter: Filter) -> Self {
        self.map(|query| query.filter(filter))
    }

    /// Only the rows of these partitions. A filter on a partition column skips the others just as well.
    pub fn partitions(self, partitions: Partitions) -> Self {
        Self { partitions, ..self }
    }

    /// Stops after this many rows of the result.
    pub fn limit(self, rows: u64) -> Self {
        self.map(|query| query.limit(rows))
    }

    /// The rows in a batch, unless it is the last, would pass 16 MiB or ends where a dictionary changes.
    pub fn batch_size(self, rows: usize) -> Self {
        self.map(|query| query.batch_size(rows))
    }

    /// As in [`Query::row_numbers`]. A row may have another number in a later snapshot.
    pub fn row_numbers(self, row_numbers: bool) -> Self {
        self.map(|query| query.row_numbers(row_numbers))
    }

    /// The layout to give strings and binary values in.
    pub fn strings(self, layout: StringLayout) -> Self {
        self.map(|query| query.strings(layout))
    }
}
