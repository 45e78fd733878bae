//! What to read.

use std::ops::Range;

use crate::filter::Selection;
use crate::{ColumnPath, Error, Filter, Result, StringLayout};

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
    pub(crate) columns: Option<Vec<ColumnPath>>,
    pub(crate) rows: Option<Rows>,
    pub(crate) filter: Option<Filter>,
    pub(crate) limit: Option<u64>,
    pub(crate) batch_size: Option<usize>,
    pub(crate) strings: StringLayout,
    pub(crate) row_numbers: bool,
}

#[derive(Clone, Debug)]
pub enum Rows {
    Range(Range<u64>),
    List(Vec<u64>),
    Runs(Selection),
}

impl Rows {
    /// How many they are, if they are a list.
    pub fn listed(&self) -> Option<usize> {
        if let Self::List(rows) = self { Some(rows.len()) } else { None }
    }

    /// From the first to the last, unless they are a list.
    pub fn span(&self) -> Option<Range<u64>> {
        match self {
            Self::Range(range) => Some(range.clone()),
            Self::Runs(runs) => Some(runs.span()),
            Self::List(_) => None,
        }
    }

    /// Fails unless they lie within the `count` rows of `whole`, such as "the file".
    pub fn check(&self, count: u64, whole: &str) -> Result<()> {
        let problem = match self {
            Self::Range(range) if range.start > range.end => {
                format!("rows {range:?} run backwards")
            }
            Self::Range(range) if range.end > count => format!("rows {range:?} are out of range"),
            Self::List(rows) if let Some(row) = rows.iter().find(|&&row| row >= count) => {
                format!("row {row} is out of range")
            }
            Self::Runs(runs) => return Self::Range(runs.span()).check(count, whole),
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("{problem}: {whole} has {count} rows")))
    }
}

impl Query {
    /// The rows of the result among `count`, if they are consecutive.
    pub(crate) fn consecutive_rows(&self, count: u64) -> Option<Range<u64>> {
        let rows = match (&self.rows, &self.filter) {
            (None, None) => 0..count,
            (Some(Rows::Range(rows)), None) => rows.clone(),
            _ => return None,
        };
        Some(rows.start..rows.end.min(rows.start.saturating_add(self.limit.unwrap_or(u64::MAX))))
    }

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

    /// Whether to add a last column of `Int64`, [`"_row"`](crate::ROW_NUMBER), with the number of each row.
    pub fn row_numbers(self, row_numbers: bool) -> Self {
        Self { row_numbers, ..self }
    }

    /// What [`filter`](Self::filter) is set to.
    #[doc(hidden)]
    pub fn get_filter(&self) -> Option<&Filter> {
        self.filter.as_ref()
    }

    /// What [`batch_size`](Self::batch_size) is set to.
    #[doc(hidden)]
    pub fn get_batch_size(&self) -> Option<usize> {
        self.batch_size
    }

    /// Whether it asks for rows by their numbers.
    #[doc(hidden)]
    pub fn has_rows(&self) -> bool {
        self.rows.is_some()
    }

    /// The layout to give strings and binary values in.
    pub fn strings(self, layout: StringLayout) -> Self {
        Self { strings: layout, ..self }
    }
}
