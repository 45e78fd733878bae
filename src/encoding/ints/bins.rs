//! Designs a prefix code for skewed integers, from a sample of them.
//!
//! The values are sorted into *bins* of adjacent numbers. A value is stored as its path through a binary
//! tree of bins, and its offset in its bin. Common values get short paths and narrow bins.

use super::mask;
use crate::kernel;
use crate::wire::bit_width;

/// The most bins in a tree. The design takes time by the cube of this.
const MAX_BINS: usize = 20;
/// The low bits of a number that have space for any group.
const SPLIT_MASK: u32 = 31;
const MAX_SAMPLE: usize = 256;
/// The headers of a split and of one more bin, and the time to parse them.
const SPLIT_BITS: f32 = 150.0;
/// A value that is more common than this gets the first split to itself.
const DOMINANT: f32 = 0.4;

/// A tree of bins.
pub enum Tree {
    /// Values that are expected to fit that many bits. An outer bin has all outliers too.
    Bin { width: u32, is_outer: bool },
    /// Those below a threshold, and the others.
    Below(u32, Box<[Tree; 2]>),
    /// One value, and all others. Those get a design of their own.
    Equal(u32),
}

pub struct Design {
    pub tree: Tree,
    /// For each value, with the price of its decoding time.
    pub bits: f32,
}

/// `step_bits` is the price of passing one value through one split.
pub fn design(values: &[u32], step_bits: f32) -> Design {
    let sample = sorted_sample(values);
    let split_bits = SPLIT_BITS * sample.len() as f32 / values.len() as f32;
    let design = |sorted: &[u32]| Designer::new(sorted, step_bits, split_bits).design();
    let mut best = design(&sample);
    let commonest = longest_run(&sample);
    let rest_fraction = 1.0 - commonest.len() as f32 / sample.len() as f32;
    // A tree of thresholds needs two splits for a value in the middle, and a sample misses rare others.
    if rest_fraction < 1.0 - DOMINANT {
        let rest = Vec::from_iter(sample.iter().copied().filter(|&value| value != commonest[0]));
        let rest_bits = if rest.is_empty() { 0.0 } else { design(&rest).bits };
        let mask_bits = mask::estimate_bits(rest_fraction.min(1.0 - rest_fraction), 1.0);
        let bits =
            mask_bits + step_bits + split_bits / sample.len() as f32 + rest_fraction * rest_bits;
        if bits < best.bits || rest.is_empty() {
            best = Design { tree: Tree::Equal(commonest[0]), bits };
        }
    }
    best
}

pub fn sorted_sample<T: Copy + Ord>(values: &[T]) -> Vec<T> {
    let len = values.len() as u64;
    let count = (len / 16).clamp(len.min(48), MAX_SAMPLE as u64);
    // Steps of the golden ratio spread evenly, and fall in with no period of the values.
    let place = |index: u64| (u64::from((index as u32).wrapping_mul(0x9E37_79B9)) * len) >> 32;
    let mut sample = Vec::from_iter((0..count).map(|index| values[place(index) as usize]));
    sample.sort_unstable();
    sample
}

pub fn longest_run<T: Eq>(sorted: &[T]) -> &[T] {
    sorted.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).unwrap_or_default()
}

/// Adjacent values of the sample, which no bin divides.
#[derive(Clone, Copy, Default)]
struct Group {
    min: u32,
    max: u32,
    /// The values of the sample before it, and up to its end.
    start: usize,
    end: usize,
}

/// A number for each group that a range can start with, and zeros up to a whole number of vectors.
type Row<T> = [T; 2 * LANES];
const LANES: usize = MAX_BINS.next_multiple_of(8);

/// Finds the cheapest tree over each range of groups, from the shortest ranges to all of them.
struct Designer {
    groups: Vec<Group>,
    /// By the number of groups in a range and by the first of them: the bits of its tree. Their lowest
    /// say how many groups its first part has, or are zero if it is one bin.
    best: [Row<u32>; MAX_BINS + 1],
}

impl Designer {
    fn new(sorted: &[u32], step_bits: f32, split_bits: f32) -> Self {
        let mut designer = Self { groups: groups(sorted), best: [[0; _]; _] };
        kernel::vectorized!(|| designer.solve(step_bits, split_bits));
        designer
    }

