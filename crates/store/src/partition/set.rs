//! Sets of points as sorted ranges, and regions of partitions.

use std::ops::Range;

use crate::record::proto::point::Value;
use crate::record::proto::{Point, Region, Set};

pub type Key = Vec<Point>;

/// The most partitions that a choice is taken apart into.
pub const MOST_LISTED: usize = 20_000;

/// Bytes that no other key has.
pub fn encode_key(key: &[Point]) -> Vec<u8> {
    key.iter().flat_map(prost::Message::encode_length_delimited_to_vec).collect()
}

impl Point {
    pub const NULL: Self = Self { value: None };
    /// The first after null.
    pub const FIRST: Self = Self::ordinal(i64::MIN);
    pub const END: Self = Self { value: Some(Value::End(true)) };

    pub const fn ordinal(ordinal: i64) -> Self {
        Self { value: Some(Value::Ordinal(ordinal)) }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { value: Some(Value::Text(text.into())) }
    }

    pub fn as_ordinal(&self) -> Option<i64> {
        if let Some(Value::Ordinal(ordinal)) = self.value { Some(ordinal) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Some(Value::Text(text)) = &self.value { Some(text) } else { None }
    }

    pub fn next(&self) -> Self {
        match &self.value {
            None => Self::FIRST,
            Some(Value::Ordinal(at)) => at.checked_add(1).map_or(Self::text(""), Self::ordinal),
            Some(Value::Text(text)) => Self::text(format!("{text}\0")),
            Some(Value::End(_)) => Self::END,
        }
    }

    /// The inverse of `next`, where there is one but null.
    pub fn previous(&self) -> Option<Self> {
        match self.value.as_ref()? {
            Value::Ordinal(at) => at.checked_sub(1).map(Self::ordinal),
            Value::Text(text) if text.is_empty() => Some(Self::ordinal(i64::MAX)),
            Value::Text(text) => text.strip_suffix('\0').map(Self::text),
            Value::End(_) => None,
        }
    }
}

impl Set {
    pub fn all() -> Self {
        Self::of_ranges([Point::NULL..Point::END])
    }

    pub fn of_points<'a>(points: impl IntoIterator<Item = &'a Point>) -> Self {
        Self::of_ranges(points.into_iter().map(|point| point.clone()..point.next()))
    }

    /// They may be in any order, and overlap.
    pub fn of_ranges(ranges: impl IntoIterator<Item = Range<Point>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
        let mut bounds: Vec<Point> = Vec::new();
        for Range { start, end } in ranges {
            match bounds.last_mut() {
                Some(last) if start <= *last => *last = end.max(last.clone()),
                _ => bounds.extend([start, end]),
            }
        }
        Self { bounds }
    }

    pub fn union<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        let ranges = sets.into_iter().flat_map(Self::ranges);
        Self::of_ranges(ranges.map(|[start, end]| start.clone()..end.clone()))
    }

    pub fn without(&self, other: &Self) -> Self {
        Self::union([&self.complement(), other]).complement()
    }

    pub fn within(&self, other: &Self) -> Self {
        self.without(&other.complement())
    }

    fn complement(&self) -> Self {
        let starts = [Point::NULL].into_iter().chain(self.ranges().map(|[_, end]| end.clone()));
        let ends = self.ranges().map(|[start, _]| start.clone()).chain([Point::END]);
        Self::of_ranges(starts.zip(ends).map(|(start, end)| start..end))
    }

    /// Everything from its first point to its last.
    pub fn hull(&self) -> Self {
        let ends = self.bounds.first().zip(self.bounds.last());
        Self::of_ranges(ends.map(|(start, end)| start.clone()..end.clone()))
    }

    /// The first and the last point of each range, where it isn't open.
    pub fn ends(&self) -> Self {
        let firsts = self.ranges().map(|[start, _]| start.clone()).filter(|it| *it > Point::FIRST);
        let lasts = self.ranges().filter_map(|[_, end]| end.previous());
        Self::of_points(&Vec::from_iter(firsts.chain(lasts)))
    }

    /// Without null and the ranges that have an open end.
    pub fn closed(&self) -> Self {
        let ranges =
            self.ranges().filter(|[start, end]| *start > Point::FIRST && *end < Point::END);
        Self { bounds: ranges.flatten().cloned().collect() }
    }

    pub fn ranges(&self) -> impl Iterator<Item = &[Point; 2]> {
        self.bounds.as_chunks().0.iter()
    }

    /// `None` if it has an open end, a range of strings, or more than `most`.
    pub fn points(&self, most: usize) -> Option<Vec<Point>> {
        let mut points = Vec::new();
        for [start, end] in self.ranges() {
            let mut point = start.clone();
            while point < *end {
                let is_endless = |end: &Point| match (point.as_text(), end.as_text()) {
                    (Some(own), Some(end)) => {
                        end.trim_end_matches('\0') != own.trim_end_matches('\0')
                    }
                    _ => *end == Point::END || point == Point::FIRST,
                };
                if points.len() == most || is_endless(end) {
                    return None;
                }
                let next = point.next();
                points.push(std::mem::replace(&mut point, next));
            }
        }
        Some(points)
    }

    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    /// The first bound after a point, where being in the set changes.
    fn next_bound(&self, point: &Point) -> &Point {
        let next = self.bounds.partition_point(|bound| bound <= point);
        self.bounds.get(next).unwrap_or(const { &Point::END })
    }

    pub fn contains(&self, point: &Point) -> bool {
        self.bounds.partition_point(|bound| bound <= point) % 2 == 1
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.ranges().all(|[start, end]| self.contains(start) && self.next_bound(start) >= end)
    }

    pub fn meets(&self, other: &Self) -> bool {
        other.ranges().any(|[start, end]| self.contains(start) || self.next_bound(start) < end)
    }
}

