//! What a table is partitioned by, as users declare it.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use crate::record::proto;
use crate::{Error, Result};

/// Which rows share a partition, and whether a gap between partitions is a hole.
///
/// The four periods take a date or timestamp column, in UTC, or an integer one that spells them:
/// 2024013123, 20240131, 202401 or 2024.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PartitionKind {
    /// Dates are days, integers count up by one, and strings and booleans are categorical.
    #[default]
    ByType,
    /// A partition for each string, integer, boolean or date, with no holes between them.
    Categorical,
    /// A partition for each hour.
    Hour,
    /// A partition for each day.
    Day,
    /// A partition for each month.
    Month,
    /// A partition for each year.
    Year,
}

/// By their stored numbers.
const KINDS: [(PartitionKind, &str); 6] = [
    (PartitionKind::ByType, "by-type"),
    (PartitionKind::Categorical, "categorical"),
    (PartitionKind::Hour, "hour"),
    (PartitionKind::Day, "day"),
    (PartitionKind::Month, "month"),
    (PartitionKind::Year, "year"),
];

impl fmt::Display for PartitionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KINDS[*self as usize].1)
    }
}

impl FromStr for PartitionKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        KINDS.iter().find(|(_, name)| *name == text).map(|(kind, _)| *kind).ok_or_else(|| {
            let names = KINDS.map(|(_, name)| name).join(", ");
            Error::invalid(format!("{text:?} is no kind of partition: use one of {names}"))
        })
    }
}

/// A top-level column that a table is partitioned by. A name converts with `into()`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct PartitionColumn {
    /// The column's name.
    pub name: String,
    /// Which of its values share a partition.
    pub kind: PartitionKind,
    /// Whether a read, a replace or a run that doesn't constrain it fails.
    pub required: bool,
}

impl PartitionColumn {
    /// One that isn't required.
    pub fn new(name: impl Into<String>, kind: PartitionKind) -> Self {
        Self { name: name.into(), kind, required: false }
    }

    /// Sets whether it is required.
    pub fn required(self, required: bool) -> Self {
        Self { required, ..self }
    }

    pub(crate) fn from_stored(stored: &proto::PartitionColumn) -> Result<Self> {
        let known = usize::try_from(stored.kind).ok().and_then(|at| KINDS.get(at));
        let unknown = || format!("partitions of kind {} need a newer release", stored.kind);
        let (kind, _) = known.ok_or_else(|| Error::unsupported(unknown()))?;
        Ok(Self::new(&stored.name, *kind).required(stored.required))
    }
}

impl From<&str> for PartitionColumn {
    fn from(name: &str) -> Self {
        Self::new(name, PartitionKind::ByType)
    }
}

pub fn stored(columns: &[PartitionColumn]) -> Result<Vec<proto::PartitionColumn>> {
    let mut seen = HashSet::new();
    let store = |PartitionColumn { name, kind, required }: &PartitionColumn| {
        if !seen.insert(name.clone()) {
            return Err(Error::invalid(format!("{name:?} is a partition column twice")));
        }
        Ok(proto::PartitionColumn { name: name.clone(), kind: *kind as i32, required: *required })
    };
    columns.iter().map(store).collect()
}

/// Fails unless rows that were split by `other` fit a table that is partitioned by `own`.
pub fn check_same(own: &[proto::PartitionColumn], other: &[proto::PartitionColumn]) -> Result<()> {
    let show = |columns: &[proto::PartitionColumn]| {
        let columns = columns.iter().map(PartitionColumn::from_stored);
        let each = columns.map(|column| column.map(|it| format!("{:?} ({})", it.name, it.kind)));
        let names = each.collect::<Result<Vec<_>>>()?;
        Ok::<_, Error>(if names.is_empty() { "nothing".into() } else { names.join(", ") })
    };
    match (show(own)?, show(other)?) {
        (own, other) if own == other => Ok(()),
        (own, other) => Err(Error::invalid(format!("it is partitioned by {own}, not by {other}"))),
    }
}
