//! Finds the distinct values of a task, and puts them in order.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

use crate::encoding::{ByteValues, Number, ValueType, Values, with_numbers};

/// Values as numbers, in the order in which they first occur.
pub struct Distinct {
    /// Where each distinct value first occurs.
    pub firsts: Vec<usize>,
    /// The number of each value.
    pub codes: Vec<u32>,
}

impl Distinct {
    /// Gives up at more than `most` of them.
    pub fn find(values: &Values, most: usize) -> Option<Self> {
        with_numbers!(values, numbers => number_by(numbers.iter().copied(), most, |_, _| true),
            Values::Bytes(strings) => number_strings(strings, most),
            Values::Absent(_) => None,
        )
    }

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
        let first = |code: u32| self.firsts[code as usize];
        let mut order = Vec::from_iter(0..self.firsts.len() as u32);
        if let Values::Bytes(strings) = values {
            // Most comparisons end with the first bytes, which are quicker to compare as a number.
            order.sort_by_cached_key(|&code| {
                let at = first(code);
                let [head] = strings.head(strings.offsets[at], strings.offsets[at + 1]);
                (head.swap_bytes(), strings.get(at))
            });
        } else {
            order
                .sort_unstable_by(|&a, &b| compare(value_type, values, first(a), values, first(b)));
        }
        let mut ranks = vec![0; order.len()];
        (0..).zip(&order).for_each(|(rank, &code)| ranks[code as usize] = rank);
        self.codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        order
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
    for ends in strings.offsets.windows(2) {
        let start = ends[0];
        let end = ends[1];
        let mut hash = u64::from(end - start);
        for at in [start, start.midpoint(end).saturating_sub(8), end.saturating_sub(16)] {
            let [low, high] = strings.head(at.max(start), end);
            hash = (hash.rotate_left(29) ^ low).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            hash = (hash.rotate_left(29) ^ high).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        }
        let slot = (hash >> (64 - slots.ilog2())) as usize;
        seen[slot / 64] |= 1 << (slot % 64);
    }
    let found = f64::from(seen.iter().map(|word| word.count_ones()).sum::<u32>());
    // Some fell on a slot that was taken.
    found * (1.0 + found / slots as f64 / 2.0)
}

/// Orders `left[a]` and `right[b]`; floats by value, with NaNs at the ends.
pub fn compare(
    value_type: ValueType,
    left: &Values,
    a: usize,
    right: &Values,
    b: usize,
) -> Ordering {
    fn numbers<T: Number>(value_type: ValueType, a: T, b: T) -> Ordering {
        match value_type {
            ValueType::Float(_) if a < T::ZERO && b < T::ZERO => b.cmp(&a),
            _ => (a ^ value_type.flip()).cmp(&(b ^ value_type.flip())),
        }
    }
    with_numbers!((left, right), (left, right) => numbers(value_type, left[a], right[b]),
        (left, right) => left.raw(a..a + 1).cmp(right.raw(b..b + 1)),
    )
}

fn number_strings(strings: &ByteValues, most: usize) -> Option<Distinct> {
    let spans = strings.offsets.iter().zip(&strings.offsets[1..]);
    // A short string fits in a number beside its length, which is much quicker to hash and compare.
    let length_byte = |start: u32, end: u32| u64::from(end - start) << 56;
    match strings.longest() {
        ..=7 => {
            let key = |(&start, &end)| strings.head::<1>(start, end)[0] | length_byte(start, end);
            number_by(spans.map(key), most, |_, _| true)
        }
        8..=23 => {
            let key = |(&start, &end)| {
                let [first, second, third] = strings.head(start, end);
                (first, second, third | length_byte(start, end))
            };
            number_by(spans.map(key), most, |_, _| true)
        }
        _ => {
            let hasher = RandomState::default();
            let hashes = strings.iter().map(|string| hasher.hash_one(string));
            number_by(hashes, most, |a, b| strings.get(a) == strings.get(b))
        }
    }
}

/// The codes of keys, by their hashes. It is kept so sparse that nearly each is in the first slot tried,
/// since a second try is a branch that the CPU can't foresee.
struct CodeTable<K> {
    /// One more than a code, or zero.
    slots: Vec<u32>,
    /// By code.
    keys: Vec<K>,
    /// The order of the codes doesn't depend on the hashes, so the seed may be random.
    hasher: RandomState,
}

impl<K: Copy + Eq + Hash> CodeTable<K> {
    /// Gives the next code to a key that it doesn't have.
    #[cold]
    fn insert(&mut self, key: K) {
        self.keys.push(key);
        let slots_a_key = if self.slots.len() < 1 << 16 { 16 } else { 4 };
        let mut first_unplaced = self.keys.len() - 1;
        if slots_a_key * self.keys.len() > self.slots.len() {
            self.slots = vec![0; 4 * self.slots.len()];
            first_unplaced = 0;
        }
        for code in first_unplaced..self.keys.len() {
            let mut slot = self.first_slot(self.keys[code]);
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (self.slots.len() - 1);
            }
            self.slots[slot] = code as u32 + 1;
        }
    }

    #[inline(always)]
    fn first_slot(&self, key: K) -> usize {
        (self.hasher.hash_one(key) >> 32) as usize & (self.slots.len() - 1)
    }

    /// The first code of this key that `is_it` accepts.
    #[inline(always)]
    fn find(&self, key: K, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        let mut slot = self.first_slot(key);
        loop {
            let code = (self.slots[slot] as usize).wrapping_sub(1);
            if *self.keys.get(code)? == key && is_it(code) {
                return Some(code);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }
}

/// Numbers keys by first occurrence. `same` settles whether two places with one key are equal.
#[inline(never)]
fn number_by<K: Copy + Eq + Hash>(
    keys: impl ExactSizeIterator<Item = K>,
    most: usize,
    same: impl Fn(usize, usize) -> bool,
) -> Option<Distinct> {
    let slots = vec![0; (4 * keys.len()).next_power_of_two().min(1 << 12)];
    let mut table = CodeTable { slots, keys: Vec::new(), hasher: RandomState::default() };
    let mut firsts = Vec::new();
    let mut codes = vec![0; keys.len()];
    for ((at, key), code) in keys.enumerate().zip(&mut codes) {
        if let Some(known) =
            table.find(key, |code| firsts.get(code).is_none_or(|&first| same(first, at)))
        {
            *code = known as u32;
            continue;
        }
        *code = firsts.len() as u32;
        firsts.push(at);
        table.insert(key);
        if firsts.len() > most {
            return None;
        }
    }
    (!firsts.is_empty()).then_some(Distinct { firsts, codes })
}