    fn width(&self, first: usize, last: usize) -> u32 {
        bit_width((self.groups[last].max - self.groups[first].min).into())
    }

    /// Solves all the ranges of one length at once, each in a lane.
    #[inline(always)]
    fn solve(&mut self, step_bits: f32, split_bits: f32) {
        let mut starts: Row<f32> = [0.0; _];
        let mut mins: Row<u32> = [0; _];
        let mut maxes: Row<u32> = [0; _];
        for (at, group) in self.groups.iter().enumerate().take(MAX_BINS) {
            starts[at + 1] = group.end as f32;
            mins[at] = group.min;
            maxes[at] = group.max;
        }
        for len in 1..=self.groups.len().min(MAX_BINS) {
            let mut counts = [0.0; LANES];
            let mut best = [0; LANES];
            for first in 0..LANES {
                let span = maxes[first + len - 1].wrapping_sub(mins[first]);
                counts[first] = starts[first + len] - starts[first];
                best[first] = ranked(counts[first] * (u32::BITS - span.leading_zeros()) as f32, 0);
            }
            for split in 1..len {
                let lower = &self.best[split];
                let upper = &self.best[len - split];
                for first in 0..LANES {
                    let count = counts[first];
                    let below = starts[first + split] - starts[first];
                    let mask_bits = mask::estimate_bits(mask::lesser(below, count - below), count);
                    let parts = bits_of(lower[first]) + bits_of(upper[first + split]);
                    let bits = parts + mask_bits + (count * step_bits + split_bits);
                    best[first] = best[first].min(ranked(bits, split));
                }
            }
            self.best[len][..LANES].copy_from_slice(&best);
        }
    }

    /// The first group of the second part of a range, unless that is one bin.
    fn split(&self, first: usize, last: usize) -> Option<usize> {
        let lower_len = self.best[last + 1 - first][first] & SPLIT_MASK;
        (lower_len > 0).then_some(first + lower_len as usize)
    }

    fn design(&self) -> Design {
        let last = self.groups.len() - 1;
        let bits = bits_of(self.best[last + 1][0]) / self.groups[last].end as f32;
        Design { tree: self.tree(0, last, &mut self.groups[0].min.into()), bits }
    }

    /// `next` is where the first bin starts, and then where the bin after the last could.
    fn tree(&self, first: usize, last: usize, next: &mut u64) -> Tree {
        let Some(split) = self.split(first, last) else {
            let width = self.width(first, last);
            *next += 1 << width;
            return Tree::Bin { width, is_outer: first == 0 || last == self.groups.len() - 1 };
        };
        let below = self.tree(first, split - 1, next);
        // Values that the sample missed go to the bin before as far as it has space, and else to the one
        // after, if that has.
        let mut bin_last = last;
        while let Some(inner) = self.split(split, bin_last) {
            bin_last = inner - 1;
        }
        let end = u64::from(self.groups[bin_last].max) + 1;
        let earliest = end.saturating_sub(1 << self.width(split, bin_last));
        *next = earliest.max(*next).min(self.groups[split].min.into());
        Tree::Below(*next as u32, Box::new([below, self.tree(split, last, next)]))
    }
}

/// The bits of positive floats order them, so one minimum finds the best split too.
#[inline(always)]
fn ranked(bits: f32, split: usize) -> u32 {
    bits.to_bits() & !SPLIT_MASK | split as u32
}

#[inline(always)]
fn bits_of(ranked: u32) -> f32 {
    f32::from_bits(ranked & !SPLIT_MASK)
}

/// Groups of about equal counts. A common value is one by itself.
fn groups(sorted: &[u32]) -> Vec<Group> {
    let mut size = sorted.len().div_ceil(MAX_BINS);
    loop {
        let mut groups: Vec<Group> = Vec::with_capacity(2 * MAX_BINS);
        for run in sorted.chunk_by(|a, b| a == b) {
            let start = groups.last().map_or(0, |last| last.end);
            let next = Group { min: run[0], max: run[0], start, end: start + run.len() };
            match groups.last_mut() {
                Some(last) if last.end - last.start < size && run.len() < size => {
                    *last = Group { min: last.min, start: last.start, ..next };
                }
                _ => groups.push(next),
            }
        }
        if groups.len() <= MAX_BINS {
            return groups;
        }
        size += size.div_ceil(4);
    }
}
