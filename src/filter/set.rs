//! Sets of values, as the points where membership changes.

use arrow_buffer::i256;

use crate::encoding::{Number, ValueType};

/// A set over an ordered domain.
#[derive(Clone, Debug, PartialEq)]
pub struct Set<K> {
    /// Whether the least values are in.
    pub starts_inside: bool,
    /// Strictly ascending. From each on, membership is the opposite of what it was before.
    pub edges: Vec<K>,
}

impl<K: Ord> Set<K> {
    pub fn everything_if(all: bool) -> Self {
        Self { starts_inside: all, edges: Vec::new() }
    }

    /// The union of half-open intervals, where `None` is no bound.
    pub fn union(mut intervals: Vec<(Option<K>, Option<K>)>) -> Self {
        intervals.retain(|(start, end)| end.is_none() || start < end);
        intervals.sort();
        let mut merged: Vec<(Option<K>, Option<K>)> = Vec::new();
        for (start, end) in intervals {
            match merged.last_mut() {
                Some((_, None)) => {}
                Some((_, last)) if start <= *last => {
                    *last = end.and_then(|end| last.take().max(Some(end)))
                }
                _ => merged.push((start, end)),
            }
        }
        let starts_inside = merged.first().is_some_and(|(start, _)| start.is_none());
        Self {
            starts_inside,
            edges: merged.into_iter().flat_map(|(a, b)| [a, b]).flatten().collect(),
        }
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
    /// The same set of keys, within the range of `T`.
    pub fn narrowed<T: Number>(&self) -> Set<T> {
        let (min, max) = (T::MIN_TOTAL_ORDER.to_i256(), T::MAX_TOTAL_ORDER.to_i256());
        let within = self.edges.iter().filter(|&&edge| min < edge && edge <= max);
        let edges = within.map(|&edge| T::from_i256(edge)).collect();
        Set { starts_inside: self.holds(|&edge| edge <= min), edges }
    }
}

/// Maps a value's bits to a signed *key* that orders as the value does, and a key back.
/// The NaNs lie beyond the infinities, and -0.0 just before 0.0.
#[inline(always)]
pub fn key<T: Number>(value_type: ValueType) -> impl Fn(T) -> T + Copy {
    let flip: T = value_type.flip();
    let if_negative =
        if matches!(value_type, ValueType::Float(_)) { T::MAX_TOTAL_ORDER } else { flip };
    move |value| value ^ if value < T::ZERO { if_negative } else { flip }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ValueSet {
    /// See [`key`].
    Keys(Set<i256>),
    Strings(Set<Vec<u8>>),
}

impl ValueSet {
    /// Makes this the intersection with another set of the same leaf, or else the union.
    pub fn join(&mut self, other: &Self, intersect: bool) {
        match (self, other) {
            (Self::Keys(set), Self::Keys(other)) => set.join(other, intersect),
            (Self::Strings(set), Self::Strings(other)) => set.join(other, intersect),
            _ => {}
        }
    }

    pub fn complement(&mut self) {
        let (Self::Keys(Set { starts_inside, .. }) | Self::Strings(Set { starts_inside, .. })) =
            self;
        *starts_inside ^= true;
    }
}
