//! Bit-packing with a base and a width for each block, and patches for the values that don't fit.

use std::ops::Range;

use super::word::{BLOCK, Word};
use crate::error::ensure;
use crate::wire::{Flat, Input, bit_width, put_varint};
use crate::{Result, kernel};

/// What a patch costs beyond its high bits: its position, a sign and the time to apply it.
const PATCH_BITS: usize = 8 + 1 + 3;

#[derive(Clone, Copy)]
struct Frame<W> {
    base: W,
    width: u32,
    patches: usize,
    bits: usize,
}

#[inline(always)]
fn widest<W: Word>(width: u32) -> W {
    W::of(u64::MAX.unbounded_shr(64 - width))
}

/// The cheapest frame for one block.
fn frame<W: Word>(block: &[W]) -> Frame<W> {
    kernel::vectorized!(|| {
        // The least value of each quarter: if those differ a lot, the lowest are outliers.
        let mut lows = [W::MAX; 4];
        let mut max = W::default();
        for (low, part) in lows.iter_mut().zip(block.chunks(block.len().div_ceil(4))) {
            for &value in part {
                *low = (*low).min(value);
                max = max.max(value);
            }
        }
        lows.sort_unstable();
        let min = lows[0];
        let usual_min = lows[2].min(max);
        let width = bit_width(max.minus(min).into());
        let whole = Frame { base: min, width, patches: 0, bits: block.len() * width as usize };
        let best = narrowed(block, min, width, whole);
        if usual_min.minus(min).into() > widest::<W>(best.width).into() / 4 {
            return narrowed(block, usual_min, width, best);
        }
        best
    })
}

/// Tries ever narrower widths from `base`, until too many values would be patches.
#[inline(always)]
fn narrowed<W: Word>(block: &[W], base: W, full_width: u32, mut best: Frame<W>) -> Frame<W> {
    let mut width = full_width;
    while width > 0 {
        let limit = widest::<W>(width - 1);
        let mut patches = W::default();
        let mut rest = W::default();
        for &value in block {
            let offset = value.minus(base);
            patches = patches.plus(W::of(u64::from(offset > limit)));
            rest = rest.max(if offset > limit { W::default() } else { offset });
        }
        let patches = patches.into() as usize;
        width = bit_width(rest.into());
        let patch_bits = patches * (PATCH_BITS + (full_width - width) as usize);
        let bits = block.len() * width as usize + patch_bits;
        if bits < best.bits && patches < BLOCK {
            best = Frame { base, width, patches, bits };
        }
        if patches > block.len() / 6 {
            break;
        }
    }
    best
}

pub fn estimate_bits<W: Word>(block: &[W]) -> usize {
    frame(block).bits
}

pub fn write<W: Word>(values: &[W], out: &mut Vec<u8>) {
    let frames: Vec<Frame<W>> = values.chunks(BLOCK).map(frame).collect();
    out.extend(frames.iter().map(|frame| frame.width as u8));
    Flat::write(&frames.iter().map(|frame| frame.base).collect::<Vec<_>>(), out);

    let patches: usize = frames.iter().map(|frame| frame.patches).sum();
    put_varint(out, patches as u64);
    if patches > 0 {
        out.extend(frames.iter().map(|frame| frame.patches as u8));
        let mut highs = Vec::with_capacity(patches);
        for (block, frame) in values.chunks(BLOCK).zip(&frames) {
            if frame.patches > 0 {
                find_patches(block, frame, out, &mut highs);
            }
        }
        Flat::write(&highs, out);
    }
    for (block, &Frame { base, width, .. }) in values.chunks(BLOCK).zip(&frames) {
        kernel::pack(block, width, out, move |value| value.minus(base).into());
    }
}

fn find_patches<W: Word>(
    block: &[W],
    frame: &Frame<W>,
    places: &mut Vec<u8>,
    highs: &mut Vec<u64>,
) {
    let base = frame.base;
    let limit = widest::<W>(frame.width);
    kernel::for_each_where(
        block,
        move |value| value.minus(base) > limit,
        |at| {
            let high = block[at].minus(base).signed() >> frame.width;
            places.push(at as u8);
            highs.push((high << 1 ^ high >> 63) as u64);
        },
    );
}

pub struct Blocks<'a> {
    widths: &'a [u8],
    bases: Flat<'a>,
    /// The patches in each block; empty if there are none at all.
    counts: &'a [u8],
    places: &'a [u8],
    highs: Flat<'a>,
    packed: &'a [u8],
}

#[inline]
fn sum(bytes: &[u8]) -> usize {
    bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>() as usize
}

impl<'a> Blocks<'a> {
    #[inline]
    pub fn read(input: &mut Input<'a>, len: usize, word_bits: u8) -> Result<Self> {
        let blocks = len.div_ceil(BLOCK);
        let widths = input.take(blocks)?;
        let widest = widths.iter().fold(0, |widest, &width| width.max(widest));
        ensure!(widest <= word_bits, "a width of {widest} bits");
        let bases = Flat::read(input, blocks)?;
        let patches = input.count(len)?;
        let counts = input.take(if patches > 0 { blocks } else { 0 })?;
        let places = input.take(patches)?;
        let highs = if patches > 0 { Flat::read(input, patches)? } else { Flat::default() };
        ensure!(sum(counts) == places.len(), "the counts of patches don't add up");
        let missing = (blocks * BLOCK - len) * usize::from(widths.last().copied().unwrap_or(0));
        let packed = input.take_packed((sum(widths) * BLOCK - missing).div_ceil(8))?;
        Ok(Self { widths, bases, counts, places, highs, packed })
    }

    pub fn decode<W: Word, T>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(W) -> T + Copy,
    ) {
        let first = range.start / BLOCK;
        let mut byte = sum(&self.widths[..first]) * BLOCK / 8;
        let mut patch = self.counts.get(..first).map_or(0, sum);
        out.reserve(range.len());
        for block in first..range.end.div_ceil(BLOCK) {
            let width = u32::from(self.widths[block]);
            let base = W::of(self.bases.get(block));
            let start = range.start.saturating_sub(block * BLOCK);
            let end = (range.end - block * BLOCK).min(BLOCK);
            let packed = &self.packed[byte..];
            let filled = out.len();
            kernel::unpack(packed, width, start..end, out, move |low| map(base.plus(W::of(low))));
            byte += width as usize * BLOCK / 8;

            let count = self.counts.get(block).map_or(0, |&count| usize::from(count));
            let decoded = &mut out[filled..];
            for (index, &place) in (patch..).zip(&self.places[patch..patch + count]) {
                if let Some(value) = decoded.get_mut(usize::from(place).wrapping_sub(start)) {
                    let zigzag = self.highs.get(index);
                    let high = (zigzag >> 1 ^ (zigzag & 1).wrapping_neg()).unbounded_shl(width);
                    let low = kernel::unpack_one(packed, width, place.into());
                    *value = map(base.plus(W::of(high | low)));
                }
            }
            patch += count;
        }
    }
}
