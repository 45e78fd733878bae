//! Picks a layout for each run of integers, and writes it.

use std::borrow::Cow;

use super::bins::{self, Design, Tree};
use super::delta::{self, Differences};
use super::layout::*;
use super::word::{BLOCK, Word};
use super::{blocks, mask, pco, repeats, runs};
use crate::kernel;
use crate::wire::{bit_width, put_varint};

/// The time to decode a run, as the bits that would be worth.
const RUN_PENALTY: f32 = 4.0;
/// What a block's header takes for each value, and what deltas add by their anchors and their sums.
const BLOCK_BITS: f32 = 0.08;
const DELTA_BITS: f32 = 0.25;
/// Fewer values than this don't pay for a prefix code.
const MIN_CODED: usize = 64;
/// A tree of bins is at most 20 deep, so one that starts here still ends within [`MAX_DEPTH`].
const MAX_DESIGN_DEPTH: u8 = 24;
/// After a design that didn't pay, this many runs of integers go without one.
const DESIGNS_TO_SKIP: u8 = 3;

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
    designs_to_skip: u8,
}

/// A layout, with what was made to estimate its size.
enum Candidate<'a, W> {
    Packed,
    Runs,
    Flat(Cow<'a, [u32]>),
    MaskedRuns { run_ends: Vec<u8>, values: Vec<u32> },
    Coded { values: Cow<'a, [u32]>, tree: Tree },
    CodedDeltas { differences: Differences<W>, tree: Tree },
}

/// Keeps the candidate with the fewest bits for each value.
struct Best<'a, W> {
    candidate: Candidate<'a, W>,
    bits: f32,
}

impl<'a, W> Best<'a, W> {
    fn consider(&mut self, bits: f32, candidate: Candidate<'a, W>) {
        if bits < self.bits {
            *self = Self { candidate, bits };
        }
    }
}

