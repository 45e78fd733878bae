//! When a file gets a checkpoint, and which ones it has.

use prost::Message;

use super::page::Output;
use crate::format::{self, Block, proto};

/// An automatic checkpoint waits until the pages since the last one take this many times its cost.
/// That is twice what half a percent calls for, since the end of the file gets one too.
const PAGES_PER_COST: u64 = 400;

pub struct Checkpoints {
    /// The input between automatic ones.
    interval: u64,
    /// The input at which the next one is due.
    due_at: u64,
    /// The rows up to the last one.
    rows: u64,
    pub written: Vec<Block>,
}

impl Checkpoints {
    pub fn new(interval: u64) -> Self {
        Self { interval, due_at: interval, rows: 0, written: Vec::new() }
    }

    pub fn is_due(&self, input_bytes: u64) -> bool {
        input_bytes > self.due_at
    }

    /// Starts the next interval.
    pub fn postpone(&mut self, input_bytes: u64) {
        self.due_at = input_bytes.saturating_add(self.interval);
    }

    /// Whether a file that has come to `size` can spare `cost` bytes for one.
    pub fn can_afford(&self, cost: u64, size: u64) -> bool {
        let last_end = self.written.last().map_or(0, |last| last.range().end);
        cost * PAGES_PER_COST <= size - last_end
    }

    pub fn cover(&self, rows: u64) -> bool {
        self.rows == rows
    }

    pub fn write(&mut self, table: proto::Table, columns: Vec<proto::Column>, out: &mut Output) {
        self.rows = table.rows;
        let column_count = columns.len();
        let mut bytes = proto::Checkpoint { table: Some(table), columns }.encode_to_vec();
        bytes.extend(format::encode_trailer(Block::of(&bytes, out.offset), column_count));
        self.written.push(out.push_block(bytes));
    }
}
