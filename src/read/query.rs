//! What to read.

use std::ops::Range;

use crate::{ColumnPath, Filter, StringLayout};

/// Which columns and rows to read. A new one reads everything.
///
/// ```
#[doc = include_str!("../doc_setup.txt")]
/// # let file = bifolio::FileReader::from_bytes(bytes, Default::default())?;
/// use bifolio::{Query, column};
///
/// let first_tall = Query::new().columns(["name"]).filter(column("height").gt(30)).limit(1);
/// assert_eq!(file.read(first_tall)?[0]["name"].as_ref(), &StringArray::from(vec!["ash"]));
///
/// let picked = Query::new().take([2, 0, 2]);
/// assert_eq!(file.read(picked)?[0]["height"].as_ref(), &Int64Array::from(vec![20, 35, 20]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    pub(super) columns: Option<Vec<ColumnPath>>,
    pub(super) rows: Option<Rows>,
    pub(super) filter: Option<Filter>,
    pub(super) limit: Option<u64>,
    pub(super) batch_size: Option<usize>,
    pub(super) strings: StringLayout,
}

#[derive(Clone, Debug)]
pub enum Rows {
    Range(Range<u64>),
    List(Vec<u64>),
}

impl Query {
    /// All columns and all rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these columns, in this order. A nested field comes inside its column's structs and lists,
    /// which then hold only the fields that were named.
    pub fn columns(self, paths: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        Self { columns: Some(paths.into_iter().map(Into::into).collect()), ..self }
    }

    /// Only this range of rows, in place of any that were asked for before.
    pub fn rows(self, rows: Range<u64>) -> Self {
        Self { rows: Some(Rows::Range(rows)), ..self }
    }

    /// Only these rows, in this order and with any repeats, in place of any that were asked for before.
    pub fn take(self, rows: impl IntoIterator<Item = u64>) -> Self {
        Self { rows: Some(Rows::List(rows.into_iter().collect())), ..self }
    }

    /// Only those of the rows for which `filter` is true. It may test columns that aren't read.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter: Some(filter), ..self }
    }

    /// Stops after this many rows of the result, and reads little more than they need.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: Some(rows), ..self }
    }

    /// The most rows in a batch. One has fewer if they are over about 16 MiB, if a dictionary changes
    /// within them, or if their type can't hold so many.
    pub fn batch_size(self, rows: usize) -> Self {
        Self { batch_size: Some(rows), ..self }
    }

    /// The layout to give strings and binary values in.
    pub fn strings(self, layout: StringLayout) -> Self {
        Self { strings: layout, ..self }
    }
}