impl Region {
    pub fn of_key(key: &[Point]) -> Self {
        Self { sets: key.iter().map(|point| Set::of_points([point])).collect() }
    }

    pub fn set(&self, column: usize) -> &Set {
        self.sets.get(column).unwrap_or(const { &Set { bounds: Vec::new() } })
    }

    /// Each combination of the points along some columns, as in [`Set::points`].
    pub fn points(&self, columns: &[usize], most: usize) -> Option<Vec<Key>> {
        columns.iter().try_fold(vec![Key::new()], |keys, &column| {
            let points = self.set(column).points(most / keys.len().max(1))?;
            let pairs = keys.iter().flat_map(|key| points.iter().map(move |point| (key, point)));
            Some(pairs.map(|(key, point)| key.iter().chain([point]).cloned().collect()).collect())
        })
    }

    pub fn with(&self, column: usize, set: Set) -> Self {
        let mut region = self.clone();
        region.sets.get_mut(column).into_iter().for_each(|own| own.clone_from(&set));
        region
    }

    pub fn contains(&self, key: &[Point]) -> bool {
        self.sets.iter().zip(key).all(|(set, point)| set.contains(point))
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.sets.iter().zip(&other.sets).all(|(own, other)| own.includes(other))
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.sets.iter().zip(&other.sets).all(|(own, other)| own.meets(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of the ordinals 0 to 5, by the bits of `mask`.
    fn set(mask: u8) -> Set {
        let ordinals = (0..6).filter(|at| mask >> at & 1 == 1);
        Set::of_points(&Vec::from_iter(ordinals.map(Point::ordinal)))
    }

    #[test]
    fn sets_agree_with_bit_masks() {
        for (a, b) in (0..64).flat_map(|a| (0..64).map(move |b| (a, b))) {
            assert_eq!(Set::union([&set(a), &set(b)]), set(a | b));
            assert_eq!(set(a).within(&set(b)), set(a & b));
            assert_eq!(set(a).without(&set(b)), set(a & !b));
            assert_eq!(set(a).includes(&set(b)), a & b == b);
            assert_eq!(set(a).meets(&set(b)), a & b != 0);
            assert_eq!(set(a).points(6).unwrap().len(), a.count_ones() as usize);
        }
    }

    #[test]
    fn only_a_finite_set_lists_its_points() {
        let texts = [Point::NULL, Point::text(""), Point::text("a"), Point::text("a\0")];
        assert_eq!(Set::of_points(&texts).points(4).unwrap(), texts);
        assert_eq!(Set::of_points(&texts).points(3), None);
        assert_eq!(Set::of_ranges([Point::text("a")..Point::text("b")]).points(99), None);
        assert_eq!(Set::of_ranges([Point::ordinal(i64::MAX - 1)..Point::END]).points(99), None);
        assert_eq!(Set::all().points(99), None);
    }
}
