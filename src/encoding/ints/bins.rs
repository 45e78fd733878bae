//! Designs a prefix code for skewed integers, from a sample of them.
//!
//! The values are sorted into *bins* of adjacent numbers. A value is stored as its path through a binary
//! tree of bins, and its offset in its bin. Common values get short paths and narrow bins.

use super::mask;
use crate::wire::bit_width;

/// The most bins in a tree. The design takes time by the cube of this.
const MAX_BINS: usize = 20;
/// The low bits of a number that have space for any group.
const SPLIT_MASK: u32 = 31;
const MAX_SAMPLE: usize = 320;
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
    let count = (len / 12).clamp(len.min(48), MAX_SAMPLE as u64);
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

/// Finds the cheapest tree over each range of groups, from the shortest range to all of them.
struct Designer {
    groups: Vec<Group>,
    /// The values of the sample before each group, and then all of them.
    starts: [f32; MAX_BINS + 1],
    /// By the first and the last group of a range: its bits, and the first group of its second part.
    bits: [[f32; MAX_BINS]; MAX_BINS],
    splits: [[u8; MAX_BINS]; MAX_BINS],
}

impl Designer {
    fn new(sorted: &[u32], step_bits: f32, split_bits: f32) -> Self {
        let groups = groups(sorted);
        let mut starts = [0.0; MAX_BINS + 1];
        starts[1..].iter_mut().zip(&groups).for_each(|(start, group)| *start = group.end as f32);
        let mut designer =
            Self { groups, starts, bits: Default::default(), splits: Default::default() };
        for last in 0..designer.groups.len() {
            for first in (0..=last).rev() {
                designer.solve(first, last, step_bits, split_bits);
            }
        }
        designer
    }

    fn width(&self, first: usize, last: usize) -> u32 {
        bit_width((self.groups[last].max - self.groups[first].min).into())
    }

    fn solve(&mut self, first: usize, last: usize, step_bits: f32, split_bits: f32) {
        let start = self.starts[first];
        let count = self.starts[last + 1] - start;
        let fixed_bits = count * step_bits + split_bits;
        // The bits of positive floats order them, so one minimum finds the best split too.
        let rank = |bits: f32, split: usize| bits.to_bits() & !SPLIT_MASK | split as u32;
        let mut best = rank(count * self.width(first, last) as f32, 0);
        for split in first + 1..=last.min(MAX_BINS - 1) {
            let below = self.starts[split] - start;
            let mask_bits = mask::estimate_bits(below.min(count - below), count);
            let parts = self.bits[first][split - 1] + self.bits[split][last];
            best = best.min(rank(parts + mask_bits + fixed_bits, split));
        }
        self.bits[first][last] = f32::from_bits(best & !SPLIT_MASK);
        self.splits[first][last] = (best & SPLIT_MASK) as u8;
    }

    fn design(&self) -> Design {
        let last = self.groups.len() - 1;
        let bits = self.bits[0][last] / self.groups[last].end as f32;
        Design { tree: self.tree(0, last, &mut self.groups[0].min.into()), bits }
    }

    /// `next` is where the first bin starts, and then where the bin after the last could.
    fn tree(&self, first: usize, last: usize, next: &mut u64) -> Tree {
        let split = usize::from(self.splits[first][last]);
        if split == 0 {
            let width = self.width(first, last);
            *next += 1 << width;
            return Tree::Bin { width, is_outer: first == 0 || last == self.groups.len() - 1 };
        }
        let below = self.tree(first, split - 1, next);
        // Values that the sample missed go to the bin before as far as it has space, and else to the one
        // after, if that has.
        let mut bin_last = last;
        while self.splits[split][bin_last] != 0 {
            bin_last = usize::from(self.splits[split][bin_last]) - 1;
        }
        let end = u64::from(self.groups[bin_last].max) + 1;
        let earliest = end.saturating_sub(1 << self.width(split, bin_last));
        *next = earliest.max(*next).min(self.groups[split].min.into());
        Tree::Below(*next as u32, Box::new([below, self.tree(split, last, next)]))
    }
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
