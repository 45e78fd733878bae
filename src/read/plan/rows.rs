//! The rows that a scan has yet to read, and those of one batch.

use std::ops::Range;

use crate::filter::Selection;

/// The rows of one batch.
#[derive(Clone)]
pub struct BatchRows {
    /// What to decode.
    pub selection: Selection,
    /// The rows as they were asked for, unless that is just the selection.
    pub listed: Option<Vec<u64>>,
}

impl BatchRows {
    pub fn count(&self) -> u64 {
        self.listed.as_ref().map_or_else(|| self.selection.count(), |rows| rows.len() as u64)
    }

    /// The place among the selected rows of each listed one.
    pub fn order(&self) -> Option<Vec<u32>> {
        let listed = self.listed.as_ref()?;
        let selected: Vec<u64> = self.selection.ranges().iter().cloned().flatten().collect();
        let place = |row| selected.partition_point(|other| other < row) as u32;
        Some(listed.iter().map(place).collect())
    }
}

pub enum Remaining {
    Ascending { all: Selection, next_row: u64 },
    Listed { all: Vec<u64>, next_index: usize },
}

impl From<Selection> for Remaining {
    fn from(all: Selection) -> Self {
        Self::Ascending { all, next_row: 0 }
    }
}

impl From<Vec<u64>> for Remaining {
    fn from(all: Vec<u64>) -> Self {
        if all.is_sorted_by(|a, b| a < b) {
            return all.into_iter().map(|row| row..row + 1).collect::<Selection>().into();
        }
        Self::Listed { all, next_index: 0 }
    }
}

impl From<BatchRows> for Remaining {
    fn from(rows: BatchRows) -> Self {
        rows.listed.map_or(rows.selection.into(), Self::from)
    }
}

impl Remaining {
    /// The rows that it started with.
    pub fn count(&self) -> u64 {
        match self {
            Self::Ascending { all, .. } => all.count(),
            Self::Listed { all, .. } => all.len() as u64,
        }
    }

    /// The most separate ranges that those make.
    pub fn range_count(&self) -> usize {
        match self {
            Self::Ascending { all, .. } => all.ranges().len(),
            Self::Listed { all, .. } => all.len(),
        }
    }

    pub fn first(&self) -> Option<u64> {
        match self {
            Self::Ascending { all, next_row } => {
                Some(all.within(*next_row..u64::MAX).next()?.start)
            }
            Self::Listed { all, next_index } => all.get(*next_index).copied(),
        }
    }

    /// Up to `count` rows, as long as they lie within `bounds`.
    pub fn peek(&self, count: u64, bounds: &Range<u64>) -> BatchRows {
        match self {
            Self::Ascending { all, next_row } => {
                BatchRows { selection: all.head(*next_row..bounds.end, count), listed: None }
            }
            Self::Listed { all, next_index } => {
                let next = all[*next_index..].iter().copied().take(count as usize);
                let listed = Vec::from_iter(next.take_while(|row| bounds.contains(row)));
                BatchRows { selection: Selection::of_rows(&listed), listed: Some(listed) }
            }
        }
    }

    pub fn skip(&mut self, peeked: &BatchRows) {
        match self {
            Self::Ascending { next_row, .. } => *next_row = peeked.selection.span().end,
            Self::Listed { next_index, .. } => *next_index += peeked.count() as usize,
        }
    }
}
