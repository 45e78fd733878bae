//! Sets of rows.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use super::Set;
use crate::column::push_range;

/// Rows, as ascending ranges that are not empty and don't touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Selection {
    /// The ranges must ascend without overlap.
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut selection = Self::default();
        selection.extend(ranges);
        selection
    }
}

impl Extend<Range<u64>> for Selection {
    fn extend<I: IntoIterator<Item = Range<u64>>>(&mut self, ranges: I) {
        ranges.into_iter().for_each(|range| push_range(&mut self.0, range));
    }
}

impl From<Range<u64>> for Selection {
    fn from(range: Range<u64>) -> Self {
        Self::from_iter([range])
    }
}

impl Selection {
    /// Of rows in any order and with repeats.
    pub fn of_rows(rows: &[u64]) -> Self {
        let mut sorted = rows.to_vec();
        sorted.sort_unstable();
        sorted.dedup();
        sorted.into_iter().map(|row| row..row + 1).collect()
    }

    /// Of ranges in any order, which may overlap.
    pub fn covering<'a>(ranges: impl Iterator<Item = &'a Range<u64>>) -> Self {
        let set = Set::union(ranges.map(|range| Some(range.start)..Some(range.end)).collect());
        set.edges.as_chunks().0.iter().map(|&[start, end]| start..end).collect()
    }

    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    /// From the first row to the last.
    pub fn span(&self) -> Range<u64> {
        self.0.first().zip(self.0.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// The parts that lie within `bounds`.
    #[inline]
    pub fn within(&self, bounds: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.0.partition_point(|range| range.end <= bounds.start);
        let parts =
            self.0[first..].iter().map(move |r| r.start.max(bounds.start)..r.end.min(bounds.end));
        parts.take_while(|part| !part.is_empty())
    }

    /// Whether any of its rows lies within `bounds`.
    pub fn meets(&self, bounds: Range<u64>) -> bool {
        self.within(bounds).next().is_some()
    }

    /// The first `count` rows within `bounds`.
    pub fn head(&self, bounds: Range<u64>, mut count: u64) -> Self {
        let cut = |range: Range<u64>| {
            let len = count.min(range.end - range.start);
            count -= len;
            (len > 0).then_some(range.start..range.start + len)
        };
        Self(self.within(bounds).map_while(cut).collect())
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.0.iter().flat_map(|range| other.within(range.clone())).collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        let starts = [0].into_iter().chain(other.0.iter().map(|range| range.end));
        let ends = other.0.iter().map(|range| range.start).chain([u64::MAX]);
        self.intersection(&starts.zip(ends).map(|(start, end)| start..end).collect())
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::covering(self.0.iter().chain(&other.0))
    }

    /// Those rows whose bit is set, where `mask` has one for each row in order.
    pub fn filtered(&self, mask: &BooleanBuffer) -> Self {
        let mut kept = Self::default();
        let mut used = 0;
        for range in &self.0 {
            let len = (range.end - range.start) as usize;
            let row = |at| range.start + at as u64;
            let bits = mask.slice(used, len);
            kept.extend(bits.set_slices().map(|(start, end)| row(start)..row(end)));
            used += len;
        }
        kept
    }
}
