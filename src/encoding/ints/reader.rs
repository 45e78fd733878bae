//! Decodes any range of stored integers.

use std::ops::Range;

use super::blocks::Blocks;
use super::delta::Delta;
use super::layout::{BLOCKS, CONSTANT, DELTA, PCO, RUNS, WIDE};
use super::pco::Pco;
use super::runs::{self, Runs};
use super::word::Word;
use crate::error::ensure;
use crate::wire::Input;
use crate::{Error, Result, kernel};

/// Stored integers, parsed far enough to decode any range of them.
pub struct Ints<'a> {
    wide: bool,
    layout: Layout<'a>,
}

enum Layout<'a> {
    Constant(u64),
    Blocks(Blocks<'a>),
    Delta(Delta<'a>),
    /// With the value of each run.
    Runs(Runs, Box<Ints<'a>>),
    Pco(Pco<'a>),
}

impl<'a> Ints<'a> {
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let tag = input.byte()?;
        let wide = tag & WIDE != 0;
        let bits = if wide { 64 } else { 32 };
        let layout = match tag & !WIDE {
            CONSTANT => Layout::Constant(input.varint()?),
            BLOCKS => Layout::Blocks(Blocks::read(input, len, bits)?),
            DELTA => Layout::Delta(Delta::read(input, len, bits)?),
            RUNS => {
                let runs = Runs::read(input, len)?;
                ensure!(input.0.first().is_none_or(|tag| tag & !WIDE < RUNS), "runs of runs");
                let values = Self::read(input, runs.len())?;
                Layout::Runs(runs, Box::new(values))
            }
            PCO => Layout::Pco(Pco::read(input, len)?),
            other => return Err(Error::corrupt(format!("no integer layout {other}"))),
        };
        Ok(Self { wide, layout })
    }

    /// Whether one pass from the first of several ranges to the last beats a pass for each.
    pub fn is_quicker_whole(&self, ranges: &[Range<usize>]) -> bool {
        let span = ranges[ranges.len() - 1].end - ranges[0].start;
        matches!(self.layout, Layout::Pco(_)) || ranges.len() * 128 > span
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
            Layout::Runs(runs, values) => {
                let mut words = Vec::new();
                values.decode_words(
                    runs.within(&range),
                    &mut words,
                    std::convert::identity::<W>,
                )?;
                runs.expand(range, words.into_iter().map(map), out);
            }
            Layout::Pco(pco) => {
                kernel::append_map(out, &pco.decode_through(range.end)?[range], map);
            }
        }
        Ok(())
    }
}
