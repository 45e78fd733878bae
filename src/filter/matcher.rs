//! Tests stored values against a set, without decoding them where that can be avoided.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::condition::Check;
use super::points::MAX_SEARCHED_EDGES;
use super::set::head;
use super::{Set, ValueSet};
use crate::column::push_range;
use crate::encoding::{ByteValues, Number, Scratch, Stream, ValueType, Values, key, with_numbers};
use crate::{Result, kernel};

/// Tests the chunks of one leaf.
pub struct Matcher<'a> {
    check: &'a Check,
    value_type: ValueType,
    /// The values that were last decoded.
    decoded: Values,
    /// The address of the last dictionary, and the codes of its entries that match.
    dictionary_address: usize,
    matching_codes: Set<i32>,
    matching_entries: BooleanBuffer,
}

impl<'a> Matcher<'a> {
    /// `None` if the check doesn't look at values.
    pub fn new(check: &'a Check, value_type: ValueType) -> Option<Self> {
        matches!(check, Check::Values(_) | Check::Listed { .. } | Check::Pattern { .. }).then(
            || Self {
                check,
                value_type,
                decoded: Values::new(value_type),
                dictionary_address: 0,
                matching_codes: Set::default(),
                matching_entries: BooleanBuffer::new_unset(0),
            },
        )
    }

    /// Appends a bit for each value in `ranges`. The stream's model must outlive this matcher.
    pub fn test(
        &mut self,
        stream: &Stream,
        ranges: &[Range<usize>],
        scratch: &mut Scratch,
        out: &mut BooleanBufferBuilder,
    ) -> Result<()> {
        if let Some(entries) = stream.dictionary() {
            let address = std::ptr::from_ref(entries).addr();
            if self.dictionary_address != address {
                let mut matches = BooleanBufferBuilder::new(entries.len());
                self.test_values(entries, &mut matches);
                let matches = matches.build();
                let edges =
                    matches.set_slices().flat_map(|(start, end)| [start as i32, end as i32]);
                self.matching_codes = Set { starts_inside: false, edges: edges.collect() };
                self.matching_entries = matches;
                self.dictionary_address = address;
            }
            if self.matching_codes.edges.is_empty() {
                out.append_n(ranges.iter().map(Range::len).sum(), false);
                return Ok(());
            }
            let codes = stream.codes(ranges, scratch)?;
            if self.matching_codes.edges.len() <= MAX_SEARCHED_EDGES {
                test_keys(codes, |code| code as i32, &self.matching_codes, out);
            } else {
                codes
                    .iter()
                    .for_each(|&code| out.append(self.matching_entries.value(code as usize)));
            }
            return Ok(());
        }
        self.decoded.clear();
        if let (Some(hull), [range]) = (hull_of(self.check), ranges)
            && let Some(candidates) = candidates(hull, stream, range.clone(), scratch)?
        {
            let start = out.len();
            let mut matches = BooleanBufferBuilder::new(0);
            stream.decode(&candidates, scratch, &mut self.decoded)?;
            self.test_values(&self.decoded, &mut matches);
            out.append_n(range.len(), false);
            for (at, index) in candidates.into_iter().flatten().enumerate() {
                out.set_bit(start + index - range.start, matches.get_bit(at));
            }
            return Ok(());
        }
        stream.decode(ranges, scratch, &mut self.decoded)?;
        self.test_values(&self.decoded, out);
        Ok(())
    }

    pub fn test_values(&self, values: &Values, out: &mut BooleanBufferBuilder) {
        match (self.check, values) {
            (Check::Listed { points, negated }, _) => {
                let is_listed = points.find(values);
                out.append_buffer(&if *negated { !&is_listed } else { is_listed });
            }
            (Check::Values(ValueSet::Strings(set)), Values::Bytes(strings)) => {
                test_strings(strings, set, out)
            }
            (Check::Values(ValueSet::Keys(set)), _) => with_numbers!(values,
                numbers => test_keys(numbers, key(self.value_type), &set.narrowed(), out),
                _ => out.append_n(values.len(), false),
            ),
            (Check::Pattern { pattern, negated }, Values::Bytes(strings)) => {
                strings.iter().for_each(|value| out.append(pattern.matches(value) != *negated));
            }
            _ => out.append_n(values.len(), false),
        }
    }
}

fn test_keys<V: Copy, T: Number>(
    values: &[V],
    key: impl Fn(V) -> T,
    set: &Set<T>,
    out: &mut BooleanBufferBuilder,
) {
    let flip = if set.starts_inside { u64::MAX } else { 0 };
    for group in values.chunks(64) {
        let bits = match set.edges.as_slice() {
            &[low, high] => {
                kernel::test_bits(group, |value| (low <= key(value)) & (key(value) < high)) ^ flip
            }
            // A few passes that vectorize beat a search that doesn't.
            edges if edges.len() <= 16 => edges.iter().fold(flip, |bits, &edge| {
                bits ^ kernel::test_bits(group, |value| edge <= key(value))
            }),
            _ => kernel::test_bits(group, |value| set.holds(|&edge| edge <= key(value))),
        };
        out.append_word(bits, group.len());
    }
}

/// Bounds on the [`head`] of every string that passes, if the check has any.
fn hull_of(check: &Check) -> Option<[u64; 2]> {
    match check {
        Check::Values(ValueSet::Strings(set)) => Some(hull(set)),
        Check::Listed { points, negated: false } if let Values::Bytes(strings) = &points.values => {
            let last = strings.len().checked_sub(1)?;
            Some([0, last].map(|at| head(strings.get(at))))
        }
        _ => None,
    }
}

/// Bounds on the [`head`] of every string in the set.
fn hull(set: &Set<Vec<u8>>) -> [u64; 2] {
    let ends_inside = set.holds(|_| true);
    let low = set.edges.first().filter(|_| !set.starts_inside).map_or(0, |edge| head(edge));
    let high = set.edges.last().filter(|_| !ends_inside).map_or(u64::MAX, |edge| head(edge));
    [low, high]
}

fn test_strings(values: &ByteValues, set: &Set<Vec<u8>>, out: &mut BooleanBufferBuilder) {
    let [low, high] = hull(set);
    for (index, ends) in values.offsets.windows(2).enumerate() {
        let head = values.head::<1>(ends[0], ends[1])[0].swap_bytes();
        let is_near = head.wrapping_sub(low) <= high - low;
        out.append(is_near && set.holds(|edge| edge.as_slice() <= values.get(index)));
    }
}

/// The values in `range` whose heads may be in a hull, going by their first symbols, if that tells much.
fn candidates(
    [low, high]: [u64; 2],
    stream: &Stream,
    range: Range<usize>,
    scratch: &mut Scratch,
) -> Result<Option<Vec<Range<usize>>>> {
    let mut candidates = Vec::new();
    if (high - low) >> 58 > 0 {
        return Ok(None);
    }
    let known = stream.visit_heads(range, scratch, |index, [least, most]| {
        if (least <= high) & (low <= most) {
            push_range(&mut candidates, index..index + 1);
        }
    })?;
    Ok(known.then_some(candidates))
}
