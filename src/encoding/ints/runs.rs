//! Runs of equal values: where each run ends, and its value.

use std::ops::Range;

use super::{Estimate, Ints, RUNS, WIDE, Word, write_blocks_or_delta};
use crate::error::ensure;
use crate::wire::{Input, bit_width, put_places, read_places};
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
    put_places(out, &ends);
    write_blocks_or_delta(&firsts, Estimate::of(&firsts), out);
}

#[inline]
pub fn fill<T: Copy>(out: &mut Vec<T>, value: T, count: usize) {
    kernel::append_map(out, &vec![(); count], move |()| value);
}

pub struct Runs<'a> {
    ends: Vec<u32>,
    values: Ints<'a>,
}

impl<'a> Runs<'a> {
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let ends = read_places(input, len + 1)?;
        ensure!(ends.last() == Some(&(len as u32)), "the runs end before the values do");
        ensure!(input.0.first().is_none_or(|tag| tag & !WIDE < RUNS), "runs of runs");
        Ok(Self { values: Ints::read(input, ends.len())?, ends })
    }

    pub fn decode<W: Word, T: Copy>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(W) -> T + Copy,
    ) -> Result<()> {
        let rank = |bound: usize| self.ends.partition_point(|&end| (end as usize) < bound);
        let (runs, mut at) = (rank(range.start + 1)..rank(range.end) + 1, range.start);
        for (&end, value) in self.ends[runs.clone()].iter().zip(self.words(runs)?) {
            let end = range.end.min(end as usize);
            fill(out, map(value), end - at);
            at = end;
        }
        Ok(())
    }

    fn words<W: Word>(&self, runs: Range<usize>) -> Result<Vec<W>> {
        let mut words = Vec::new();
        self.values.decode_words(runs, &mut words, std::convert::identity::<W>)?;
        Ok(words)
    }
}
