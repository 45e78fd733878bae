//! How large a batch is. Nothing else decides that.

use std::sync::Arc;

use super::chunks::prorated;
use super::rows::Remaining;
use crate::read::ReaderOptions;
use crate::read::open::{OpenFile, OpenLeaf, Projection};
use crate::{Error, ErrorKind, Result};

/// Enough rows that the cost of a batch is lost in them, in few enough bytes to stay in cache.
const SCAN_ROWS: u64 = 1 << 17;
const CACHED_BYTES: u64 = 2 << 20;
/// Each leaf has a cost for each batch, so it gets this much, and in a very wide table at least this.
const LEAF_BYTES: u64 = 256 << 10;
const MIN_LEAF_BYTES: u64 = 96 << 10;
/// The rows that one task of a search tests.
const SEARCH_ROWS: u64 = 1 << 18;
/// About the bytes that decode in the time that it takes to hand over a job, and to find a chunk.
const JOB_BYTES: u64 = 160 << 10;
const SEEK_BYTES: u64 = 2 << 10;

/// The most that a batch may hold.
#[derive(Clone, Copy)]
pub struct BatchSize {
    pub rows: u64,
    pub bytes: u64,
}

/// All that is to be read, and by how many threads.
pub struct Workload<'a> {
    pub file: &'a OpenFile,
    pub leaves: &'a [Arc<OpenLeaf>],
    pub rows: &'a Remaining,
    pub threads: usize,
}

impl Workload<'_> {
    /// About what all of it decodes to.
    fn bytes(&self) -> u64 {
        let row_sizes = self.leaves.iter().map(|leaf| leaf.meta.mean_row_size);
        row_sizes.fold(0, u64::saturating_add).saturating_mul(self.rows.count())
    }
}

impl BatchSize {
    /// For rows that are needed all at once, such as a dictionary's.
    pub const WHOLE: Self = Self { rows: u64::MAX, bytes: u64::MAX };

    /// For rows that are fetched at once, but are decoded a few at a time.
    pub const STREAMED: Self = Self { rows: u64::MAX, bytes: u64::MAX - 1 };

    pub fn for_scan(work: &Workload, asked_rows: Option<usize>) -> Self {
        let budget = work.file.options.budget;
        let leaves = work.leaves.len() as u64;
        if let Some(rows) = asked_rows {
            return Self { rows: rows as u64, bytes: budget.batch() };
        } else if leaves == 0 {
            return Self::WHOLE;
        }
        let wide = budget.wide_batch(leaves, work.file.source.is_remote());
        let most = budget.batch().max(wide.min(leaves * MIN_LEAF_BYTES));
        if let Remaining::Listed { all, .. } = work.rows
            && all.len() as u64 > SCAN_ROWS
        {
            // Each batch of rows in no order may decode every chunk, so they are as few as can be.
            let batches = work.bytes().div_ceil((most - most / 16).max(1)).max(1);
            return Self { rows: work.rows.count().div_ceil(batches), bytes: most };
        }
        let usual = CACHED_BYTES.max(leaves * LEAF_BYTES).min(most);
        let rows = Self { rows: SCAN_ROWS, bytes: usual }.balanced_rows(work);
        // The rows that were reckoned to take that much may well take a little more.
        Self { rows, bytes: most.min(usual + usual / 4) }
    }

    /// Rows without any leaf take no memory, unless they are numbered.
    pub fn rows_without_leaves(projection: &Projection) -> Option<usize> {
        (projection.leaves.is_empty() && projection.has_row_numbers).then_some(SCAN_ROWS as usize)
    }

    /// With `may_stop`, a limit is likely to end the search early.
    pub fn for_search(work: &Workload, may_stop: bool) -> Self {
        let rows = if may_stop { SEARCH_ROWS / 8 } else { SEARCH_ROWS };
        let most = Self { rows, bytes: work.file.options.budget.batch() / 2 };
        Self { rows: most.balanced_rows(work), ..most }
    }

    /// The matches to gather before reading them: a few make one batch, and many make large requests.
    pub fn matches_to_gather(file: &OpenFile) -> u64 {
        SCAN_ROWS * if file.source.is_remote() { 128 } else { 8 }
    }

    /// Within this size, the rows that give the threads equal, worthwhile parts.
    fn balanced_rows(self, work: &Workload) -> u64 {
        let rows = work.rows.count();
        // Requests to a store merge best within one batch.
        if rows <= 1 || work.file.source.is_remote() {
            return self.rows;
        }
        let bytes = work.bytes();
        let seeks = (work.rows.range_count() * work.leaves.len()) as u64;
        let jobs = bytes.saturating_add(seeks * SEEK_BYTES) / JOB_BYTES;
        let threads = jobs.clamp(1, work.threads as u64);
        // Evening out matters only for a few batches, and the mean says little of any one row.
        let by_bytes =
            Some(bytes.div_ceil(self.bytes.max(1))).filter(|&count| count <= 8 * threads);
        let batches = rows.div_ceil(self.rows).max(by_bytes.unwrap_or(1)).min(rows);
        rows.div_ceil(batches.next_multiple_of(threads))
    }

    /// The rows to try first, if each takes at least `row_size`.
    pub fn first_try(self, row_size: u64) -> u64 {
        self.rows.min(self.bytes / row_size.max(1)).max(1)
    }

    /// The rows to try next if these, which the metadata says take `bytes`, are too many.
    pub fn next_try(self, rows: u64, bytes: u64) -> Option<u64> {
        // The large rows may all be at the end, so the first ones get the benefit of the doubt.
        let fitting = prorated(rows, self.bytes, bytes).max(rows / 4);
        (bytes > self.bytes && rows > 1).then(|| fitting.min(rows - rows.div_ceil(16)).max(1))
    }

    pub fn can_split(self, rows: u64) -> bool {
        rows > 1 && self.bytes < u64::MAX
    }

    /// What a batch may really take as it is decoded, since a file's own sizes may lie.
    pub fn decode_limit(options: &ReaderOptions, rows: u64, claimed_bytes: u64) -> u64 {
        let usual = 4 * options.budget.batch().max(1 << 20);
        let limit = if rows == 1 { u64::MAX } else { usual.max(claimed_bytes.saturating_mul(2)) };
        limit.min(options.max_value_bytes)
    }

    /// Halves the size after these rows have passed a limit that no metadata could foretell: in their
    /// models, in their true sizes, or in what their type can count. Any other error is final.
    pub fn halve_after(&mut self, error: Error, rows: u64) -> Result<()> {
        if error.kind() != ErrorKind::LimitExceeded || !self.can_split(rows) {
            return Err(error);
        }
        self.rows = rows / 2;
        Ok(())
    }

    /// Undoes a halving, since the rows that it was for may be past.
    pub fn double(&mut self) {
        self.rows = self.rows.saturating_mul(2);
    }
}
