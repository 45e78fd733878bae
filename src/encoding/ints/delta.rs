//! Differences between neighbours. Each block has its first value as an anchor, to start anywhere.

use std::ops::Range;

use super::blocks::{self, Blocks};
use super::word::{BLOCK, Word};
use crate::wire::{Flat, Input, put_varint};
use crate::{Result, kernel};

/// Appends each value less the one before it, shifted to be unsigned. The first has none before
/// it, and repeats the second so as not to be an outlier.
pub fn differences<W: Word>(block: &[W], out: &mut Vec<W>) {
    let middle = W::of(1 << (W::BITS - 1));
    out.push(block.get(1).map_or(middle, |second| second.minus(block[0]).plus(middle)));
    kernel::append_zip(out, &block[1..], block, move |value, last| value.minus(last).plus(middle));
}

pub fn write<W: Word>(values: &[W], out: &mut Vec<u8>) {
    let mut deltas = Vec::with_capacity(values.len());
    values.chunks(BLOCK).for_each(|block| differences(block, &mut deltas));
    let least = kernel::vectorized!(|| {
        let least = deltas.iter().fold(W::MAX, |least, &delta| least.min(delta));
        deltas.iter_mut().for_each(|delta| *delta = delta.minus(least));
        least.minus(W::of(1 << (W::BITS - 1))).signed()
    });
    put_varint(out, (least << 1 ^ least >> 63) as u64);
    Flat::write(&values.iter().copied().step_by(BLOCK).collect::<Vec<_>>(), out);
    blocks::write(&deltas, out);
}

pub struct Delta<'a> {
    least: u64,
    anchors: Flat<'a>,
    deltas: Blocks<'a>,
}

impl<'a> Delta<'a> {
    pub fn read(input: &mut Input<'a>, len: usize, word_bits: u8) -> Result<Self> {
        let zigzag = input.varint()?;
        Ok(Self {
            least: zigzag >> 1 ^ (zigzag & 1).wrapping_neg(),
            anchors: Flat::read(input, len.div_ceil(BLOCK))?,
            deltas: Blocks::read(input, len, word_bits)?,
        })
    }

    pub fn decode<W: Word, T>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(W) -> T + Copy,
    ) {
        // As much at a time as stays in the first-level cache.
        const STRIDE: usize = 8 * BLOCK;
        let mut words = Vec::new();
        for start in (range.start / BLOCK * BLOCK..range.end).step_by(STRIDE) {
            self.words(start..range.end.min(start + STRIDE), &mut words);
            kernel::append_map(out, &words[range.start.saturating_sub(start)..], map);
        }
    }

    /// Fills `words` with the values of a range that starts at a block.
    fn words<W: Word>(&self, range: Range<usize>, words: &mut Vec<W>) {
        let first = range.start / BLOCK;
        let least = W::of(self.least);
        words.clear();
        self.deltas.decode(range, words, move |delta: W| delta.plus(least));
        for (block, deltas) in (first..).zip(words.chunks_mut(BLOCK)) {
            W::running_sum(deltas, W::of(self.anchors.get(block)).minus(deltas[0]));
        }
    }
}
