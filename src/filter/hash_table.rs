//! Finds values in a long list by their hashes.

use std::hash::BuildHasher;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use foldhash::quality::RandomState;

use crate::encoding::{Values, with_numbers};
use crate::kernel;

/// The places of distinct values in a list, which it doesn't hold itself.
#[derive(Debug)]
pub struct HashTable {
    hasher: RandomState,
    /// A bit for each hash, of which few are set. It fits the CPU's cache, and rules out most values.
    sieve: BooleanBuffer,
    /// One more than a place, or zero. A value is in the first free slot from that of its hash.
    slots: Vec<u32>,
}

impl HashTable {
    pub fn new(list: &Values) -> Self {
        let hasher = RandomState::default();
        let mut slots = vec![0; (2 * list.len() + 1).next_power_of_two()];
        let mut sieve = BooleanBufferBuilder::new(0);
        sieve.append_n(16 * slots.len(), false);
        for (hash, number) in hashes(list, &hasher).into_iter().zip(1..) {
            sieve.set_bit(hash & (sieve.len() - 1), true);
            if let Some(free) = slots_from(hash, slots.len()).find(|&slot| slots[slot] == 0) {
                slots[free] = number;
            }
        }
        Self { hasher, sieve: sieve.build(), slots }
    }

    /// Whether each value is in the list that this was made of.
    pub fn find(&self, list: &Values, values: &Values) -> BooleanBuffer {
        let hashes = hashes(values, &self.hasher);
        let passes = |at: usize| self.sieve.value(hashes[at] & (self.sieve.len() - 1));
        let candidates = BooleanBuffer::collect_bool(hashes.len(), passes);
        let listed = |at: usize| self.places(hashes[at]).map(|place| list.raw(place..place + 1));
        // In a pass of their own, the misses of the CPU's cache overlap.
        for first in candidates.set_indices().filter_map(|at| listed(at).next()) {
            kernel::prefetch(&first[..first.len().min(64)]);
        }
        let mut found = BooleanBufferBuilder::new(hashes.len());
        found.append_n(hashes.len(), false);
        for at in candidates.set_indices() {
            let value = values.raw(at..at + 1);
            found.set_bit(at, listed(at).any(|other| other == value));
        }
        found.build()
    }

    /// The places of the values that may have this hash.
    #[inline]
    fn places(&self, hash: usize) -> impl Iterator<Item = usize> {
        let numbers = slots_from(hash, self.slots.len()).map(|slot| self.slots[slot] as usize);
        numbers.map_while(|number| number.checked_sub(1))
    }
}

fn hashes(values: &Values, hasher: &RandomState) -> Vec<usize> {
    with_numbers!(values, numbers => numbers.iter().map(|number| hasher.hash_one(number) as usize).collect(),
        Values::Bytes(strings) => strings.iter().map(|string| hasher.hash_one(string) as usize).collect(),
        Values::Absent(count) => vec![0; *count],
    )
}

/// Every slot of that many, which are a power of two.
fn slots_from(hash: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| hash.wrapping_add(step) & (count - 1))
}
