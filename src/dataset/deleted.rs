//! The rows of a file that a dataset leaves out, and the numbers that the others then have.

use std::ops::Range;

use crate::filter::Selection;

const RUNS_IN_STRIDE: u64 = if cfg!(test) { 1 } else { 8 };

#[derive(Debug)]
pub struct DeletedRows {
    /// They ascend and aren't empty.
    runs: Vec<Run>,
    /// For each `stride` of kept rows, how many runs lie before it. A search of them all would miss the cache.
    runs_before: Vec<usize>,
    stride: u64,
}

#[derive(Debug)]
struct Run {
    rows: Range<u64>,
    kept_before: u64,
}

impl DeletedRows {
    /// Of ranges in any order, which may overlap.
    pub fn new(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.sort_unstable_by_key(|range| range.start);
        let mut runs = Vec::with_capacity(ranges.len());
        let mut kept_before = 0;
        let mut end = 0;
        for range in ranges {
            let rows = range.start.max(end)..range.end;
            if !rows.is_empty() {
                kept_before += rows.start - end;
                end = rows.end;
                runs.push(Run { rows, kept_before });
            }
        }
        let stride = kept_before / (runs.len() as u64 / RUNS_IN_STRIDE + 1) + 1;
        let runs_before = |at: u64| runs.partition_point(|run| run.kept_before < at * stride);
        Self { runs_before: (0..=kept_before / stride).map(runs_before).collect(), runs, stride }
    }

    /// How many of the rows before this one are kept.
    pub fn rank(&self, row: u64) -> u64 {
        let before = &self.runs[..self.runs.partition_point(|run| run.rows.start < row)];
        before.last().map_or(row, |run| run.kept_before + row.saturating_sub(run.rows.end))
    }

    /// The kept row that has that many others before it.
    pub fn select(&self, rank: u64) -> u64 {
        let stride = usize::try_from(rank / self.stride).unwrap_or(usize::MAX);
        let runs_before = |stride| self.runs_before.get(stride).copied().unwrap_or(self.runs.len());
        let first = runs_before(stride);
        let near = &self.runs[first..runs_before(stride.saturating_add(1))];
        let before = &self.runs[..first + near.partition_point(|run| run.kept_before <= rank)];
        before.last().map_or(rank, |run| run.rows.end.saturating_add(rank - run.kept_before))
    }

    /// Those of `rows` that are kept.
    pub fn kept(&self, rows: Range<u64>) -> Selection {
        let after = &self.runs[self.runs.partition_point(|run| run.rows.end <= rows.start)..];
        let runs = &after[..after.partition_point(|run| run.rows.start < rows.end)];
        let starts = [rows.start].into_iter().chain(runs.iter().map(|run| run.rows.end));
        let ends = runs.iter().map(|run| run.rows.start).chain([rows.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_set_of_eight_rows_agrees_with_a_list() {
        for bits in 0..256u64 {
            let is_deleted = |row: &u64| bits >> row & 1 == 1;
            let twice = (0..8).chain(0..8).filter(is_deleted);
            let deleted = DeletedRows::new(twice.map(|row| row..row + 1).collect());
            let kept = Vec::from_iter((0..10).filter(|row| !is_deleted(row)));
            for (rank, &row) in (0..).zip(&kept) {
                assert_eq!((deleted.select(rank), deleted.rank(row)), (row, rank));
            }
            for start in 0..10 {
                assert_eq!(deleted.rank(start), kept.partition_point(|&row| row < start) as u64);
                let within = Vec::from_iter((start..7).filter(|row| !is_deleted(row)));
                assert_eq!(deleted.kept(start..start.max(7)), Selection::of_rows(&within));
            }
        }
    }
}
