//! Sets of values, as the points where membership changes.

use std::ops::Range;

use arrow_buffer::i256;

use crate::encoding::{Number, ValueType, Values, key, with_numbers};

/// A set over an ordered domain.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Set<K> {
    /// Whether the least values are in.
    pub starts_inside: bool,
    /// Strictly ascending. From each on, membership is the opposite of what it was before.
    pub edges: Vec<K>,
}

impl<K: Ord> Set<K> {
    /// The union of half-open intervals, where `None` is no bound.
    pub fn union(mut intervals: Vec<Range<Option<K>>>) -> Self {
        intervals.retain(|interval| interval.end.is_none() || interval.start < interval.end);
        intervals.sort_by(|a, b| a.start.cmp(&b.start));
        let mut merged: Vec<Range<Option<K>>> = Vec::new();
        for next in intervals {
            match merged.last_mut() {
                Some(last) if last.end.is_none() => {}
                Some(last) if next.start > last.end => merged.push(next),
                Some(last) if next.end.is_none() || next.end > last.end => last.end = next.end,
                Some(_) => {}
                None => merged.push(next),
            }
        }
        let starts_inside = merged.first().is_some_and(|first| first.start.is_none());
        let bounds = merged.into_iter().flat_map(|interval| [interval.start, interval.end]);
        Self { starts_inside, edges: bounds.flatten().collect() }
    }

    /// Makes this the intersection with `other`, or else the union.
    fn join(&mut self, other: &Self, intersect: bool)
    where
        K: Clone,
    {
        let both = |a: bool, b: bool| if intersect { a & b } else { a | b };
        let mut edges = [self.edges.as_slice(), &other.edges].concat();
        edges.sort();
        let starts_inside = both(self.starts_inside, other.starts_inside);
        let mut inside = starts_inside;
        edges.retain(|at| {
            let now = both(self.holds(|edge| edge <= at), other.holds(|edge| edge <= at));
            std::mem::replace(&mut inside, now) != now
        });
        *self = Self { starts_inside, edges };
    }

    /// Whether a value is in, given which edges are at or below it.
    #[inline]
    pub fn holds(&self, is_at_or_below: impl Fn(&K) -> bool) -> bool {
        self.starts_inside ^ (self.edges.partition_point(is_at_or_below) % 2 == 1)
    }

    /// Whether any value between two bounds is in, given which edges are at or below each.
    #[inline]
    pub fn meets(&self, up_to_min: impl Fn(&K) -> bool, up_to_max: impl Fn(&K) -> bool) -> bool {
        let passed = self.edges.partition_point(up_to_min);
        self.starts_inside ^ (passed % 2 == 1) || self.edges.get(passed).is_some_and(up_to_max)
    }
}

impl Set<i256> {
    /// Whether it has this length.
    pub fn has_count(&self, count: usize) -> bool {
        let count = i256::from_i128(count as i128);
        self.holds(|&edge| edge <= count)
    }

    /// The numbers between its edges that are of `value_type`, unless they are over `most`.
    fn points<T: Number>(
        &self,
        value_type: ValueType,
        most: usize,
        out: &mut Vec<T>,
    ) -> Option<()> {
        for &[start, end] in self.edges.as_chunks().0 {
            for next in keys_in(start..end) {
                (out.len() < most).then(|| out.push(key(value_type)(next)))?;
            }
        }
        Some(())
    }

    /// The same set of keys, within the range of `T`.
    pub fn narrowed<T: Number>(&self) -> Set<T> {
        let min = T::MIN_TOTAL_ORDER.to_i256();
        let max = T::MAX_TOTAL_ORDER.to_i256();
        let within = self.edges.iter().filter(|&&edge| min < edge && edge <= max);
        let edges = within.map(|&edge| T::from_i256(edge)).collect();
        Set { starts_inside: self.holds(|&edge| edge <= min), edges }
    }
}

/// Those of some keys that are within the range of `T`.
pub fn keys_in<T: Number>(keys: Range<i256>) -> impl Iterator<Item = T> {
    let first = keys.start.max(T::MIN_TOTAL_ORDER.to_i256());
    let max = T::MAX_TOTAL_ORDER.to_i256();
    let onward = std::iter::successors(Some(first), |key| key.checked_add(i256::ONE));
    onward.take_while(move |&key| key < keys.end && key <= max).map(T::from_i256)
}

/// The first eight bytes of a string, as a number that orders as they do.
pub fn head(bytes: &[u8]) -> u64 {
    let places = bytes.iter().zip((0..8).rev());
    places.fold(0, |head, (&byte, place)| head | u64::from(byte) << (8 * place))
}

#[derive(Clone, Debug, PartialEq)]
pub enum ValueSet {
    /// See [`key`].
    Keys(Set<i256>),
    Strings(Set<Vec<u8>>),
}

impl ValueSet {
    /// The keys that refer to these rows of a dictionary.
    pub fn of_rows(rows: &[Range<u64>]) -> Self {
        let edges = rows.iter().flat_map(|range| [range.start, range.end]);
        let edges = edges.map(|row| i256::from_i128(row.into())).collect();
        Self::Keys(Set { starts_inside: false, edges })
    }

    /// Makes this the intersection with another set of the same leaf, or else the union.
    pub fn join(&mut self, other: &Self, intersect: bool) {
        match (self, other) {
            (Self::Keys(set), Self::Keys(other)) => set.join(other, intersect),
            (Self::Strings(set), Self::Strings(other)) => set.join(other, intersect),
            _ => {}
        }
    }

    pub fn edge_count(&self) -> usize {
        match self {
            Self::Keys(set) => set.edges.len(),
            Self::Strings(set) => set.edges.len(),
        }
    }

    /// Whether it has all but its [`points`](Self::points).
    pub fn starts_inside(&self) -> bool {
        match self {
            Self::Keys(set) => set.starts_inside,
            Self::Strings(set) => set.starts_inside,
        }
    }

    /// The values between its edges, if they can be listed as those of `IN` can.
    pub fn points(&self, value_type: ValueType) -> Option<Values> {
        // Neighbouring integers have become ranges.
        let most = 2 * self.edge_count() + 256;
        let mut points = Values::new(value_type);
        match self {
            _ if self.edge_count() % 2 == 1 => return None,
            Self::Keys(set) => {
                with_numbers!(&mut points, numbers => set.points(value_type, most, numbers)?, _ => return None)
            }
            Self::Strings(set) => {
                for [start, end] in set.edges.as_chunks().0 {
                    let is_next = end.strip_suffix(&[0]) == Some(start);
                    let fits = u32::try_from(points.all_string_bytes() + start.len()).is_ok();
                    (is_next && fits).then(|| points.push_raw(start))?;
                }
            }
        }
        Some(points)
    }

    pub fn complement(&mut self) {
        match self {
            Self::Keys(set) => set.starts_inside ^= true,
            Self::Strings(set) => set.starts_inside ^= true,
        }
    }
}
