//! One run of a query, whose splits DuckDB's threads take in turn.

use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;

use super::dictionaries::without_long_dictionaries;
use super::sampling::Queries;
use super::source::{Batches, Source};
use crate::error::Result;

/// A split of this many rows is cheap to start, and short enough that threads finish together.
const SPLIT_ROWS: u64 = 1 << 19;
/// Fewer rows aren't worth a thread.
const LEAST_ROWS: u64 = 1 << 12;

pub struct Scan {
    queries: Queries,
    splits: Vec<Source>,
    taken: AtomicUsize,
}

impl Scan {
    pub fn new(source: &Source, queries: Queries, threads: usize) -> Result<Self> {
        let mut splits = source.splits(&queries.filtered, 1)?;
        // This has only the rows that the filter hasn't ruled out.
        if let Some(matching) = splits.pop() {
            let count = split_count(matching.num_rows()?, threads);
            splits = matching.splits(&queries.filtered, count)?;
        }
        Ok(Self { queries, splits, taken: AtomicUsize::new(0) })
    }

    pub fn num_splits(&self) -> usize {
        self.splits.len()
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        self.taken.load(Ordering::Relaxed) as f64 / (self.splits.len() + 1) as f64
    }
}

fn split_count(rows: u64, threads: usize) -> usize {
    let threads = threads.max(1) as u64;
    let for_all_threads = rows.div_ceil(SPLIT_ROWS).next_multiple_of(threads);
    // A file may state any number of rows, and each split takes memory.
    let most = (rows / LEAST_ROWS).clamp(1, 1 << 16);
    for_all_threads.clamp(1, most) as usize
}

/// One thread's place in a scan.
#[derive(Default)]
pub struct Cursor {
    /// The number of its split, by which DuckDB puts rows back in order.
    pub split: usize,
    batches: Option<Batches>,
}

impl Cursor {
    pub fn next_batch(&mut self, scan: &Scan) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.batches.as_mut().and_then(Iterator::next) {
                return without_long_dictionaries(batch?).map(Some);
            }
            let next = scan.taken.fetch_add(1, Ordering::Relaxed);
            let Some(split) = scan.splits.get(next) else { return Ok(None) };
            self.split = next;
            let query = scan.queries.cheapest(split)?.clone();
            self.batches = Some(split.scan(query)?);
        }
    }
}
