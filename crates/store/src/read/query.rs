//! What to read of a table.

use std::mem::discriminant;

use arrow_schema::{DataType, Schema};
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
        let tested = |path: &ColumnPath| {
            let names = path.names_in(table).ok()?;
            // A column of a type that has nothing in common with the table's was let in for being all null.
            let has_values = compare_alike(type_at(table, &names)?, type_at(file, &names)?);
            if_in_file(&names).filter(|_| has_values)
        };
        let moved = |filter: &Filter| filter.map_columns(tested);
        let columns = self.columns.is_some().then_some(columns);
        let filter = self.filter.as_ref().map(moved);
        Ok(Self { columns, filter, partitions: Partitions::all(), ..*self })
    }
}

/// The type of the values of a column or of a field in its structs.
fn type_at<'a>(schema: &'a Schema, names: &[String]) -> Option<&'a DataType> {
    fn decoded(data_type: &DataType) -> &DataType {
        match data_type {
            DataType::Dictionary(_, entries) => decoded(entries),
            DataType::RunEndEncoded(_, values) => decoded(values.data_type()),
            other => other,
        }
    }
    let (column, fields) = names.split_first()?;
    let mut data_type = decoded(schema.field_with_name(column).ok()?.data_type());
    for name in fields {
        let DataType::Struct(fields) = data_type else { return None };
        data_type = decoded(fields.find(name)?.1.data_type());
    }
    Some(data_type)
}

/// Whether a filter that suits one type suits the other.
fn compare_alike(a: &DataType, b: &DataType) -> bool {
    let both = |is_of_kind: fn(&DataType) -> bool| is_of_kind(a) && is_of_kind(b);
    match (a, b) {
        (DataType::Timestamp(_, a), DataType::Timestamp(_, b)) => a.is_some() == b.is_some(),
        _ => {
            discriminant(a) == discriminant(b)
                || both(DataType::is_numeric)
                || both(DataType::is_string)
                || both(DataType::is_binary)
                || both(DataType::is_nested)
        }
    }
}
