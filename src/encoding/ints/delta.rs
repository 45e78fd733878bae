//! Differences between neighbours. Each block has its first value as an anchor, to start anywhere.

use std::ops::Range;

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

/// Appends a range of stored offsets, each plus a number.
type AppendOffsets<'a, W> = dyn Fn(Range<usize>, W, &mut Vec<W>) -> Result<()> + 'a;

/// The differences within each block, less the least of them.
pub struct Differences<W> {
    pub offsets: Vec<W>,
    pub least: i64,
}

impl<W: Word> Differences<W> {
    pub fn of(values: &[W]) -> Self {
        let mut offsets = Vec::with_capacity(values.len());
        values.chunks(BLOCK).for_each(|block| differences(block, &mut offsets));
        let least = kernel::vectorized!(|| {
            let least = offsets.iter().fold(W::MAX, |least, &delta| least.min(delta));
            offsets.iter_mut().for_each(|delta| *delta = delta.minus(least));
            least.minus(W::of(1 << (W::BITS - 1))).signed()
        });
        Self { offsets, least }
    }

    /// Writes what comes before the offsets.
    pub fn write_anchors(&self, values: &[W], out: &mut Vec<u8>) {
        put_varint(out, (self.least << 1 ^ self.least >> 63) as u64);
        Flat::write(&values.iter().copied().step_by(BLOCK).collect::<Vec<_>>(), out);
    }
}

pub struct Anchors<'a> {
    least: u64,
    firsts: Flat<'a>,
}

impl<'a> Anchors<'a> {
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let zigzag = input.varint()?;
        let least = zigzag >> 1 ^ (zigzag & 1).wrapping_neg();
        Ok(Self { least, firsts: Flat::read(input, len.div_ceil(BLOCK))? })
    }

    /// Appends `map` of the values in `range`.
    pub fn decode<W: Word, T>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(W) -> T + Copy,
        differences: &AppendOffsets<W>,
    ) -> Result<()> {
        // As much at a time as stays in the first-level cache.
        const STRIDE: usize = 16 * BLOCK;
        let mut words = Vec::new();
        for start in (range.start / BLOCK * BLOCK..range.end).step_by(STRIDE) {
            words.clear();
            differences(start..range.end.min(start + STRIDE), W::of(self.least), &mut words)?;
            for (block, deltas) in (start / BLOCK..).zip(words.chunks_mut(BLOCK)) {
                W::running_sum(deltas, W::of(self.firsts.get(block)).minus(deltas[0]));
            }
            kernel::append_map(out, &words[range.start.saturating_sub(start)..], map);
        }
        Ok(())
    }
}
