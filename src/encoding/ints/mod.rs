//! Unsigned integers: what numbers, lengths, codes, digits and exponents all come down to.

mod blocks;
mod delta;
mod pco;
mod runs;

use std::hash::Hash;
use std::ops::Range;

use self::blocks::Blocks;
use self::delta::Delta;
use self::pco::Pco;
use self::runs::Runs;
use crate::error::ensure;
use crate::wire::{Input, put_varint};
use crate::{Error, Result, kernel};

/// Values that share a base and a width.
pub const BLOCK: usize = 256;

const CONSTANT: u8 = 0;
const BLOCKS: u8 = 1;
const DELTA: u8 = 2;
const RUNS: u8 = 3;
const PCO: u8 = 4;
/// Set in the first byte if the words have 64 bits, not 32.
const WIDE: u8 = 0x80;

/// `u32` or `u64`. Arithmetic wraps around.
pub trait Word: Copy + Default + Ord + Hash + Into<u64> + ::pco::data_types::Number {
    const BITS: u32;
    const MAX: Self;
    /// Truncates.
    fn of(value: u64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn signed(self) -> i64;
    /// Rotates right.
    fn rotate(self, bits: u32) -> Self;
    /// See [`kernel::running_sum`].
    fn running_sum(values: &mut [Self], start: Self);
}

macro_rules! word {
    ($word:ty, $signed:ty, $running_sum:expr) => {
        impl Word for $word {
            const BITS: u32 = <$word>::BITS;
            const MAX: Self = <$word>::MAX;
            #[inline(always)]
            fn of(value: u64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
            #[inline(always)]
            fn signed(self) -> i64 {
                self as $signed as i64
            }
            #[inline(always)]
            fn rotate(self, bits: u32) -> Self {
                self.rotate_right(bits)
            }
            fn running_sum(values: &mut [Self], start: Self) {
                $running_sum(values, start);
            }
        }
    };
}
word!(u32, i32, kernel::running_sum);
word!(u64, i64, |values: &mut [u64], mut sum: u64| {
    for value in values {
        sum = sum.wrapping_add(*value);
        *value = sum;
    }
});

/// Picks a layout for each run of integers, and writes it.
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
        if runs::pay(values.len(), changes, estimate) {
            out.push(tag::<W>(RUNS));
            runs::write(values, out);
        } else {
            write_blocks_or_delta(values, estimate, out);
        }
        let len = out.len() - start;
        if self.entropy
            && len >= pco::MIN_BYTES
            && let Some(coded) = pco::compress(values, estimate)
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
        let (mut count, mut blocks, mut delta) = (0, 0, 0);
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

/// Stored integers, parsed far enough to decode any range of them.
pub struct Ints<'a> {
    wide: bool,
    layout: Layout<'a>,
}

enum Layout<'a> {
    Constant(u64),
    Blocks(Blocks<'a>),
    Delta(Delta<'a>),
    Runs(Box<Runs<'a>>),
    Pco(Pco<'a>),
}

impl<'a> Ints<'a> {
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let tag = input.byte()?;
        let (wide, bits) = if tag & WIDE == 0 { (false, 32) } else { (true, 64) };
        let layout = match tag & !WIDE {
            CONSTANT => Layout::Constant(input.varint()?),
            BLOCKS => Layout::Blocks(Blocks::read(input, len, bits)?),
            DELTA => Layout::Delta(Delta::read(input, len, bits)?),
            RUNS => Layout::Runs(Box::new(Runs::read(input, len)?)),
            PCO => Layout::Pco(Pco::read(input, len)?),
            other => return Err(Error::corrupt(format!("no integer layout {other}"))),
        };
        Ok(Self { wide, layout })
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
            self.decode_words(range, out, map)
        } else {
            self.decode_words(range, out, move |word: u32| map(word.into()))
        }
    }

    /// Appends the values in `range` of a stream that has to have 32-bit words.
    pub fn decode_narrow(&self, range: Range<usize>, out: &mut Vec<u32>) -> Result<()> {
        ensure!(!self.wide, "64-bit integers where 32 bits belong");
        self.decode_words(range, out, |word: u32| word)
    }

    fn decode_words<W: Word, T: Copy>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(W) -> T + Copy,
    ) -> Result<()> {
        match &self.layout {
            Layout::Constant(value) => runs::fill(out, map(W::of(*value)), range.len()),
            Layout::Blocks(blocks) => blocks.decode(range, out, map),
            Layout::Delta(delta) => delta.decode(range, out, map),
            Layout::Runs(runs) => return runs.decode(range, out, map),
            Layout::Pco(pco) => {
                kernel::append_map(out, &pco.decode_through(range.end)?[range], map);
            }
        }
        Ok(())
    }
}
