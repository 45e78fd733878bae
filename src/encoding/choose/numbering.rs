//! Numbers values in the order in which they first occur, by a hash table.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::fast::RandomState;

use crate::encoding::values::leading_words;
use crate::encoding::{ByteValues, Number, Values, with_numbers};

/// So many values at a time are checked for being all the same, which saves hashing them.
const GROUP: usize = 64;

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
        with_numbers!(values, numbers => number(&numbers[..], most),
            Values::Bytes(strings) => number_strings(strings, most),
            Values::Absent(_) => None,
        )
    }
}

fn number_strings(strings: &ByteValues, most: usize) -> Option<Distinct> {
    match strings.longest() {
        len if len <= 8 && len * strings.len() == strings.data.len() => {
            number(Uniform { strings, len }, most)
        }
        ..8 => number(Short::<1>(strings), most),
        8..16 => number(Short::<2>(strings), most),
        16..32 => number(Short::<4>(strings), most),
        32..48 => number(Short::<6>(strings), most),
        _ => number(Long { strings, hasher: &RandomState::default() }, most),
    }
}

/// Values that each have a key.
trait Keyed: Copy {
    type Key: Copy + Eq + Hash;
    fn len(self) -> usize;
    fn keys(self, range: Range<usize>) -> impl Iterator<Item = Self::Key>;
    /// Whether the values in a range, which isn't empty, are all the same.
    fn is_run(self, range: Range<usize>) -> bool;
    /// Whether two values that have one key are equal.
    #[inline(always)]
    fn are_equal(self, _first: impl FnOnce() -> usize, _at: usize) -> bool {
        true
    }
}

impl<T: Number> Keyed for &[T] {
    type Key = T;

    fn len(self) -> usize {
        <[T]>::len(self)
    }

    #[inline(always)]
    fn keys(self, range: Range<usize>) -> impl Iterator<Item = T> {
        self[range].iter().copied()
    }

    #[inline(always)]
    fn is_run(self, range: Range<usize>) -> bool {
        let first = self[range.start];
        first == self[range.end - 1]
            && self[range].iter().fold(true, |all, &it| all & (it == first))
    }
}

/// Strings that all have one length, and fit in a word: flags, and codes of places or kinds.
#[derive(Clone, Copy)]
struct Uniform<'a> {
    strings: &'a ByteValues,
    len: usize,
}

impl Keyed for Uniform<'_> {
    type Key = u64;

    fn len(self) -> usize {
        self.strings.len()
    }

    #[inline(always)]
    fn keys(self, range: Range<usize>) -> impl Iterator<Item = u64> {
        let data = self.strings.data.as_slice();
        range.map(move |at| leading_words::<1>(data, (at * self.len) as u32, self.len as u32)[0])
    }

    #[inline(always)]
    fn is_run(self, range: Range<usize>) -> bool {
        has_period(self.strings.span(range), self.len)
    }
}

/// Strings that fit in `N` words beside their length, which is much quicker to hash and to compare.
#[derive(Clone, Copy)]
struct Short<'a, const N: usize>(&'a ByteValues);

#[derive(Clone, Copy)]
struct Words<const N: usize>([u64; N]);

impl<const N: usize> Hash for Words<N> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.iter().for_each(|&word| hasher.write_u64(word));
    }
}

impl<const N: usize> PartialEq for Words<N> {
    /// An array's own comparison is a call of `memcmp`.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (0..N).fold(0, |differing, at| differing | self.0[at] ^ other.0[at]) == 0
    }
}

impl<const N: usize> Eq for Words<N> {}

impl<const N: usize> Keyed for Short<'_, N> {
    type Key = Words<N>;

    fn len(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn keys(self, range: Range<usize>) -> impl Iterator<Item = Words<N>> {
        let starts = &self.0.offsets[range.clone()];
        let ends = &self.0.offsets[range.start + 1..=range.end];
        let data = self.0.data.as_slice();
        starts.iter().zip(ends).map(
            #[inline(always)]
            move |(&start, &end)| {
                let mut words = leading_words::<N>(data, start, end - start);
                words[N - 1] |= u64::from(end - start) << 56;
                Words(words)
            },
        )
    }

    #[inline(always)]
    fn is_run(self, range: Range<usize>) -> bool {
        are_all_alike(self.0, range)
    }
}