impl IntWriter {
    pub fn new(options: IntOptions) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn write<W: Word>(&mut self, values: &[W], out: &mut Vec<u8>) {
        let start = out.len();
        let used = self.used;
        let Some(estimate) = self.write_sliceable(values, 0, out) else { return };
        // What can't be decoded in parts has to save something.
        let mut replace = |layout: u8, body: &[u8], out: &mut Vec<u8>| {
            let len = out.len() - start;
            let is_smaller = body.len() + len / 32 < len;
            if is_smaller {
                out.truncate(start);
                out.push(tag::<W>(layout));
                put_varint(out, body.len() as u64);
                out.extend_from_slice(body);
                self.used = used;
                self.used.pco |= layout == PCO;
                self.used.repeats |= layout == REPEATS;
            }
        };
        if self.options.pco
            && out.len() - start >= pco::MIN_BYTES
            && let Some(coded) = pco::compress(values, estimate.prefers_delta())
        {
            replace(PCO, &coded, out);
        }
        let mut frame = Vec::new();
        if let Some(level) = self.options.repeats.filter(|_| W::BITS == 32)
            && W::narrow(values).is_some_and(|values| repeats::write(&values, level, &mut frame))
        {
            replace(REPEATS, &frame, out);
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
        match step_bits.map(|bits| bins::design(values, 2.5 * bits).tree) {
            None | Some(Tree::Bin { .. }) => {
                write_flat(values, [0, kernel::min_max(values)[1]], out)
            }
            // No bin gets a design of its own.
            Some(tree) => self.write_tree(values, &tree, MAX_DESIGN_DEPTH, out),
        }
        self.used.entropy = true;
    }

    /// Returns the estimate that it went by, unless the values are all equal.
    fn write_sliceable<W: Word>(
        &mut self,
        values: &[W],
        depth: u8,
        out: &mut Vec<u8>,
    ) -> Option<Estimate> {
        let changes = runs::count_changes(values);
        if changes == 0 {
            out.push(tag::<W>(CONSTANT));
            put_varint(out, values.first().map_or(0, |&value| value.into()));
            return None;
        }
        let estimate = Estimate::of(values);
        let mut best = Best { candidate: Candidate::Packed, bits: estimate.packed() };
        let run_bits = bit_width(values.len() as u64) as f32 + estimate.blocks + RUN_PENALTY;
        let run_fraction = (changes + 1) as f32 / values.len() as f32;
        best.consider(run_fraction * run_bits, Candidate::Runs);
        if let Some(step_bits) = self.options.step_bits
            && values.len() >= MIN_CODED
            && depth < MAX_DESIGN_DEPTH
        {
            consider_masked_runs(values, run_fraction, step_bits, &mut best);
            self.consider_codes(values, estimate, step_bits, depth, &mut best);
        }
        self.used.entropy |= !matches!(best.candidate, Candidate::Packed | Candidate::Runs);
        match best.candidate {
            Candidate::Packed => write_packed(values, estimate, out),
            Candidate::Runs => {
                out.push(tag::<W>(RUNS));
                let firsts = runs::write(values, out);
                write_packed(&firsts, Estimate::of(&firsts), out);
            }
            Candidate::MaskedRuns { run_ends, values } => {
                out.push(MASKED_RUNS);
                put_varint(out, values.len() as u64);
                mask::write(&run_ends, out);
                nested(out, |out| _ = self.write_sliceable(&values, depth + 1, out));
            }
            Candidate::Flat(values) => write_flat(&values, kernel::min_max(&values), out),
            Candidate::Coded { values, tree } => self.write_tree(&values, &tree, depth, out),
            Candidate::CodedDeltas { differences, tree } => {
                out.push(tag::<W>(NESTED_DELTA));
                differences.write_anchors(values, out);
                let offsets = W::narrow(&differences.offsets).unwrap_or_default();
                nested(out, |out| self.write_tree(&offsets, &tree, depth + 1, out));
            }
        }
        Some(estimate)
    }

    fn consider_codes<'a, W: Word>(
        &mut self,
        values: &'a [W],
        estimate: Estimate,
        step_bits: f32,
        depth: u8,
        best: &mut Best<'a, W>,
    ) {
        if depth == 0 && self.designs_to_skip > 0 {
            self.designs_to_skip -= 1;
            return;
        }
        let before = best.bits;
        if W::BITS == 32
            && estimate.blocks < estimate.delta + 2.0
            && let Some(values) = W::narrow(values)
        {
            match bins::design(&values, step_bits) {
                Design { tree: Tree::Bin { .. }, .. } => {
                    let [min, max] = kernel::min_max(&values);
                    best.consider(bit_width((max - min).into()) as f32, Candidate::Flat(values));
                }
                Design { tree, bits } => best.consider(bits, Candidate::Coded { values, tree }),
            }
        }
        if estimate.delta < estimate.blocks + 0.25 {
            let differences = Differences::of(values);
            let design = W::narrow(&differences.offsets).map(|all| bins::design(&all, step_bits));
            if let Some(Design { tree, bits }) =
                design.filter(|design| !matches!(design.tree, Tree::Bin { .. }))
            {
                best.consider(bits + DELTA_BITS, Candidate::CodedDeltas { differences, tree });
            }
        }
        if depth == 0 && best.bits == before {
            self.designs_to_skip = DESIGNS_TO_SKIP;
        }
    }

    fn write_tree(&mut self, values: &[u32], tree: &Tree, depth: u8, out: &mut Vec<u8>) {
        match tree {
            Tree::Bin { width, is_outer } => self.write_bin(values, *width, *is_outer, depth, out),
            &Tree::Below(threshold, ref trees) => {
                write_split(
                    values,
                    mask::bits_where(values, |value| value >= threshold),
                    out,
                    |side, part, out| {
                        self.write_tree(part, &trees[side], depth + 1, out);
                    },
                );
            }
            &Tree::Equal(common) => {
                write_split(
                    values,
                    mask::bits_where(values, |value| value != common),
                    out,
                    |_, part, out| {
                        self.write_sliceable(part, depth + 1, out);
                    },
                );
            }
        }
    }

