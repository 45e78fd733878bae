//! What the values of chunks and pages lie between, and whether a test can be true of any.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Check, Set, Test, ValueSet};
use crate::encoding::{
    ByteValues, Encoder, Float, Number, Scratch, Stream, ValueType, Values, key, min_max,
    with_numbers,
};
use crate::error::ensure;
use crate::format::proto::Statistics;
use crate::wire::{Flat, Input, put_varint};
use crate::{Result, kernel};

/// The longest bound of a string.
const MAX_PREFIX: usize = 128;
/// How far a string's bounds go on past the start that they share.
const TELLING_BYTES: usize = 4;

/// A count of values, and of the NaNs among them.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub values: u64,
    pub nans: u64,
}

/// Statistics of some chunks, or of some pages.
///
/// A minimum is no greater than any value. A maximum of numbers is no less than any, and one of
/// strings is no less than any value cut to its length. Neither says anything of NaNs.
pub struct Summaries {
    value_type: ValueType,
    counts: Vec<u64>,
    nans: Vec<u64>,
    mins: Values,
    maxes: Values,
}

impl Summaries {
    pub fn new(value_type: ValueType) -> Self {
        let empty = || Values::new(value_type);
        Self { value_type, counts: Vec::new(), nans: Vec::new(), mins: empty(), maxes: empty() }
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn memory_size(&self) -> usize {
        16 * self.len() + self.mins.size() + self.maxes.size()
    }

    fn push(&mut self, count: u64, nans: u64, min: &[u8], max: &[u8]) {
        self.counts.push(count);
        self.nans.push(nans);
        self.mins.push_raw(min);
        self.maxes.push_raw(max);
    }

    /// Adds a summary of the values in `range`, which `encoder` has just written and may know something of.
    pub fn summarize(&mut self, values: &Values, range: Range<usize>, encoder: &Encoder) {
        let count = range.len() as u64;
        with_numbers!(values, numbers => {
                let Bounds { min, max, nans } = number_bounds(&numbers[range], self.value_type, encoder.bounds());
                self.push(count, nans, min.as_bytes(), max.as_bytes());
            },
            Values::Bytes(strings) if count > 0 => {
                let [min, max] = match &encoder.choice.dictionary {
                    Some(coded) if let Values::Bytes(sorted) = &*coded.sorted => {
                        code_bounds(&coded.places[range]).map(|code| sorted.get(code as usize))
                    }
                    _ => string_bounds(strings, range),
                };
                let shared = min.iter().zip(max).take(MAX_PREFIX).take_while(|(a, b)| a == b).count();
                let len = (shared + TELLING_BYTES).min(MAX_PREFIX);
                // The zero after a maximum that is whole rules out longer values.
                let max: Vec<u8> = max.iter().copied().chain([0]).take(len).collect();
                self.push(count, 0, &min[..len.min(min.len())], &max);
            }
            _ => self.push(count, 0, &[], &[]),
        );
    }

    pub fn extend(&mut self, source: &Self, range: Range<usize>) {
        self.counts.extend(&source.counts[range.clone()]);
        self.nans.extend(&source.nans[range.clone()]);
        self.mins.gather(&source.mins, std::iter::once(range.clone()));
        self.maxes.gather(&source.maxes, std::iter::once(range));
    }

    /// All of them as one.
    pub fn total(&self) -> Statistics {
        let bounded = || (0..self.len()).filter(|&at| self.counts[at] > self.nans[at]);
        let order = |values: &Values, a: usize, b: usize, longer: Ordering| {
            with_numbers!(values, numbers => key(self.value_type)(numbers[a]).cmp(&key(self.value_type)(numbers[b])),
                _ => {
                    let a = values.raw(a..a + 1);
                    let b = values.raw(b..b + 1);
                    let len = a.len().min(b.len());
                    a[..len].cmp(&b[..len]).then(if a.len() > b.len() { longer } else { longer.reverse() })
                }
            )
        };
        let min =
            bounded().min_by(|&a, &b| order(&self.mins, a, b, Ordering::Greater)).unwrap_or(0);
        let max = bounded().max_by(|&a, &b| order(&self.maxes, a, b, Ordering::Less)).unwrap_or(0);
        Statistics {
            values: self.counts.iter().copied().fold(0, u64::saturating_add),
            nans: self.nans.iter().copied().fold(0, u64::saturating_add),
            min: self.mins.raw(min..min + 1).to_vec().into(),
            max: self.maxes.raw(max..max + 1).to_vec().into(),
        }
    }

    pub fn push_page(&mut self, page: &Statistics) -> Result<()> {
        let is_whole = |bound: &[u8]| {
            self.value_type == ValueType::Bytes || bound.len() == self.value_type.width()
        };
        ensure!(is_whole(&page.min) && is_whole(&page.max), "a page's bounds have another type");
        self.push(page.values, page.nans, &page.min, &page.max);
        Ok(())
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        Flat::write(&self.counts, &mut out);
        Flat::write(&self.nans, &mut out);
        for bounds in [&self.mins, &self.maxes] {
            let stream = Encoder::standalone(bounds, self.value_type, crate::Profile::Balanced);
            put_varint(&mut out, stream.len() as u64);
            out.extend(stream);
        }
        out
    }

    pub fn decode(mut input: Input, chunks: usize, value_type: ValueType) -> Result<Self> {
        let mut summaries = Self::new(value_type);
        for counts in [&mut summaries.counts, &mut summaries.nans] {
            Flat::read(&mut input, chunks)?.unpack_map(0..chunks, counts, |count| count);
        }
        for bounds in [&mut summaries.mins, &mut summaries.maxes] {
            let len = input.count(input.0.len())?;
            let stream =
                Stream::read(Input(input.take(len)?), value_type, None, chunks * MAX_PREFIX)?;
            ensure!(stream.len() == chunks, "statistics for another number of chunks");
            *bounds = stream.decode_all(&mut Scratch::default())?;
        }
        Ok(summaries)
    }

    pub fn counts(&self, at: usize) -> Counts {
        Counts { values: self.counts[at], nans: self.nans[at] }
    }

    /// The counts of `values`, if they lie within the bounds of one summary.
    pub fn count_within(&self, at: usize, values: &Values) -> Option<Counts> {
        let min = self.mins.raw(at..at + 1);
        let max = self.maxes.raw(at..at + 1);
        let count = values.len() as u64;
        let nans = with_numbers!(values, numbers => {
                let found = number_bounds(numbers, self.value_type, None);
                let key = key(self.value_type);
                let read = |raw| Number::read(&mut Input(raw)).ok();
                let within = key(read(min)?) <= key(found.min) && key(found.max) <= key(read(max)?);
                (within || found.nans == count).then_some(found.nans)
            },
            Values::Bytes(strings) => {
                let within = |value: &[u8]| min <= value && value[..value.len().min(max.len())] <= *max;
                strings.iter().all(within).then_some(0)
            }
            Values::Absent(_) => Some(0),
        );
        nans.map(|nans| Counts { values: count, nans })
    }

    /// For each summary, whether `test` may be true of any of its `rows`.
    pub fn may_match(&self, test: &Test, rows: impl Fn(usize) -> u64) -> Vec<bool> {
        let mut may = match (&test.check, &self.mins, &self.maxes) {
            (Check::Values(ValueSet::Strings(set)), Values::Bytes(mins), Values::Bytes(maxes)) => {
                let meets = |((min, max), &count): ((&[u8], &[u8]), _)| {
                    let up_to_max = |edge: &Vec<u8>| edge[..max.len().min(edge.len())] <= *max;
                    count > 0 && set.meets(|edge| **edge <= *min, up_to_max)
                };
                mins.iter().zip(maxes.iter()).zip(&self.counts).map(meets).collect()
            }
            (Check::Values(ValueSet::Keys(set)), mins, maxes) => with_numbers!((mins, maxes),
                (mins, maxes) => self.numbers_may_match(&set.narrowed(), mins, maxes),
                _ => vec![true; self.len()],
            ),
            (Check::Listed { points, negated }, ..) => {
                (0..self.len()).map(|at| self.may_pass_list(at, &points.values, *negated)).collect()
            }
            (check, ..) => vec![!matches!(check, Check::Always(false)); self.len()],
        };
        if test.if_null {
            may.iter_mut().enumerate().for_each(|(at, may)| *may |= self.counts[at] < rows(at));
        }
        may
    }

    /// Whether any value of one summary may be among some that ascend, or else outside them.
    fn may_pass_list(&self, at: usize, listed: &Values, negated: bool) -> bool {
        if self.counts[at] <= self.nans[at] {
            return negated && self.nans[at] > 0;
        }
        let min = self.mins.raw(at..at + 1);
        let max = self.maxes.raw(at..at + 1);
        with_numbers!(listed, numbers => match listed_within(numbers, [min, max], self.value_type) {
                Some(Listed::None) => negated,
                Some(Listed::All) => !negated || self.nans[at] > 0,
                Some(Listed::Some) | None => true,
            },
            Values::Bytes(strings) => negated || has_string_within(strings, [min, max]),
            Values::Absent(_) => true,
        )
    }

    fn numbers_may_match<T: Number>(&self, set: &Set<T>, mins: &[T], maxes: &[T]) -> Vec<bool> {
        // The greatest key is a NaN's, and a set has all NaNs or none.
        let key = key::<T>(self.value_type);
        let has_nans = set.holds(|_| true);
        let may = |at: usize| {
            let meets = || set.meets(|&edge| edge <= key(mins[at]), |&edge| edge <= key(maxes[at]));
            (has_nans && self.nans[at] > 0) || (self.counts[at] > self.nans[at] && meets())
        };
        (0..self.len()).map(may).collect()
    }
}

/// How many of the numbers between two bounds are in a list.
enum Listed {
    None,
    Some,
    All,
}

fn listed_within<T: Number>(
    ascending: &[T],
    bounds: [&[u8]; 2],
    value_type: ValueType,
) -> Option<Listed> {
    let key = key::<T>(value_type);
    let min = key(T::read(&mut Input(bounds[0])).ok()?);
    let max = key(T::read(&mut Input(bounds[1])).ok()?);
    let from_min = &ascending[ascending.partition_point(|&number| key(number) < min)..];
    let count = from_min.partition_point(|&number| key(number) <= max);
    let steps = max.to_i256().checked_sub(min.to_i256())?.to_i128()?;
    Some(match count.checked_sub(1) {
        None => Listed::None,
        Some(last) if last as i128 == steps => Listed::All,
        Some(_) => Listed::Some,
    })
}

/// The maximum may be only the start of a string.
fn has_string_within(ascending: &ByteValues, [min, max]: [&[u8]; 2]) -> bool {
    let mut unknown = 0..ascending.len();
    while !unknown.is_empty() {
        let middle = unknown.start.midpoint(unknown.end);
        let string = ascending.get(middle);
        if string < min {
            unknown.start = middle + 1;
        } else if string[..max.len().min(string.len())] > *max {
            unknown.end = middle;
        } else {
            return true;
        }
    }
    false
}

/// The least and the greatest of the values that aren't NaN, and how many are.
struct Bounds<T> {
    min: T,
    max: T,
    nans: u64,
}

fn number_bounds<T: Number>(
    values: &[T],
    value_type: ValueType,
    known: Option<[T; 2]>,
) -> Bounds<T> {
    if values.is_empty() {
        return Bounds { min: T::ZERO, max: T::ZERO, nans: 0 };
    }
    if !matches!(value_type, ValueType::Float(_)) {
        let [min, max] = known.unwrap_or_else(|| min_max(values, value_type.flip()));
        return Bounds { min, max, nans: 0 };
    }
    let key = key::<T>(value_type);
    let least = key(T::from_f64(f64::NEG_INFINITY));
    let most = key(T::from_f64(f64::INFINITY));
    let (min, max, nans) = kernel::vectorized!(|| {
        values.iter().map(|&value| key(value)).fold((most, least, 0), |(min, max, nans), key| {
            let is_nan = (key < least) | (key > most);
            let (low, high) = if is_nan { (most, least) } else { (key, key) };
            (min.min(low), max.max(high), nans + u32::from(is_nan))
        })
    });
    Bounds { min: key(min), max: key(max), nans: nans.into() }
}

fn code_bounds(codes: &[u32]) -> [u32; 2] {
    let widen = |(min, max): (u32, u32), &code| (min.min(code), max.max(code));
    kernel::vectorized!(|| codes.iter().fold((u32::MAX, 0), widen)).into()
}

/// Of the strings' first [`MAX_PREFIX`] bytes.
fn string_bounds(values: &ByteValues, range: Range<usize>) -> [&[u8]; 2] {
    let prefix = |ends: &[u32]| {
        let value = &values.data[ends[0] as usize..ends[1] as usize];
        &value[..value.len().min(MAX_PREFIX)]
    };
    let mut min = prefix(&values.offsets[range.start..]);
    let mut max = min;
    let mut low = u64::MAX;
    let mut high = 0;
    for ends in values.offsets[range.start..=range.end].windows(2) {
        // The first eight bytes mostly settle it.
        let head = values.head::<1>(ends[0], ends[1])[0].swap_bytes();
        if head <= low || head >= high {
            let value = prefix(ends);
            min = min.min(value);
            max = max.max(value);
            low = low.min(head);
            high = high.max(head);
        }
    }
    [min, max]
}
