//! How many rows go into the queues before those are looked at again.
//!
//! A *step* is the most rows that fit a set size, in each column and in all. So where it ends depends on
//! the rows alone, and not on where batches end.

use std::ops::Range;

use super::WriterOptions;
use super::column::{ColumnState, TreeArray};
use crate::Result;
use crate::column::{self, gallop};

const MAX_ROWS: usize = 1 << 16;
/// Each step looks at every leaf, so in a wide table it has to be longer: by this much for each.
const LEAF_BYTES: usize = 4096;

/// The most that a step may hold.
#[derive(Clone, Copy)]
pub struct StepLimits {
    /// What one column may add, and so how far a queue can overshoot the size of a task.
    pub column_bytes: u64,
    /// Enough that it pays to wake other threads for some of the columns.
    total_bytes: u64,
}

impl StepLimits {
    pub fn new(options: &WriterOptions, leaves: usize) -> Self {
        let most = options.budget.step() as u64;
        let column_bytes = most.min((options.task_bytes / 4).max(leaves * LEAF_BYTES) as u64);
        // A checkpoint has to wait for the end of a step.
        let wanted = (4 * options.task_bytes as u64).min(options.checkpoint_bytes / 16);
        Self { column_bytes, total_bytes: wanted.clamp(column_bytes, most) }
    }
}

/// What a step holds so far.
#[derive(Default)]
pub struct Step {
    pub rows: usize,
    /// The decoded size of each of its arrays.
    sizes: Vec<u64>,
    /// Whether it is one row that is too large for a step.
    pub is_oversized: bool,
}

impl Step {
    pub fn size(&self) -> u64 {
        self.sizes.iter().copied().fold(0, u64::saturating_add)
    }

    /// Adds as many of these rows of the arrays as fit, and returns those.
    pub fn extend(
        &mut self,
        arrays: &[TreeArray],
        rows: Range<usize>,
        columns: &[ColumnState],
        limits: StepLimits,
    ) -> Result<Range<usize>> {
        self.sizes.resize(arrays.len(), 0);
        let first = rows.start;
        let mut tried = Vec::with_capacity(arrays.len());
        let added = gallop(rows.len().min(MAX_ROWS - self.rows), |done, more| {
            let rows = first + done..first + done + more;
            let mut total: u64 = 0;
            tried.clear();
            for (array, &before) in arrays.iter().zip(&self.sizes) {
                let node = columns[array.column].node_of(array);
                let limit = limits.column_bytes;
                let more = column::decoded_size(node, &array.data, rows.clone(), limit);
                let size = before.saturating_add(more);
                total = total.saturating_add(size);
                if size > limit || total > limits.total_bytes {
                    return false;
                }
                tried.push(size);
            }
            std::mem::swap(&mut self.sizes, &mut tried);
            true
        });
        self.rows += added;
        if self.rows > 0 || rows.is_empty() {
            return Ok(first..first + added);
        }
        for (array, size) in arrays.iter().zip(&mut self.sizes) {
            *size = columns[array.column].checked_size(array, first..first + 1, "a value")?;
        }
        self.rows = 1;
        self.is_oversized = true;
        Ok(first..first + 1)
    }
}
