//! Estimates how many distinct values a task has, and puts them in order.

use std::cmp::Ordering;

use super::numbering::Distinct;
use crate::encoding::{ByteValues, Number, ValueType, Values, key, with_numbers};

impl Distinct {
    /// Chao's estimate of the distinct values among `total`, of which these are a sample.
    pub fn estimate_among(&self, total: usize) -> f64 {
        let counts = self.counts();
        let seen = |times| counts.iter().filter(|&&count| count == times).count() as f64;
        // The more values were seen just once, the more were never seen.
        let unseen = seen(1) * (seen(1) - 1.0) / (2.0 * (seen(2) + 1.0));
        let most_unseen = seen(1) * (total as f64 / self.codes.len() as f64 - 1.0);
        self.firsts.len() as f64 + unseen.min(most_unseen)
    }

    /// About the bits of a code, if there are that many `distinct` values in all.
    pub fn entropy_among(&self, distinct: f64) -> f64 {
        let total = self.codes.len() as f64;
        // A value that was seen once stands for all the rare ones.
        let bits =
            |count: u32| if count > 1 { log2(total / f64::from(count)) } else { log2(distinct) };
        self.counts().into_iter().map(|count| f64::from(count) * bits(count)).sum::<f64>() / total
    }

    fn counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.firsts.len()];
        self.codes.iter().for_each(|&code| counts[code as usize] += 1);
        counts
    }

    /// Numbers the values in ascending order instead, and returns the old number for each new one.
    pub fn sort(&mut self, values: &Values, value_type: ValueType) -> Vec<u32> {
        let order = with_numbers!(values, numbers => self.ascending_numbers(numbers, value_type),
            Values::Bytes(strings) => self.ascending_strings(strings),
            Values::Absent(_) => Vec::new(),
        );
        let mut ranks = vec![0; order.len()];
        (0..).zip(&order).for_each(|(rank, &code)| ranks[code as usize] = rank);
        self.codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        order
    }

    fn ascending_numbers<T: Number>(&self, numbers: &[T], value_type: ValueType) -> Vec<u32> {
        let keyed = self.sorted_by(|at| key(value_type)(numbers[at]));
        keyed.into_iter().map(|(_, code)| code).collect()
    }

    fn ascending_strings(&self, strings: &ByteValues) -> Vec<u32> {
        // The first bytes settle most places, and are quicker to compare as a number.
        let head = |at: usize| strings.head::<1>(strings.offsets[at], strings.offsets[at + 1]);
        let mut keyed = self.sorted_by(|at| head(at)[0].swap_bytes());
        for tied in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_unstable_by_key(|&(_, code)| strings.get(self.firsts[code as usize]));
        }
        keyed.into_iter().map(|(_, code)| code).collect()
    }

    /// Each code after a key of the place where its value first occurs, in the order of the keys.
    fn sorted_by<K: Ord + Copy>(&self, key_at: impl Fn(usize) -> K) -> Vec<(K, u32)> {
        let mut keyed = Vec::from_iter(self.firsts.iter().map(|&at| key_at(at)).zip(0..));
        keyed.sort_unstable_by_key(|&(key, _)| key);
        keyed
    }
}

/// Within 0.09 of the logarithm, and unlike the standard one the same on every machine.
pub fn log2(value: f64) -> f64 {
    value.to_bits() as f64 / (1u64 << 52) as f64 - 1023.0
}

/// Counts the distinct strings of a whole task, by a hash of their lengths and a few of their bytes.
pub fn estimate_strings(strings: &ByteValues) -> f64 {
    let slots = (8 * strings.len()).next_power_of_two().max(64);
    let mut seen = vec![0u64; slots / 64];
    let shift = 64 - slots.ilog2();
    for ends in strings.offsets.windows(2) {
        let slot = (partial_hash(strings, ends[0], ends[1]) >> shift) as usize;
        seen[slot / 64] |= 1 << (slot % 64);
    }
    let found = f64::from(seen.iter().map(|word| word.count_ones()).sum::<u32>());
    // Some fell on a slot that was taken.
    found * (1.0 + found / slots as f64 / 2.0)
}

/// Of a string's length, and of 16 bytes each at its start, its middle and its end.
#[inline(always)]
fn partial_hash(strings: &ByteValues, start: u32, end: u32) -> u64 {
    let fold = |[low, high]: [u64; 2], seed: u64| {
        let product = u128::from(low ^ seed) * u128::from(high ^ 0x9E37_79B9_7F4A_7C15);
        product as u64 ^ (product >> 64) as u64
    };
    let head = fold(strings.head(start, end), 0xA076_1D64_78BD_642F ^ u64::from(end - start));
    let Some(spare) = (end - start).checked_sub(17) else { return head };
    let whole = |at: u32| strings.head(at, at + 16);
    head ^ fold(whole(start + spare / 2), 0xE703_7ED1_A0B4_28DB)
        ^ fold(whole(end - 16), 0x8EBC_6AF0_9C88_C6E3)
}

/// Orders `left[a]` and `right[b]` by their [keys](key), or by their bytes.
pub fn compare(
    value_type: ValueType,
    left: &Values,
    a: usize,
    right: &Values,
    b: usize,
) -> Ordering {
    with_numbers!((left, right), (left, right) => key(value_type)(left[a]).cmp(&key(value_type)(right[b])),
        (left, right) => left.raw(a..a + 1).cmp(right.raw(b..b + 1)),
    )
}
