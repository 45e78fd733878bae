//! Runs of equal values: where each run ends, and its value.

use std::ops::Range;

use super::word::Word;
use crate::error::ensure;
use crate::wire::{Input, put_places, read_places};
use crate::{Result, kernel};

/// How many values differ from the one before them.
pub fn count_changes<W: Word>(values: &[W]) -> usize {
    kernel::vectorized!(|| {
        let pairs = values.iter().zip(values.get(1..).unwrap_or_default());
        pairs.map(|(a, b)| u32::from(a != b)).sum::<u32>() as usize
    })
}

pub fn is_constant<W: Word>(values: &[W]) -> bool {
    values.get(1..).is_none_or(|later| *later == values[..later.len()])
}

/// Writes where the runs end, and returns their values.
pub fn write<W: Word>(values: &[W], out: &mut Vec<u8>) -> Vec<W> {
    let mut ends = Vec::new();
    let mut firsts = Vec::new();
    for run in values.chunk_by(|a, b| a == b) {
        ends.push(ends.last().unwrap_or(&0) + run.len() as u32);
        firsts.push(run[0]);
    }
    put_places(out, &ends);
    firsts
}

#[inline]
pub fn fill<T: Copy>(out: &mut Vec<T>, value: T, count: usize) {
    kernel::append_map(out, &vec![(); count], move |()| value);
}

pub struct Runs {
    ends: Vec<u32>,
}

impl Runs {
    pub fn read(input: &mut Input, len: usize) -> Result<Self> {
        let ends = read_places(input, len + 1)?;
        ensure!(ends.last() == Some(&(len as u32)), "the runs end before the values do");
        Ok(Self { ends })
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The runs that hold the values in `range`.
    pub fn within(&self, range: &Range<usize>) -> Range<usize> {
        let rank = |bound: usize| self.ends.partition_point(|&end| (end as usize) < bound);
        rank(range.start + 1)..rank(range.end) + 1
    }

    /// Appends the values in `range`, given that of each run [`Self::within`] it.
    pub fn expand<T: Copy>(
        &self,
        range: Range<usize>,
        values: impl Iterator<Item = T>,
        out: &mut Vec<T>,
    ) {
        let mut at = range.start;
        for (&end, value) in self.ends[self.within(&range)].iter().zip(values) {
            let end = range.end.min(end as usize);
            fill(out, value, end - at);
            at = end;
        }
    }
}
