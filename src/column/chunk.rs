//! The tracks at the front of a chunk: for each level a count, then its nulls or its numbers.

use std::ops::Range;

use super::leaf::count_set;
use super::{Level, Track, push_range};
use crate::Result;
use crate::encoding::ints::{IntWriter, Ints};
use crate::encoding::{MAX_STREAM_LEN, bits};
use crate::error::ensure;
use crate::wire::{Input, put_varint};

pub fn write_tracks(
    tracks: &[Track],
    from: &[usize],
    to: &[usize],
    ints: &mut IntWriter,
    out: &mut Vec<u8>,
) {
    for (track, (&start, &end)) in tracks.iter().zip(from.iter().zip(to)) {
        put_varint(out, (end - start) as u64);
        match track {
            Track::Valid(_) => bits::write(track.bits(start..end).as_ref(), out),
            Track::Numbers(numbers) => ints.write(&numbers[start..end], out),
            Track::Count(_) => {}
        }
    }
}

/// Which slots of a chunk are wanted, at the level that reading has reached.
#[derive(Default)]
pub struct Wanted {
    /// Set if all are. That also serves a piece of a row, whose tracks don't map to each other.
    pub all: bool,
    /// Ascending.
    pub ranges: Vec<Range<usize>>,
    /// The rows that start in the chunk, until its first level has been checked against that.
    pub rows: Option<usize>,
    spare: Vec<Range<usize>>,
    numbers: Vec<u32>,
}

impl Wanted {
    /// The wanted ranges of a level with `len` slots.
    pub fn within(&mut self, len: usize) -> Result<&[Range<usize>]> {
        ensure!(
            self.rows.take().is_none_or(|rows| rows == len),
            "it has other rows than its page says"
        );
        if self.all {
            self.ranges.clear();
            self.ranges.push(0..len);
        }
        ensure!(self.ranges.last().is_none_or(|last| last.end <= len), "too few slots at a level");
        Ok(&self.ranges)
    }

    /// Appends the wanted slots of each level to its track, and moves on to the level below.
    pub fn read_tracks(
        &mut self,
        input: &mut Input,
        levels: &[Level],
        tracks: &mut [Track],
    ) -> Result<()> {
        for (&level, track) in levels.iter().zip(tracks) {
            let len = input.count(MAX_STREAM_LEN)?;
            let end = self.within(len)?.last().map_or(0, |last| last.end);
            let mut numbers = std::mem::take(&mut self.numbers);
            numbers.clear();
            if level == Level::Nullable {
                let valid = bits::read(input, len)?;
                self.ranges
                    .iter()
                    .for_each(|range| track.push_slots(range.clone(), valid.as_ref()));
                if let Some(valid) = valid {
                    self.descend(|range| count_set(Some((valid.values(), valid.offset())), range));
                }
            } else {
                if let Track::Numbers(_) = track {
                    Ints::read(input, len)?.decode_narrow(0..end, &mut numbers)?;
                }
                for range in &self.ranges {
                    track.push_slots(range.clone(), None);
                    track.push_numbers(numbers.get(range.clone()).unwrap_or_default());
                }
                self.descend(|range| level.slots_below(&numbers, range));
            }
            self.numbers = numbers;
        }
        Ok(())
    }

    fn descend(&mut self, slots_below: impl Fn(Range<usize>) -> usize) {
        if self.all {
            return;
        }
        let (mut above, mut below) = (0, 0);
        self.spare.clear();
        for range in &self.ranges {
            let start = below + slots_below(above..range.start);
            (above, below) = (range.end, start + slots_below(range.clone()));
            push_range(&mut self.spare, start..below);
        }
        std::mem::swap(&mut self.ranges, &mut self.spare);
    }
}
