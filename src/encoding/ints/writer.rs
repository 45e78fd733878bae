//! Picks a layout for each run of integers, and writes it.

use super::layout::{BLOCKS, CONSTANT, DELTA, PCO, RUNS, WIDE};
use super::word::{BLOCK, Word};
use super::{blocks, delta, pco, runs};
use crate::wire::{bit_width, put_varint};

/// The time to decode a run, as the bits that would be worth.
const RUN_PENALTY: f32 = 4.0;

#[derive(Default)]
pub struct IntWriter {
    /// Whether to try entropy coding.
    pub entropy: bool,
    /// Set whenever entropy coding won, which makes the stream opaque.
    pub used_entropy: bool,
}

impl IntWriter {
    pub fn new(entropy: bool) -> Self {
        Self { entropy, used_entropy: false }
    }

    pub fn write<W: Word>(&mut self, values: &[W], out: &mut Vec<u8>) {
        let start = out.len();
        let changes = runs::count_changes(values);
        if changes == 0 {
            out.push(tag::<W>(CONSTANT));
            return put_varint(out, values.first().map_or(0, |&value| value.into()));
        }
        let estimate = Estimate::of(values);
        if estimate.prefers_runs(values.len(), changes) {
            out.push(tag::<W>(RUNS));
            let firsts = runs::write(values, out);
            write_blocks_or_delta(&firsts, Estimate::of(&firsts), out);
        } else {
            write_blocks_or_delta(values, estimate, out);
        }
        let len = out.len() - start;
        if self.entropy
            && len >= pco::MIN_BYTES
            && let Some(coded) = pco::compress(values, estimate.prefers_delta())
            && coded.len() + len / 32 < len
        {
            out.truncate(start);
            out.push(tag::<W>(PCO));
            put_varint(out, coded.len() as u64);
            out.extend(coded);
            self.used_entropy = true;
        }
    }
}

fn tag<W: Word>(layout: u8) -> u8 {
    if W::BITS == 64 { layout | WIDE } else { layout }
}

/// Bits a value in two layouts, from a few whole blocks.
#[derive(Clone, Copy)]
struct Estimate {
    blocks: f32,
    delta: f32,
}

impl Estimate {
    fn of<W: Word>(values: &[W]) -> Self {
        let mut count = 0;
        let mut blocks = 0;
        let mut delta = 0;
        let total = values.len().div_ceil(BLOCK);
        let stride = (total / 2).clamp(4, 16);
        let mut deltas = Vec::with_capacity(BLOCK);
        for block in values.chunks(BLOCK).skip((total - 1).min(stride) / 2).step_by(stride) {
            deltas.clear();
            delta::differences(block, &mut deltas);
            count += block.len();
            blocks += blocks::estimate_bits(block);
            delta += blocks::estimate_bits(&deltas);
        }
        Self { blocks: blocks as f32 / count as f32, delta: delta as f32 / count as f32 }
    }

    fn prefers_runs(self, len: usize, changes: usize) -> bool {
        let run_bits = bit_width(len as u64) as f32 + self.blocks + RUN_PENALTY;
        // With what a block's header takes, as the estimate has only the values.
        let other_bits = self.blocks.min(self.delta) + 0.08;
        (changes + 1) as f32 * run_bits < len as f32 * other_bits
    }

    /// Deltas have to pay for their anchors and the sums that undo them.
    fn prefers_delta(self) -> bool {
        self.delta + 0.25 < self.blocks
    }
}

fn write_blocks_or_delta<W: Word>(values: &[W], estimate: Estimate, out: &mut Vec<u8>) {
    if estimate.prefers_delta() {
        out.push(tag::<W>(DELTA));
        delta::write(values, out);
    } else {
        out.push(tag::<W>(BLOCKS));
        blocks::write(values, out);
    }
}