/// Strings that are known by their hashes.
#[derive(Clone, Copy)]
struct Long<'a> {
    strings: &'a ByteValues,
    hasher: &'a RandomState,
}

impl Keyed for Long<'_> {
    type Key = u64;

    fn len(self) -> usize {
        self.strings.len()
    }

    #[inline(always)]
    fn keys(self, range: Range<usize>) -> impl Iterator<Item = u64> {
        range.map(move |at| self.hasher.hash_one(self.strings.get(at)))
    }

    #[inline(always)]
    fn is_run(self, range: Range<usize>) -> bool {
        are_all_alike(self.strings, range)
    }

    #[inline(always)]
    fn are_equal(self, first: impl FnOnce() -> usize, at: usize) -> bool {
        self.strings.get(first()) == self.strings.get(at)
    }
}

#[inline(always)]
fn are_all_alike(strings: &ByteValues, range: Range<usize>) -> bool {
    let len = strings.get(range.start).len();
    let bytes = strings.span(range.clone());
    let ends = strings.offsets[range.start..=range.end].windows(2);
    bytes.len() == len * range.len()
        && has_period(bytes, len)
        && ends.fold(true, |all, ends| all & (ends[1] - ends[0] == len as u32))
}

#[inline(always)]
fn has_period(bytes: &[u8], period: usize) -> bool {
    bytes[period..] == bytes[..bytes.len() - period]
}

#[inline(never)]
fn number<V: Keyed>(values: V, most: usize) -> Option<Distinct> {
    let mut table = CodeTable::new(values)?;
    let mut codes = vec![0; values.len()];
    for (start, codes) in (0..).step_by(GROUP).zip(codes.chunks_mut(GROUP)) {
        if values.is_run(start..start + codes.len()) {
            codes.fill(table.code_of(start));
        } else {
            let mut missed = table.guess(start, codes);
            while missed != 0 {
                let index = missed.trailing_zeros() as usize;
                codes[index] = table.code_of(start + index);
                missed &= missed - 1;
            }
        }
        if table.entries.len() - 1 > most {
            return None;
        }
    }
    let firsts = table.firsts.split_off(1);
    Some(Distinct { firsts, codes })
}

/// The codes of keys, by their hashes. It is kept so sparse that nearly each is in the first slot tried,
/// since a second try is a branch that the CPU can't foresee.
struct CodeTable<V: Keyed> {
    values: V,
    /// The number of an entry, which is one more than its code.
    slots: Vec<u32>,
    /// The key of each entry, and the first value that has it. Entry 0 is that of the empty slots. It
    /// repeats entry 1, whose key finds that one first, so it never matches.
    entries: Vec<V::Key>,
    firsts: Vec<usize>,
    /// The order of the codes doesn't depend on the hashes, so the seed may be random.
    hasher: RandomState,
}

impl<V: Keyed> CodeTable<V> {
    /// One that knows the first value, if there is any.
    fn new(values: V) -> Option<Self> {
        let first = values.keys(0..values.len()).next()?;
        let mut table = Self {
            values,
            slots: Vec::new(),
            entries: vec![first; 2],
            firsts: vec![0; 2],
            hasher: RandomState::default(),
        };
        // One for a sample never has to grow.
        let most = if values.len() <= 1 << 12 { 1 << 14 } else { 1 << 12 };
        table.resize((4 * values.len()).next_power_of_two().min(most));
        Some(table)
    }

    /// Gives each value from `start` on the code in its first slot. Returns a bit for each that was wrong.
    ///
    /// As a function of its own, it may keep the table in registers while it stores the codes.
    #[inline(never)]
    fn guess(&self, start: usize, codes: &mut [u32]) -> u64 {
        let mut missed = 0;
        let slots = self.slots.as_slice();
        let entries = self.entries.as_slice();
        let hasher = self.hasher.build_hasher();
        let keys = self.values.keys(start..start + codes.len());
        for (index, (key, code)) in keys.zip(codes).enumerate() {
            let entry = slots[slot_of(key, &hasher, slots.len())];
            *code = entry.wrapping_sub(1);
            let first = || self.firsts[entry as usize];
            if entries[entry as usize] != key || !self.values.are_equal(first, start + index) {
                missed |= 1 << index;
            }
        }
        missed
    }

