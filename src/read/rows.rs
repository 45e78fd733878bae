//! The rows that a scan has yet to read, and those of one batch.

use std::ops::Range;
use std::sync::Arc;

use super::file::OpenLeaf;
use super::planner::BatchLimits;
use super::scheduler::Scheduler;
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
    pub fn ascending(selection: Selection) -> Self {
        Self { selection, listed: None }
    }

    fn listed(rows: &[u64]) -> Self {
        Self { selection: selection_of(rows), listed: Some(rows.to_vec()) }
    }

    pub fn count(&self) -> u64 {
        self.listed.as_ref().map_or_else(|| self.selection.count(), |rows| rows.len() as u64)
    }

    /// The place among the selected rows of each listed one.
    pub fn order(&self) -> Option<Vec<u32>> {
        let listed = self.listed.as_ref()?;
        let selected: Vec<u64> = self.selection.ranges().iter().cloned().flatten().collect();
        Some(
            listed.iter().map(|row| selected.partition_point(|other| other < row) as u32).collect(),
        )
    }

    pub fn halves(&self) -> [Self; 2] {
        if let Some(rows) = &self.listed {
            return <[_; 2]>::from(rows.split_at(rows.len() / 2)).map(Self::listed);
        }
        let first = self.selection.head(0..u64::MAX, self.count() / 2);
        let second = self.selection.head(first.span().end..u64::MAX, u64::MAX);
        [first, second].map(Self::ascending)
    }
}

pub fn selection_of(rows: &[u64]) -> Selection {
    let mut sorted = rows.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    sorted.into_iter().map(|row| row..row + 1).collect()
}

pub enum Remaining {
    /// From this row on.
    Ascending(Selection, u64),
    /// From this index on.
    Listed(Vec<u64>, usize),
}

impl From<Selection> for Remaining {
    fn from(selection: Selection) -> Self {
        Self::Ascending(selection, 0)
    }
}

impl From<Vec<u64>> for Remaining {
    fn from(rows: Vec<u64>) -> Self {
        if rows.is_sorted_by(|a, b| a < b) {
            return rows.into_iter().map(|row| row..row + 1).collect::<Selection>().into();
        }
        Self::Listed(rows, 0)
    }
}

impl Remaining {
    pub fn first(&self) -> Option<u64> {
        match self {
            Self::Ascending(selection, from) => {
                selection.within(*from..u64::MAX).next().map(|range| range.start)
            }
            Self::Listed(rows, from) => rows.get(*from).copied(),
        }
    }

    /// Up to `count` rows, as long as they lie within `bounds`.
    pub fn peek(&self, count: u64, bounds: &Range<u64>) -> BatchRows {
        match self {
            Self::Ascending(selection, from) => {
                BatchRows::ascending(selection.head(*from..bounds.end, count))
            }
            Self::Listed(rows, from) => {
                let count = rows[*from..]
                    .iter()
                    .take(count as usize)
                    .take_while(|row| bounds.contains(row))
                    .count();
                BatchRows::listed(&rows[*from..*from + count])
            }
        }
    }

    pub fn skip(&mut self, peeked: &BatchRows) {
        match self {
            Self::Ascending(_, from) => *from = peeked.selection.span().end,
            Self::Listed(_, from) => *from += peeked.count() as usize,
        }
    }
}

impl Remaining {
    /// The rows for one batch: within `most`, and so that the threads get equal, worthwhile parts.
    pub fn share(&self, most: BatchLimits, leaves: &[Arc<OpenLeaf>], scheduler: &Scheduler) -> u64 {
        /// About the bytes that decode in the time that it takes to hand over a job, and to find a chunk.
        const JOB_BYTES: u64 = 160 << 10;
        const SEEK_BYTES: u64 = 2 << 10;
        let (rows, ranges) = match self {
            Self::Ascending(selection, _) => (selection.count(), selection.ranges().len()),
            Self::Listed(rows, _) => (rows.len() as u64, rows.len()),
        };
        // Requests to a store merge best within one batch.
        if rows == 1 || scheduler.source().remote_tuning().is_some() {
            return most.rows;
        }
        let row_bytes =
            leaves.iter().map(|leaf| leaf.meta.mean_row_weight).fold(0, u64::saturating_add);
        let work = row_bytes
            .saturating_mul(rows)
            .saturating_add((ranges * leaves.len()) as u64 * SEEK_BYTES);
        let threads = (work / JOB_BYTES).clamp(1, scheduler.crew.threads as u64);
        // Evening out matters only for a few batches, and the mean says little of any one row.
        let by_weight = row_bytes.saturating_mul(rows).div_ceil(most.weight.max(1));
        let needed =
            rows.div_ceil(most.rows).max(if by_weight <= 8 * threads { by_weight } else { 1 });
        rows.div_ceil(needed.clamp(1, rows.max(1)).next_multiple_of(threads))
    }
}
