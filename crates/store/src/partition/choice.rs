//! Partitions as users choose them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Bound, RangeBounds};

use super::PartitionValue;

/// Some partitions along one column.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice {
    /// Those that one value stands for.
    Value(PartitionValue),
    /// Those between two ends, and never the one for null.
    Range(Bound<PartitionValue>, Bound<PartitionValue>),
}

/// Chooses partitions by value, list or range. The choices for one column add up, and a partition has
/// to be among those of each column that has any.
///
/// ```
/// use bifolio_store::Partitions;
///
/// let january = Partitions::all().range("day", "2024-01-01"..="2024-01-31");
/// let in_two_regions = january.values("region", ["eu", "us"]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Partitions(pub(super) BTreeMap<String, Vec<Choice>>);

impl Partitions {
    /// Every partition.
    pub fn all() -> Self {
        Self::default()
    }

    /// Adds a value of a column.
    pub fn value(self, column: impl Into<String>, value: impl Into<PartitionValue>) -> Self {
        self.values(column, [value])
    }

    /// Adds values of a column. If that is all and there are none, no partition is chosen.
    pub fn values(
        self,
        column: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<PartitionValue>>,
    ) -> Self {
        self.with(column, values.into_iter().map(|value| Choice::Value(value.into())))
    }

    /// Adds a range of a column.
    pub fn range<T: Clone + Into<PartitionValue>>(
        self,
        column: impl Into<String>,
        range: impl RangeBounds<T>,
    ) -> Self {
        let end = |bound: Bound<&T>| bound.cloned().map(Into::into);
        self.with(column, [Choice::Range(end(range.start_bound()), end(range.end_bound()))])
    }

    pub(super) fn with(
        mut self,
        column: impl Into<String>,
        choices: impl IntoIterator<Item = Choice>,
    ) -> Self {
        self.0.entry(column.into()).or_default().extend(choices);
        self
    }

    /// Each column that is constrained, with its choices.
    pub fn choices(&self) -> impl Iterator<Item = (&str, &[Choice])> {
        self.0.iter().map(|(column, choices)| (column.as_str(), choices.as_slice()))
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, end) = match self {
            Self::Value(value) => return value.fmt(f),
            Self::Range(start, end) => (start, end),
        };
        match start {
            Bound::Included(value) => write!(f, "from {value}"),
            Bound::Excluded(value) => write!(f, "after {value}"),
            Bound::Unbounded => f.write_str("any"),
        }?;
        match end {
            Bound::Included(value) => write!(f, " to {value}"),
            Bound::Excluded(value) => write!(f, " before {value}"),
            Bound::Unbounded => Ok(()),
        }
    }
}

/// For people to read. A long list is cut short.
impl fmt::Display for Partitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 8;
        let columns = self.choices().map(|(column, choices)| {
            let mut shown = Vec::from_iter(choices.iter().take(MOST_SHOWN).map(Choice::to_string));
            let more = choices.len() - shown.len();
            shown.extend((more > 0).then(|| format!("{more} more")));
            format!("{column} [{}]", shown.join(", "))
        });
        let text = Vec::from_iter(columns).join(", ");
        f.write_str(if text.is_empty() { "all partitions" } else { &text })
    }
}