    /// Gives a value the next code, unless it has one.
    fn code_of(&mut self, at: usize) -> u32 {
        let Some(key) = self.values.keys(at..at + 1).next() else {
            unreachable!("each value has a key")
        };
        let mut slot = slot_of(key, &self.hasher.build_hasher(), self.slots.len());
        while self.slots[slot] != 0 {
            let entry = self.slots[slot] as usize;
            if self.entries[entry] == key && self.values.are_equal(|| self.firsts[entry], at) {
                return entry as u32 - 1;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        let entry = self.entries.len() as u32;
        self.slots[slot] = entry;
        self.entries.push(key);
        self.firsts.push(at);
        let slots_a_key = if self.slots.len() < 1 << 16 { 16 } else { 4 };
        if self.slots.len() < (slots_a_key * self.entries.len()).min(4 * self.values.len()) {
            self.resize(4 * self.slots.len());
        }
        entry - 1
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        self.slots = vec![0; len];
        let hasher = self.hasher.build_hasher();
        for (entry, &key) in (0..).zip(&self.entries).skip(1) {
            let mut slot = slot_of(key, &hasher, len);
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (len - 1);
            }
            self.slots[slot] = entry;
        }
    }
}

/// The first to try, among a power of two.
#[inline(always)]
fn slot_of(key: impl Hash, hasher: &(impl Hasher + Clone), slots: usize) -> usize {
    let mut hasher = hasher.clone();
    key.hash(&mut hasher);
    (hasher.finish() >> 32) as usize & (slots - 1)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Places among that many entries: at random, and in runs that cover whole groups.
    fn picks(entries: usize, rng: &mut StdRng) -> Vec<usize> {
        let run = |_| {
            let len = if rng.random_bool(0.01) { 3 * GROUP } else { 1 };
            vec![rng.random_range(0..entries); len]
        };
        (0..3000).flat_map(run).collect()
    }

    fn check<T: Eq + Hash>(values: &[T], number: impl Fn(usize) -> Option<Distinct>) {
        let mut known = HashMap::new();
        let mut firsts = Vec::new();
        let mut codes = Vec::new();
        for (at, value) in values.iter().enumerate() {
            codes.push(*known.entry(value).or_insert_with(|| {
                firsts.push(at);
                firsts.len() as u32 - 1
            }));
        }
        assert!(number(firsts.len() - 1).is_none());
        let numbered = number(firsts.len()).unwrap();
        assert_eq!((numbered.firsts, numbered.codes), (firsts, codes));
    }

    #[test]
    fn numbers_get_the_codes_that_a_map_gives() {
        let rng = &mut StdRng::seed_from_u64(0);
        for entries in [1, 2, 300, 100_000] {
            let numbers = Vec::from_iter(picks(entries, rng).iter().map(|&at| (at as i64) << 40));
            check(&numbers, |most| number(numbers.as_slice(), most));
        }
        assert!(number([0i8; 0].as_slice(), 9).is_none());
    }

    #[test]
    fn strings_get_them_too_even_if_only_zeros_tell_them_apart() {
        let rng = &mut StdRng::seed_from_u64(0);
        for longest in [0, 1, 7, 8, 15, 16, 31, 32, 47, 48] {
            for shortest in [0, longest] {
                let entry = |_| {
                    let len = rng.random_range(shortest..=longest);
                    Vec::from_iter((0..len).map(|_| u8::from(rng.random_bool(0.1))))
                };
                let entries = Vec::from_iter((0..600).map(entry));
                let values = Vec::from_iter(picks(600, rng).iter().map(|&at| &entries[at][..]));
                let strings = ByteValues::from_iter(values.iter().copied());
                check(&values, |most| number_strings(&strings, most));
            }
        }
    }

    #[test]
    fn strings_of_other_lengths_are_no_run() {
        let values = [&b"aa"[..], b"a", b"aaa", b"aa"].repeat(GROUP);
        let strings = ByteValues::from_iter(values.iter().copied());
        check(&values, |most| number_strings(&strings, most));
    }
}