    fn write_bin(
        &mut self,
        values: &[u32],
        planned_width: u32,
        is_outer: bool,
        depth: u8,
        out: &mut Vec<u8>,
    ) {
        let [min, max] = kernel::min_max(values);
        let width = bit_width(max.saturating_sub(min).into());
        if (width <= planned_width && (!is_outer || width < 3 || depth >= MAX_DESIGN_DEPTH))
            || values.len() < 16
        {
            write_flat(values, [min, max], out);
        } else {
            // A tail has a shape of its own, which the sample of all values was too small to show.
            self.write_sliceable(values, depth + 4, out);
        }
    }
}

fn write_flat(values: &[u32], [min, max]: [u32; 2], out: &mut Vec<u8>) {
    let width = bit_width(max.saturating_sub(min).into());
    out.push(FLAT);
    put_varint(out, min.into());
    out.push(width as u8);
    kernel::pack(values, width, out, move |value| (value - min).into());
}

fn consider_masked_runs<W: Word>(
    values: &[W],
    run_fraction: f32,
    step_bits: f32,
    best: &mut Best<W>,
) {
    let mask_bits = mask::estimate_bits(run_fraction) + step_bits;
    if W::BITS != 32 || run_fraction > 0.8 || mask_bits >= best.bits {
        return;
    }
    let Some(values) = W::narrow(values) else { return };
    let mut changes = Vec::new();
    kernel::append_zip(&mut changes, &values, &values[1..], |value, next| value != next);
    changes.push(false);
    let run_ends = mask::bits_where(&changes, |is_end| is_end);
    let [_, mut runs] = kernel::partition(&values, &run_ends);
    runs.push(values[values.len() - 1]);
    let run_bits = Estimate::of(&runs).packed().min(bins::design(&runs, step_bits).bits);
    best.consider(
        mask_bits + run_fraction * run_bits,
        Candidate::MaskedRuns { run_ends, values: runs },
    );
}

/// `write_part` gets each part of the values, with the bit that `bits` has for it.
fn write_split(
    values: &[u32],
    mut bits: Vec<u8>,
    out: &mut Vec<u8>,
    mut write_part: impl FnMut(usize, &[u32], &mut Vec<u8>),
) {
    let parts = kernel::partition(values, &bits);
    let mut sides = [0, 1];
    // Only set bits can be sparse.
    if parts[1].len() > parts[0].len() {
        bits.iter_mut().for_each(|byte| *byte = !*byte);
        sides.reverse();
    }
    out.push(SPLIT);
    put_varint(out, parts[sides[1]].len() as u64);
    mask::write(&bits, out);
    for side in sides {
        nested(out, |out| write_part(side, &parts[side], out));
    }
}

/// Puts the length of what `write` appends before it.
fn nested(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    write(out);
    let end = out.len();
    put_varint(out, (end - start) as u64);
    let length_bytes = out.len() - end;
    out[start..].rotate_right(length_bytes);
}

fn write_packed<W: Word>(values: &[W], estimate: Estimate, out: &mut Vec<u8>) {
    if estimate.prefers_delta() {
        out.push(tag::<W>(DELTA));
        let differences = Differences::of(values);
        differences.write_anchors(values, out);
        blocks::write(&differences.offsets, out);
    } else {
        out.push(tag::<W>(BLOCKS));
        blocks::write(values, out);
    }
}

fn tag<W: Word>(layout: u8) -> u8 {
    if W::BITS == 64 { layout | WIDE } else { layout }
}

/// Bits a value in the two bit-packed layouts, from a few whole blocks.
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

    fn prefers_delta(self) -> bool {
        self.delta + DELTA_BITS < self.blocks
    }

    fn packed(self) -> f32 {
        self.blocks.min(self.delta + DELTA_BITS) + BLOCK_BITS
    }
}
