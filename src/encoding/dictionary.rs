//! Codes into a sorted list of distinct values, which later tasks share while it holds theirs.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{ByteValues, MAX_STREAM_LEN, Number, ValueType, Values, with_numbers};
use crate::error::ensure;
use crate::kernel::{self, Pieces};
use crate::{Error, Result};

/// A lookup reads a whole dictionary, so more distinct values than this go to other encodings.
pub const MAX_BYTES: usize = 1 << 20;

/// The distinct values of a task in ascending order, and each value's place among them.
pub struct Coded {
    pub entries: Values,
    pub codes: Vec<u32>,
}

impl Coded {
    /// Gives up at more than `most` entries.
    pub fn new(values: &Values, value_type: ValueType, most: usize) -> Option<Self> {
        let (firsts, mut codes) = number_distinct(values, most.min(MAX_STREAM_LEN))?;
        let mut order: Vec<usize> = (0..firsts.len()).collect();
        order.sort_unstable_by(|&a, &b| {
            compare(value_type, (values, firsts[a]), (values, firsts[b]))
        });
        let mut ranks = vec![0; order.len()];
        (0..).zip(&order).for_each(|(rank, &code)| ranks[code] = rank);
        recode(&mut codes, &ranks);
        let mut entries = Values::new(value_type);
        entries.gather(values, order.iter().map(|&code| firsts[code]..firsts[code] + 1));
        (entries.size() <= MAX_BYTES).then_some(Self { entries, codes })
    }
}

pub fn recode(codes: &mut [u32], new_codes: &[u32]) {
    if !new_codes.iter().copied().eq(0..new_codes.len() as u32) {
        codes.iter_mut().for_each(|code| *code = new_codes[*code as usize]);
    }
}

