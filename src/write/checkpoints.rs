//! When a file gets a checkpoint, and which ones it has.

use prost::Message;

use super::output::Output;
use crate::format::{self, Block, proto};

/// Automatic checkpoints may take this part of a file. That is half a percent, less a margin for estimates.
const SIZE_PER_COST: u64 = 220;

pub struct Checkpoints {
    /// The input between automatic ones.
    interval: u64,
    /// The input at which the next one is due.
    due_at: u64,
    /// What the automatic ones have cost.
    spent: u64,
    /// The rows up to the last one.
    rows: u64,
    /// Whether the caller has asked for any.
    pub is_asked_for: bool,
    pub written: Vec<Block>,
}

impl Checkpoints {
    pub fn new(interval: u64) -> Self {
        Self {
            interval,
            due_at: interval,
            spent: 0,
            rows: 0,
            is_asked_for: false,
            written: Vec::new(),
        }
    }

    pub fn is_due(&self, input_bytes: u64) -> bool {
        input_bytes > self.due_at
    }

    pub fn start_interval(&mut self, input_bytes: u64) {
        self.due_at = input_bytes.saturating_add(self.interval);
    }

    pub fn try_again_soon(&mut self, input_bytes: u64) {
        self.due_at = input_bytes.saturating_add(self.interval / 2);
    }

    /// Counts the cost of one more, unless that is too much for a file of this size.
    pub fn try_to_spend(&mut self, cost: u64, size: u64) -> bool {
        let is_affordable = (self.spent + cost) * SIZE_PER_COST <= size;
        self.spent += if is_affordable { cost } else { 0 };
        is_affordable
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
