//! Runs of equal values: where each run ends, and its value.

use std::ops::Range;

use super::{Estimate, Ints, RUNS, WIDE, Word, write_blocks_or_delta};
use crate::error::ensure;
use crate::wire::{Flat, Input, bit_width, put_varint};
use crate::{Result, kernel};

/// The time to decode a run, as the bits that would be worth.
const RUN_PENALTY: f32 = 4.0;

/// How many values differ from the one before them.
pub fn count_changes<W: Word>(values: &[W]) -> usize {
    kernel::vectorized(
        #[inline(always)]
        || {
            let pairs = values.iter().zip(values.get(1..).unwrap_or_default());
            pairs.map(|(a, b)| u32::from(a != b)).sum::<u32>() as usize
        },
    )
}

/// Whether runs would beat the other layouts.
pub fn pay(len: usize, changes: usize, others: Estimate) -> bool {
    let run_bits = bit_width(len as u64) as f32 + others.blocks + RUN_PENALTY;
    // With what a block's header takes, as the estimate has only the values.
    let other_bits = others.blocks.min(others.delta) + 0.08;
    (changes + 1) as f32 * run_bits < len as f32 * other_bits
}

pub fn write<W: Word>(values: &[W], out: &mut Vec<u8>) {
    let (mut ends, mut firsts) = (Vec::new(), Vec::new());
    for run in values.chunk_by(|a, b| a == b) {
        ends.push(ends.last().unwrap_or(&0) + run.len() as u32);
        firsts.push(run[0]);
    }
    put_varint(out, ends.len() as u64);
    Flat::write(&ends, out);
    write_blocks_or_delta(&firsts, Estimate::of(&firsts), out);
}

#[inline]
pub fn fill<T: Copy>(out: &mut Vec<T>, value: T, count: usize) {
    kernel::append_map(out, &vec![(); count], move |()| value);
}

pub struct Runs<'a> {
    ends: Flat<'a>,
    values: Ints<'a>,
}

impl<'a> Runs<'a> {
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let count = input.count(len)?;
        let ends = Flat::read(input, count)?;
        ensure!(input.0.first().is_none_or(|tag| tag & !WIDE < RUNS), "runs of runs");
        Ok(Self { ends, values: Ints::read(input, count)? })
    }

    pub fn decode<W: Word, T: Copy>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(W) -> T + Copy,
    ) -> Result<()> {
        let first = self.ends.rank(range.start + 1);
        let last = (self.ends.rank(range.end) + 1).min(self.ends.len());
        let mut at = range.start;
        for (run, value) in (first..).zip(self.words(first..last.max(first))?) {
            let end = self.ends.get(run).clamp(at as u64, range.end as u64) as usize;
            fill(out, map(value), end - at);
            at = end;
        }
        ensure!(at == range.end, "the runs end before the values do");
        Ok(())
    }

    fn words<W: Word>(&self, runs: Range<usize>) -> Result<Vec<W>> {
        let mut words = Vec::new();
        self.values.decode_words(runs, &mut words, std::convert::identity::<W>)?;
        Ok(words)
    }
}
