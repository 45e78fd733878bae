//! The levels at the front of a chunk: for each a count, then its nulls or its numbers.

use std::ops::Range;

use super::leaf::count_set;
use super::{Level, LevelData, push_range};
use crate::Result;
use crate::encoding::ints::{IntWriter, Ints};
use crate::encoding::{MAX_STREAM_LEN, bits};
use crate::error::ensure;
use crate::wire::{Input, put_varint};

pub fn write_levels(
    levels: &[LevelData],
    from: &[usize],
    to: &[usize],
    ints: &mut IntWriter,
    out: &mut Vec<u8>,
) {
    for (level_data, (&start, &end)) in levels.iter().zip(from.iter().zip(to)) {
        put_varint(out, (end - start) as u64);
        match level_data {
            LevelData::Valid(_) => bits::write(level_data.bits(start..end).as_ref(), out),
            LevelData::Numbers(numbers) => ints.write(&numbers[start..end], out),
            LevelData::Count(_) => {}
        }
    }
}

/// Which slots of a chunk are wanted, at the level that reading has reached.
#[derive(Default)]
pub struct Wanted {
    /// Set if all are. That also serves a fragment of a row, whose levels don't map to each other.
    pub all: bool,
    /// Ascending.
    pub ranges: Vec<Range<usize>>,
    /// The rows that start in the chunk, until its first level has been checked against that.
    rows: Option<usize>,
    /// The slots that the next level must have, if a part is wanted that ends with the last slot of this one.
    /// So reading a chunk in parts finds the same damage as reading it whole.
    next_len: Option<usize>,
    spare: Vec<Range<usize>>,
    numbers: Vec<u32>,
}

impl Wanted {
    /// Starts on a chunk in which that many `rows` start.
    #[inline]
    pub fn start(&mut self, rows: usize, ranges: impl Iterator<Item = Range<usize>>) {
        self.rows = Some(rows);
        self.next_len = None;
        self.ranges.clear();
        self.ranges.extend(ranges);
        self.all = rows == 0 || self.ranges.first() == Some(&(0..rows));
    }

    /// The wanted ranges of a level with `len` slots.
    pub fn within(&mut self, len: usize) -> Result<&[Range<usize>]> {
        let rows = self.rows.take();
        ensure!(rows.is_none_or(|rows| rows == len), "it has other rows than its page says");
        let slots = self.next_len.take().unwrap_or(len);
        ensure!(slots == len, "{len} items where {slots} belong");
        if self.all {
            self.ranges.clear();
            self.ranges.push(0..len);
        }
        ensure!(self.ranges.last().is_none_or(|last| last.end <= len), "too few slots at a level");
        Ok(&self.ranges)
    }

    /// Appends the wanted slots of each level to its data, and moves on to the level below.
    pub fn read_levels(
        &mut self,
        input: &mut Input,
        levels: &[Level],
        data: &mut [LevelData],
    ) -> Result<()> {
        for (&level, level_data) in levels.iter().zip(data) {
            let len = input.count(MAX_STREAM_LEN)?;
            let end = self.within(len)?.last().map_or(0, |last| last.end);
            let mut numbers = std::mem::take(&mut self.numbers);
            numbers.clear();
            if level == Level::Nullable {
                let valid = bits::read(input, len, end)?;
                for range in &self.ranges {
                    level_data.push_slots(range.clone(), valid.as_ref());
                }
                if let Some(valid) = valid {
                    let bitmap = Some((valid.values(), valid.offset()));
                    self.descend(len, |range| count_set(bitmap, range));
                } else if !self.all && end == len {
                    self.next_len = Some(len);
                }
            } else {
                if let LevelData::Numbers(_) = level_data {
                    Ints::read(input, len)?.decode_narrow(0..end, &mut numbers)?;
                }
                for range in &self.ranges {
                    level_data.push_slots(range.clone(), None);
                    level_data.push_numbers(numbers.get(range.clone()).unwrap_or_default());
                }
                self.descend(len, |range| level.slots_below(&numbers, range));
            }
            self.numbers = numbers;
        }
        Ok(())
    }

    fn descend(&mut self, len: usize, slots_below: impl Fn(Range<usize>) -> usize) {
        if self.all {
            return;
        }
        let mut above = 0;
        let mut below = 0;
        self.spare.clear();
        for range in &self.ranges {
            let start = below + slots_below(above..range.start);
            above = range.end;
            below = start + slots_below(range.clone());
            push_range(&mut self.spare, start..below);
        }
        std::mem::swap(&mut self.ranges, &mut self.spare);
        self.next_len = (above == len).then_some(below);
    }
}
