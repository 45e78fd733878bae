//! Writes integers by a plan, in the layouts of which any range can be decoded alone.

use super::delta::Differences;
use super::layout::*;
use super::mask::{self, RunEnds};
use super::plan::{Estimate, Plan};
use super::word::Word;
use super::{blocks, runs};
use crate::kernel;
use crate::wire::{bit_width, put_varint};

/// Fewer values than this don't pay for a prefix code.
pub const MIN_CODED: usize = 64;
/// A tree of bins is at most 20 deep, so one that starts here still ends within [`MAX_DEPTH`].
pub const MAX_DESIGN_DEPTH: u8 = 24;

/// Where integers lie among others.
#[derive(Clone, Copy)]
pub struct Nesting {
    /// See [`Plan`].
    pub origin: i64,
    pub depth: u8,
    /// See [`super::IntOptions::step_bits`].
    pub step_bits: Option<f32>,
}

impl Nesting {
    fn deeper(self, levels: u8) -> Self {
        Self { depth: self.depth + levels, ..self }
    }

    fn offset_of(self, number: i64) -> u32 {
        number.wrapping_sub(self.origin).clamp(0, u32::MAX.into()) as u32
    }

    /// Decides whatever of the plan it finds undecided.
    pub fn write<W: Word>(self, values: &[W], plan: &mut Plan, out: &mut Vec<u8>) {
        if runs::is_constant(values) {
            out.push(tag::<W>(CONSTANT));
            return put_varint(out, values.first().map_or(0, |&value| value.into()));
        }
        if values.len() < MIN_CODED {
            return self.follow(values, &mut Plan::choose(values, self.origin, None), out);
        }
        if matches!(plan, Plan::Undecided) {
            let step_bits = self.step_bits.filter(|_| self.depth < MAX_DESIGN_DEPTH);
            *plan = Plan::choose(values, self.origin, step_bits);
        }
        self.follow(values, plan, out);
    }

    fn follow<W: Word>(self, values: &[W], plan: &mut Plan, out: &mut Vec<u8>) {
        match plan {
            Plan::Packed { as_deltas } => write_packed(values, *as_deltas, out),
            Plan::Runs => {
                out.push(tag::<W>(RUNS));
                let firsts = runs::write(values, out);
                write_packed(&firsts, Estimate::of(&firsts).prefers_delta(), out);
            }
            Plan::Deltas(plan) => {
                let differences = Differences::of(values);
                let Some(offsets) = W::narrow(&differences.offsets) else {
                    return write_packed(values, true, out);
                };
                out.push(tag::<W>(NESTED_DELTA));
                differences.write_anchors(values, out);
                let inner = Self { origin: differences.least, ..self.deeper(1) };
                nested(out, |out| inner.follow_narrow(&offsets, plan, out));
            }
            Plan::Equal(common, plans) => {
                let common = W::of(common.wrapping_sub(self.origin) as u64);
                let bits = mask::bits_where(values, |value| value != common);
                write_split(values, bits, out, |side, part, out| {
                    self.deeper(1).write(part, &mut plans[side], out);
                });
            }
            _ => match W::narrow(values) {
                Some(values) => self.follow_narrow(&values, plan, out),
                None => write_packed(values, false, out),
            },
        }
    }

    /// Writes the layouts that only words of 32 bits can have.
    pub fn follow_narrow(self, values: &[u32], plan: &mut Plan, out: &mut Vec<u8>) {
        let inner = self.deeper(1);
        match plan {
            Plan::Flat => write_flat(values, kernel::min_max(values), out),
            Plan::MaskedRuns(plan) => {
                let RunEnds { bits, values } = RunEnds::of(values);
                out.push(MASKED_RUNS);
                put_varint(out, values.len() as u64);
                mask::write(&bits, out);
                nested(out, |out| inner.write(&values, plan, out));
            }
            Plan::Bin { width: planned_width, is_outer, otherwise } => {
                let [min, max] = kernel::min_max(values);
                let width = bit_width(max.saturating_sub(min).into());
                // A tail has a shape of its own, which the sample of all values was too small to show.
                let is_tail = *is_outer && width >= 3;
                let may_design = values.len() >= 16 && self.depth < MAX_DESIGN_DEPTH;
                if may_design && (width > *planned_width || is_tail) {
                    self.deeper(4).write(values, otherwise, out);
                } else {
                    write_flat(values, [min, max], out);
                }
            }
            Plan::Below(threshold, plans) => {
                let threshold = self.offset_of(*threshold);
                let bits = mask::bits_where(values, |value| value >= threshold);
                write_split(values, bits, out, |side, part, out| {
                    inner.follow_narrow(part, &mut plans[side], out);
                });
            }
            Plan::Undecided
            | Plan::Packed { .. }
            | Plan::Runs
            | Plan::Deltas(_)
            | Plan::Equal(..) => {
                self.write(values, plan, out);
            }
        }
    }
}

fn write_flat(values: &[u32], [min, max]: [u32; 2], out: &mut Vec<u8>) {
    let min = min.min(max);
    let width = bit_width((max - min).into());
    out.push(FLAT);
    put_varint(out, min.into());
    out.push(width as u8);
    kernel::pack(values, width, out, move |value| (value - min).into());
}

/// `write_part` gets each part of the values, with the bit that `bits` has for it.
fn write_split<W: Word>(
    values: &[W],
    mut bits: Vec<u8>,
    out: &mut Vec<u8>,
    mut write_part: impl FnMut(usize, &[W], &mut Vec<u8>),
) {
    let parts = W::partition(values, &bits);
    let mut sides = [0, 1];
    // Only set bits can be sparse.
    if parts[1].len() > parts[0].len() {
        bits.iter_mut().for_each(|byte| *byte = !*byte);
        sides.reverse();
    }
    out.push(tag::<W>(SPLIT));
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

fn write_packed<W: Word>(values: &[W], as_deltas: bool, out: &mut Vec<u8>) {
    if as_deltas {
        out.push(tag::<W>(DELTA));
        let differences = Differences::of(values);
        differences.write_anchors(values, out);
        blocks::write(&differences.offsets, out);
    } else {
        out.push(tag::<W>(BLOCKS));
        blocks::write(values, out);
    }
}

pub fn tag<W: Word>(layout: u8) -> u8 {
    if W::BITS == 64 { layout | WIDE } else { layout }
}
