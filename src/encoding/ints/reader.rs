//! Decodes any range of stored integers.

use std::borrow::Cow;
use std::convert::identity;
use std::ops::Range;

use super::blocks::Blocks;
use super::delta::Anchors;
use super::layout::*;
use super::mask::Mask;
use super::pco::Pco;
use super::repeats;
use super::runs::{self, Runs};
use super::word::Word;
use crate::error::ensure;
use crate::memory;
use crate::wire::{Flat, Input};
use crate::{Error, Result, kernel};

/// Stored integers, parsed far enough to decode any range of them.
pub struct Ints<'a> {
    wide: bool,
    layout: Layout<'a>,
}

enum Layout<'a> {
    Constant(u64),
    Blocks(Blocks<'a>),
    Delta(Anchors<'a>, Blocks<'a>),
    /// With the value of each run.
    Runs(Runs, Box<Ints<'a>>),
    Pco(Pco<'a>),
    Flat(u64, Flat<'a>),
    /// The values whose bit is unset, and those whose bit is set.
    Split(Mask<'a>, [Nested<'a>; 2]),
    /// A bit is set at the last value of each run but the last.
    MaskedRuns(Mask<'a>, Nested<'a>),
    NestedDelta(Anchors<'a>, Nested<'a>),
    Repeats(Nested<'a>),
}

/// Integers within others. They are parsed only if they are needed, so a lookup follows one path.
#[derive(Clone, Copy)]
struct Nested<'a> {
    input: Input<'a>,
    len: usize,
    depth: u8,
}

impl<'a> Nested<'a> {
    fn read(input: &mut Input<'a>, len: usize, depth: u8) -> Result<Self> {
        ensure!(depth < MAX_DEPTH, "integers that nest too deep");
        let bytes = input.count(input.0.len())?;
        Ok(Self { input: Input(input.take(bytes)?), len, depth: depth + 1 })
    }

    fn decode<T: Copy>(
        mut self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(u32) -> T + Copy,
    ) -> Result<()> {
        ensure!(range.end <= self.len, "a mask with too many bits of one kind");
        let ints = Ints::read_nested(&mut self.input, self.len, self.depth)?;
        ensure!(!ints.wide, "64-bit integers where 32 bits belong");
        ints.decode_words(range, out, map)
    }

    fn append(self, range: Range<usize>, out: &mut Vec<u32>) -> Result<()> {
        self.decode(range, out, identity)
    }

    /// Those of a wide split may have words of either width.
    fn append_wide(mut self, range: Range<usize>, out: &mut Vec<u64>) -> Result<()> {
        ensure!(range.end <= self.len, "a mask with too many bits of one kind");
        if range.is_empty() {
            return Ok(());
        }
        Ints::read_nested(&mut self.input, self.len, self.depth)?.decode(range, out, identity)
    }
}

impl<'a> From<Flat<'a>> for Ints<'a> {
    fn from(flat: Flat<'a>) -> Self {
        Self { wide: false, layout: Layout::Flat(0, flat) }
    }
}

impl<'a> Ints<'a> {
    /// The array, if they are all just that.
    pub fn as_flat(&self) -> Option<Flat<'a>> {
        if let Layout::Flat(0, flat) = self.layout { Some(flat) } else { None }
    }

    #[inline]
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        Self::read_nested(input, len, 0)
    }

    fn read_nested(input: &mut Input<'a>, len: usize, depth: u8) -> Result<Self> {
        let tag = input.byte()?;
        let wide = tag & WIDE != 0;
        let bits = if wide { 64 } else { 32 };
        let layout = match tag & !WIDE {
            CONSTANT => Layout::Constant(input.varint()?),
            BLOCKS => Layout::Blocks(Blocks::read(input, len, bits)?),
            DELTA => Layout::Delta(Anchors::read(input, len)?, Blocks::read(input, len, bits)?),
            RUNS => {
                let runs = Runs::read(input, len)?;
                ensure!(input.0.first().is_none_or(|tag| tag & !WIDE < RUNS), "runs of runs");
                let values = Self::read(input, runs.len())?;
                Layout::Runs(runs, Box::new(values))
            }
            PCO => Layout::Pco(Pco::read(input, len)?),
            NESTED_DELTA => {
                Layout::NestedDelta(Anchors::read(input, len)?, Nested::read(input, len, depth)?)
            }
            FLAT if !wide => Layout::Flat(input.varint()?, Flat::read(input, len)?),
            SPLIT => {
                let set = input.count(len)?;
                let mask = Mask::read(input, len)?;
                let unset = Nested::read(input, len - set, depth)?;
                Layout::Split(mask, [unset, Nested::read(input, set, depth)?])
            }
            MASKED_RUNS if !wide => {
                let runs = input.count(len)?;
                Layout::MaskedRuns(Mask::read(input, len)?, Nested::read(input, runs, depth)?)
            }
            REPEATS if !wide => Layout::Repeats(Nested::read(input, len, depth)?),
            _ => return Err(Error::corrupt(format!("no integer layout {tag}"))),
        };
        Ok(Self { wide, layout })
    }

    /// Whether one pass from the first of several ranges to the last beats a pass for each.
    pub fn is_quicker_whole(&self, ranges: &[Range<usize>]) -> bool {
        let span = ranges[ranges.len() - 1].end - ranges[0].start;
        matches!(self.layout, Layout::Pco(_) | Layout::Repeats(_)) || ranges.len() * 128 > span
    }

    /// Appends `map` of the values in `range`, which lies within the stream's length.
    #[inline]
    pub fn decode<T: Copy>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(u64) -> T + Copy,
    ) -> Result<()> {
        if self.wide {
            self.decode_either(range, out, map)
        } else {
            self.decode_words(range, out, move |word| map(word.into()))
        }
    }

    /// Appends the values in `range` of a stream that has to have 32-bit words.
    pub fn decode_narrow(&self, range: Range<usize>, out: &mut Vec<u32>) -> Result<()> {
        ensure!(!self.wide, "64-bit integers where 32 bits belong");
        self.decode_words(range, out, identity)
    }

    /// Decodes 32-bit words.
    fn decode_words<T: Copy>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(u32) -> T + Copy,
    ) -> Result<()> {
        match &self.layout {
            _ if range.is_empty() => {}
            Layout::Flat(base, flat) => {
                let base = *base as u32;
                flat.unpack_map(range, out, move |offset| map(base.wrapping_add(offset as u32)));
            }
            Layout::Split(mask, [unset, set]) if range.len() == 1 => {
                let before = mask.rank(range.start);
                let (part, at) = if mask.get(range.start) {
                    (set, before)
                } else {
                    (unset, range.start - before)
                };
                return part.decode(at..at + 1, out, map);
            }
            Layout::MaskedRuns(mask, values) if range.len() == 1 => {
                let run = mask.rank(range.start);
                return values.decode(run..run + 1, out, map);
            }
            Layout::Split(mask, [unset, set]) => {
                let SplitRange { bits, unset_range, set_range } = SplitRange::new(mask, &range);
                let ones = set_range.len();
                if set_range.is_empty() {
                    return unset.decode(unset_range, out, map);
                } else if unset_range.is_empty() {
                    return set.decode(set_range, out, map);
                }
                let mut parts = Vec::new();
                memory::reserve_exact(&mut parts, range.len() + kernel::MAX_LANES)?;
                unset.append(unset_range, &mut parts)?;
                set.append(set_range, &mut parts)?;
                ensure!(
                    kernel::merge(&mut parts, ones, &bits, out, map),
                    "a split that doesn't add up"
                );
            }
            Layout::MaskedRuns(mask, values) => {
                let first = mask.rank(range.start);
                let bits = mask.bits(range.clone());
                let count = kernel::count_ones(&bits, range.len() - 1) + 1;
                let mut runs = Vec::new();
                memory::reserve_exact(&mut runs, count + kernel::MAX_LANES)?;
                values.append(first..first + count, &mut runs)?;
                ensure!(kernel::repeat(&mut runs, range.len(), &bits, out, map), "too few runs");
            }
            Layout::Repeats(frame) => {
                kernel::append_map(out, &repeats::decode(frame.input, frame.len, range)?, map);
            }
            _ => return self.decode_either(range, out, map),
        }
        Ok(())
    }

    /// Decodes the layouts that words of either width can have.
    fn decode_either<W: Word, T: Copy>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(W) -> T + Copy,
    ) -> Result<()> {
        match &self.layout {
            Layout::Constant(value) => runs::fill(out, map(W::of(*value)), range.len()),
            Layout::Blocks(blocks) => blocks.decode(range, out, map),
            Layout::Delta(anchors, blocks) => {
                anchors.decode(range, out, map, &|range, least, out| {
                    add_least_to_blocks(blocks, range, least, out);
                    Ok(())
                })?;
            }
            Layout::NestedDelta(anchors, nested) => {
                anchors.decode(range, out, map, &|range, least, out| {
                    add_least(*nested, range, least, out)
                })?;
            }
            Layout::Runs(runs, values) => {
                let mut words = Vec::new();
                values.decode_either(runs.within(&range), &mut words, identity::<W>)?;
                runs.expand(range, words.into_iter().map(map), out);
            }
            Layout::Pco(pco) => {
                kernel::append_map(out, &pco.decode_through(range.end)?[range], map)
            }
            Layout::Split(mask, parts) => {
                kernel::append_map(out, &merge_wide(mask, parts, range)?, move |it| map(W::of(it)));
            }
            _ => return Err(Error::corrupt("a layout of 32-bit words for 64-bit ones")),
        }
        Ok(())
    }
}

