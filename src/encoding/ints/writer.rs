//! Writes the integers of one chunk after another, in whichever allowed layout is the smallest.

use super::layout::*;
use super::plan::{Estimate, Plan};
use super::reuse::ReusedPlan;
use super::sliceable::{MAX_DESIGN_DEPTH, MIN_CODED, Nesting, tag};
use super::word::Word;
use super::{pco, repeats};
use crate::wire::put_varint;

/// The layouts that may be used beside the plain bit-packed ones.
#[derive(Clone, Copy, Default)]
pub struct IntOptions {
    pub pco: bool,
    /// For the entropy stage: the bits that passing a value through one mask has to save.
    pub step_bits: Option<f32>,
    /// For sequences that come back: the level of zstd.
    pub repeats: Option<i32>,
}

/// Which of those have been.
#[derive(Clone, Copy, Default)]
pub struct LayoutsUsed {
    pub pco: bool,
    pub entropy: bool,
    pub repeats: bool,
}

#[derive(Default)]
pub struct IntWriter {
    pub options: IntOptions,
    pub used: LayoutsUsed,
    /// A chunk may have a list of each kind, and they are nothing alike.
    ordered: ReusedPlan,
    unordered: ReusedPlan,
}

impl IntWriter {
    pub fn new(options: IntOptions) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn write<W: Word>(&mut self, values: &[W], out: &mut Vec<u8>) {
        self.write_offsets(values, 0, out);
    }

    /// Writes offsets from `origin`, which lets it tell what the last chunk's offsets say of these.
    pub fn write_offsets<W: Word>(&mut self, values: &[W], origin: i64, out: &mut Vec<u8>) {
        let start = out.len();
        let nesting = Nesting { origin, depth: 0, step_bits: self.options.step_bits };
        self.ordered.write(values.len(), out, |plan, out| nesting.write(values, plan, out));
        if out[start] & !WIDE == CONSTANT {
            return;
        }
        // What can't be decoded in parts has to save something.
        let replace = |layout: u8, body: &[u8], out: &mut Vec<u8>| {
            let len = out.len() - start;
            if body.len() + len / 32 < len {
                out.truncate(start);
                out.push(tag::<W>(layout));
                put_varint(out, body.len() as u64);
                out.extend_from_slice(body);
            }
        };
        if self.options.pco
            && out.len() - start >= pco::MIN_BYTES
            && let Some(coded) = pco::compress(values, Estimate::of(values).prefers_delta())
        {
            replace(PCO, &coded, out);
        }
        let mut frame = Vec::new();
        if let Some(level) = self.options.repeats.filter(|_| W::BITS == 32)
            && W::narrow(values).is_some_and(|values| repeats::write(&values, level, &mut frame))
        {
            replace(REPEATS, &frame, out);
        }
        match out[start] & !WIDE {
            BLOCKS | DELTA | RUNS => {}
            PCO => self.used.pco = true,
            REPEATS => self.used.repeats = true,
            _ => self.used.entropy = true,
        }
    }

    /// Writes integers for which saving a bit is worth that many times less decoding than usual.
    pub fn write_at_price(&mut self, values: &[u32], factor: f32, out: &mut Vec<u8>) {
        let usual = self.options.step_bits;
        self.options.step_bits = usual.map(|bits| factor * bits);
        self.write(values, out);
        self.options.step_bits = usual;
    }

    /// Writes integers whose order has no pattern, and which take longer to use than others do.
    pub fn write_unordered(&mut self, values: &[u32], out: &mut Vec<u8>) {
        let step_bits = self.options.step_bits.filter(|_| values.len() >= MIN_CODED);
        // No bin gets a design of its own.
        let nesting = Nesting { origin: 0, depth: MAX_DESIGN_DEPTH, step_bits: None };
        self.unordered.write(values.len(), out, |plan, out| {
            if matches!(plan, Plan::Undecided) {
                let choose = |bits: f32| Plan::choose_unordered(values, 1.5 * bits);
                *plan = step_bits.map_or(Plan::Flat, choose);
            }
            nesting.follow_narrow(values, plan, out);
        });
        self.used.entropy = true;
    }
}
