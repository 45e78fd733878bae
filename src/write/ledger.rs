//! The logical account of what each leaf holds, which decides what goes out early.
//!
//! It counts bytes that follow from the rows alone, never capacities or what happens to be finished,
//! so its decisions are the same for any batches and any number of threads.

pub struct Ledger {
    held: Vec<usize>,
    total: usize,
    limit: usize,
}

impl Ledger {
    pub fn new(leaves: usize, limit: usize) -> Self {
        Self { held: vec![0; leaves], total: 0, limit }
    }

    pub fn set(&mut self, leaf: usize, bytes: usize) {
        self.total = self.total - self.held[leaf] + bytes;
        self.held[leaf] = bytes;
    }

    /// If it is over its limit, the leaves that hold the most, in order.
    ///
    /// They make up a quarter of it, so that a wide table isn't sorted again for each one, and so that
    /// pages with about the same rows lie side by side, where one request gets many.
    pub fn largest(&self) -> Vec<usize> {
        if self.total <= self.limit {
            return Vec::new();
        }
        let mut leaves: Vec<usize> = (0..self.held.len()).collect();
        leaves.sort_by_key(|&leaf| std::cmp::Reverse(self.held[leaf]));
        let mut rest = self.total;
        leaves.retain(|&leaf| {
            let is_needed = rest > self.limit / 4 * 3;
            rest -= self.held[leaf];
            is_needed
        });
        leaves.sort_unstable();
        leaves
    }
}
