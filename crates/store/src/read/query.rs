//! What to read of a table.

use arrow_schema::Schema;
use bifolio::{ColumnPath, Filter, Query};

use crate::{Partitions, Result};

/// Which columns and rows of a table to read. A new one reads everything.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableQuery {
    pub(super) columns: Option<Vec<ColumnPath>>,
    pub(super) filter: Option<Filter>,
    pub(super) partitions: Partitions,
    pub(super) limit: Option<u64>,
    pub(super) batch_size: Option<usize>,
}

impl TableQuery {
    /// All columns and all rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these columns or nested fields, as in [`Query::columns`].
    pub fn columns(self, paths: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        Self { columns: Some(paths.into_iter().map(Into::into).collect()), ..self }
    }

    /// Only the rows for which `filter` is true. A column that some rows lack is null in them.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter: Some(filter), ..self }
    }

    /// Only the rows of these partitions. A filter on a partition column skips the others just as well.
    pub fn partitions(self, partitions: Partitions) -> Self {
        Self { partitions, ..self }
    }

    /// Stops after this many rows of the result.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: Some(rows), ..self }
    }

    /// The rows in a batch, unless it is the last, would pass 16 MiB or ends where a dictionary changes.
    pub fn batch_size(self, rows: usize) -> Self {
        Self { batch_size: Some(rows), ..self }
    }

    pub(super) fn for_file(&self) -> Query {
        let query = self.columns.iter().cloned().fold(Query::new(), Query::columns);
        let query = self.filter.iter().cloned().fold(query, Query::filter);
        self.batch_size.into_iter().fold(query, Query::batch_size)
    }

    /// The same for a file of the table, whose columns are others and elsewhere.
    pub(super) fn translated(&self, table: &Schema, file: &Schema) -> Result<Self> {
        let if_in_file = |names: &[String]| {
            Some(ColumnPath::new(names.iter().cloned())).filter(|path| path.names_in(file).is_ok())
        };
        let mut columns = Vec::new();
        for path in self.columns.iter().flatten() {
            let names = path.names_in(table)?;
            // Without the field, what is around it still has nulls and lengths to give.
            columns.extend((1..=names.len()).rev().find_map(|len| if_in_file(&names[..len])));
        }
        let moved =
            |filter: &Filter| filter.map_columns(|path| if_in_file(&path.names_in(table).ok()?));
        let (columns, filter) =
            (self.columns.is_some().then_some(columns), self.filter.as_ref().map(moved));
        Ok(Self { columns, filter, partitions: Partitions::all(), ..*self })
    }
}
