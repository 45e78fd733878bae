//! The rows that a scan has yet to read, and those of one batch.

use std::ops::Range;

use crate::filter::Selection;

/// So many rows in a batch are small ones, and share their chunks with those between them.
const MIN_DENSE_ROWS: usize = 1 << 15;
/// Decoding a span of this many times as many rows is quicker than finding each.
const MAX_SPAN_RATIO: u64 = 8;

/// The rows of one batch.
#[derive(Clone)]
pub struct BatchRows {
    /// What to decode, which may include rows between listed ones.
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
        let ranges = self.selection.ranges();
        let mut firsts = Vec::with_capacity(ranges.len());
        let mut before = 0;
        for range in ranges {
            firsts.push(before);
            before += range.end - range.start;
        }
        let place = |&row: &u64| {
            let at = ranges.partition_point(|range| range.end <= row);
            (firsts[at] + row - ranges[at].start) as u32
        };
        Some(listed.iter().map(place).collect())
    }
}

/// From the least of many rows to the greatest, if they are a good part of that.
fn dense_span(rows: &[u64]) -> Option<Range<u64>> {
    let span = *rows.iter().min()?..rows.iter().max()? + 1;
    let is_dense = span.end - span.start <= MAX_SPAN_RATIO * rows.len() as u64;
    (rows.len() >= MIN_DENSE_ROWS && is_dense).then_some(span)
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
    /// With `may_fill_gaps`, the rows between listed ones are selected too where that is quicker.
    pub fn peek(&self, count: u64, bounds: &Range<u64>, may_fill_gaps: bool) -> BatchRows {
        match self {
            Self::Ascending { all, next_row } => {
                BatchRows { selection: all.head(*next_row..bounds.end, count), listed: None }
            }
            Self::Listed { all, next_index } => {
                let next = all[*next_index..].iter().copied().take(count as usize);
                let listed = Vec::from_iter(next.take_while(|row| bounds.contains(row)));
                let span = dense_span(&listed).filter(|_| may_fill_gaps);
                let selection = span.map_or_else(|| Selection::of_rows(&listed), Selection::from);
                BatchRows { selection, listed: Some(listed) }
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
