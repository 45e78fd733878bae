//! Gives a queue a whole task's memory in advance, so that it doesn't copy itself as it grows.

use crate::Result;
use crate::column::Leaf;

#[derive(Clone, Copy)]
pub struct Reservation {
    /// Whether the budget has that much for every queue.
    pub is_allowed: bool,
    pub task_bytes: usize,
    /// The most by which a queue passes that.
    pub step_bytes: usize,
}

impl Reservation {
    /// Does that once the queue has enough rows to show what more of them will take.
    pub fn grow(self, queue: &mut Leaf) -> Result<()> {
        let size = queue.size();
        let values = &mut queue.values;
        if !self.is_allowed || size <= self.task_bytes / 64 || values.is_reserved(self.task_bytes) {
            return Ok(());
        }
        let missing = (self.task_bytes + self.step_bytes).saturating_sub(size) as u64;
        let scaled = |amount: usize| (amount as u64 * missing / size as u64) as usize;
        values.reserve(scaled(values.len()), scaled(values.all_string_bytes()))
    }
}