/// Orders two values of one type; floats by value, with NaNs at the ends.
fn compare(
    value_type: ValueType,
    (left, a): (&Values, usize),
    (right, b): (&Values, usize),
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

/// The union of two sorted lists, and the place in it of each entry of the second.
pub fn merge(old: &Values, new: &Values, value_type: ValueType) -> (Values, Vec<u32>) {
    let (mut union, mut places, mut next) = (Values::new(value_type), Vec::new(), 0);
    for index in 0..new.len() {
        let order = |at| (at < old.len()).then(|| compare(value_type, (old, at), (new, index)));
        let start = next;
        while order(next) == Some(Ordering::Less) {
            next += 1;
        }
        union.gather(old, std::iter::once(start..next));
        next += usize::from(order(next) == Some(Ordering::Equal));
        places.push(union.len() as u32);
        union.push_raw(new.raw(index..index + 1));
    }
    union.gather(old, std::iter::once(next..old.len()));
    (union, places)
}

/// Where each distinct value first occurs, and each value's number in that order.
pub fn number_distinct(values: &Values, most: usize) -> Option<(Vec<usize>, Vec<u32>)> {
    with_numbers!(values, numbers => number_by(numbers.iter().copied(), most, |_, _| true),
        Values::Bytes(bytes) => number_strings(bytes, most),
        Values::Absent(_) => None,
    )
}

fn number_strings(values: &ByteValues, most: usize) -> Option<(Vec<usize>, Vec<u32>)> {
    let spans = values.offsets.iter().zip(&values.offsets[1..]).map(|(&start, &end)| (start, end));
    let longest = spans.clone().fold(0, |longest, (start, end)| (end - start).max(longest));
    // A short string fits in a number, which is much quicker to hash and compare.
    let len = |start: u32, end: u32| u64::from(end - start);
    match longest {
        ..=7 => number_by(
            spans.map(|(a, b)| values.head::<1>(a, b)[0] | len(a, b) << 56),
            most,
            |_, _| true,
        ),
        8..=23 => {
            let key =
                |([first, second, third], len): ([u64; 3], u64)| (first, second, third | len << 56);
            number_by(spans.map(|(a, b)| key((values.head(a, b), len(a, b)))), most, |_, _| true)
        }
        _ => {
            let hasher = RandomState::default();
            let hashes = values.iter().map(|value| hasher.hash_one(value));
            number_by(hashes, most, |a, b| values.get(a) == values.get(b))
        }
    }
}

/// Numbers keys by first occurrence. `same` settles whether two places with one key are equal.
#[inline(never)]
fn number_by<K: Copy + Eq + std::hash::Hash>(
    keys: impl ExactSizeIterator<Item = K> + Clone,
    most: usize,
    same: impl Fn(usize, usize) -> bool,
) -> Option<(Vec<usize>, Vec<u32>)> {
    // The order of the codes doesn't depend on the hashes, so the seed may be random.
    let hasher = RandomState::default();
    let first = (keys.clone().next()?, 0, 0);
    let mut table: HashTable<(K, u32, u32)> = HashTable::with_capacity(keys.len().min(1024));
    table.insert_unique(hasher.hash_one(first.0), first, |entry| hasher.hash_one(entry.0));
    // One entry for each hash, in front of the table, answers most lookups with a single load.
    let mut recent = vec![first; (keys.len() / 16).next_power_of_two().min(1 << 14)];
    let (mut firsts, mut codes, slot_mask) = (vec![0], vec![0; keys.len()], recent.len() - 1);
    for ((at, key), code) in keys.enumerate().zip(&mut codes) {
        let hash = hasher.hash_one(key);
        let is_it = |&(known, _, first): &(K, u32, u32)| known == key && same(first as usize, at);
        let slot = &mut recent[(hash >> 32) as usize & slot_mask];
        if !is_it(slot) {
            std::hint::cold_path();
            let entry = table.entry(hash, is_it, |entry| hasher.hash_one(entry.0));
            *slot = *entry.or_insert((key, firsts.len() as u32, at as u32)).get();
            firsts.extend((slot.1 as usize == firsts.len()).then_some(at));
            // If new values keep coming at this rate, there will be too many.
            let is_hopeless = firsts.len() == MAX_STREAM_LEN / 4 && 10 * firsts.len() > 7 * at;
            if firsts.len() > most || is_hopeless {
                return None;
            }
        }
        *code = slot.1;
    }
    Some((firsts, codes))
}

/// A dictionary as the reader holds it.
pub struct Entries {
    pub values: Values,
    /// The same again, if they are short strings.
    pieces: Option<Pieces>,
}

impl Entries {
    pub fn new(values: Values) -> Self {
        let pieces = match &values {
            Values::Bytes(bytes) => Pieces::new(&bytes.data, bytes.iter().map(|v| (v.len(), 1))),
            _ => None,
        };
        Self { values, pieces }
    }

    pub fn memory_size(&self) -> usize {
        self.values.size() + self.pieces.as_ref().map_or(0, Pieces::memory_size)
    }

    /// Appends the entry of each code. Long strings may take up to `limit` bytes.
    pub fn look_up(&self, codes: &mut [u32], limit: usize, out: &mut Values) -> Result<()> {
        let unknown = || Error::corrupt("a code outside its dictionary");
        with_numbers!((&self.values, out), (entries, out) => {
                kernel::look_up(entries, codes, out).then_some(()).ok_or_else(unknown)
            },
            (Values::Bytes(entries), Values::Bytes(out)) => {
                if self.pieces.as_ref().is_some_and(|pieces| pieces.longest() == 1) && entries.data.len() == entries.len() {
                    // Flags of one letter are common, and need no copying piece by piece.
                    let mut end = out.data.len() as u32;
                    kernel::look_up(&entries.data, codes, &mut out.data).then_some(()).ok_or_else(unknown)?;
                    kernel::append_map(&mut out.offsets, codes, move |_| {
                        end = end.wrapping_add(1);
                        end
                    });
                    return Ok(());
                }
                if let Some(pieces) = &self.pieces {
                    pieces.expand(codes, &mut out.data).then_some(()).ok_or_else(unknown)?;
                    kernel::append_map(&mut out.offsets, codes, |end| end);
                    return Ok(());
                }
                let end = out.data.len() + limit;
                for code in codes.iter().map(|&code| code as usize) {
                    out.push((code < entries.len()).then(|| entries.get(code)).ok_or_else(unknown)?);
                    ensure!(out.data.len() <= end, "strings longer than their chunk says");
                }
                Ok(())
            }
            _ => Err(Error::corrupt("a dictionary of another type")),
        )
    }
}