/// Some values of a split: their bits of its mask, and where they lie in its two parts.
struct SplitRange<'a> {
    bits: Cow<'a, [u8]>,
    unset_range: Range<usize>,
    set_range: Range<usize>,
}

impl<'a> SplitRange<'a> {
    #[inline]
    fn new(mask: &'a Mask, range: &Range<usize>) -> Self {
        let before = mask.rank(range.start);
        let bits = mask.bits(range.clone());
        let set_range = before..before + kernel::count_ones(&bits, range.len());
        let unset_range = range.start - before..range.end - set_range.end;
        Self { bits, unset_range, set_range }
    }
}

fn merge_wide(mask: &Mask, [unset, set]: &[Nested; 2], range: Range<usize>) -> Result<Vec<u64>> {
    if range.is_empty() {
        return Ok(Vec::new());
    }
    let SplitRange { bits, unset_range, set_range } = SplitRange::new(mask, &range);
    let mut parts = Vec::with_capacity(range.len());
    unset.append_wide(unset_range, &mut parts)?;
    set.append_wide(set_range.clone(), &mut parts)?;
    ensure!(parts.len() == range.len(), "a split that doesn't add up");
    Ok(kernel::merge_wide(&parts, set_range.len(), &bits))
}

// These two aren't closures, so that they are compiled once for each word and not for each use.

fn add_least_to_blocks<W: Word>(blocks: &Blocks, range: Range<usize>, least: W, out: &mut Vec<W>) {
    blocks.decode(range, out, move |offset: W| offset.plus(least));
}

fn add_least<W: Word>(
    nested: Nested,
    range: Range<usize>,
    least: W,
    out: &mut Vec<W>,
) -> Result<()> {
    nested.decode(range, out, move |offset| W::of(offset.into()).plus(least))
}
