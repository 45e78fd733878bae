//! A long list of values, to find values in by their hashes.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::condition::Check;
use crate::encoding::{Number, ValueType, Values, with_numbers};
use crate::format::checksum;

/// With more edges than this, hashing a value beats searching for it.
pub const MAX_SEARCHED_EDGES: usize = 32;

/// The [points](super::ValueSet::points) of a set that has many.
pub struct HashedPoints {
    points: Values,
    /// A bit for each hash, of which few are set. It fits the CPU's cache, and rules out most values.
    sieve: BooleanBuffer,
    /// One more than the number of a point, or zero. A point is in the first free slot from that of its hash.
    slots: Vec<u32>,
}

fn hashes(values: &Values) -> Vec<usize> {
    with_numbers!(values, numbers => numbers.iter().map(|number| checksum(number.as_bytes()) as usize).collect(),
        Values::Bytes(strings) => strings.iter().map(|string| checksum(string) as usize).collect(),
        Values::Absent(count) => vec![0; *count],
    )
}

impl HashedPoints {
    pub fn of(check: &Check, value_type: ValueType) -> Option<Self> {
        let Check::Values(set) = check else { return None };
        let points = (set.edge_count() > MAX_SEARCHED_EDGES).then(|| set.points(value_type))??;
        let mut slots = vec![0; (2 * points.len() + 1).next_power_of_two()];
        let mut sieve = BooleanBufferBuilder::new(0);
        sieve.append_n(16 * slots.len(), false);
        for (hash, number) in hashes(&points).into_iter().zip(1..) {
            sieve.set_bit(hash & (sieve.len() - 1), true);
            let free = slots_from(hash, slots.len()).find(|&slot| slots[slot] == 0)?;
            slots[free] = number;
        }
        Some(Self { points, sieve: sieve.build(), slots })
    }

    /// Whether each value is one of them.
    pub fn find(&self, values: &Values) -> BooleanBuffer {
        let hashes = hashes(values);
        let passes = |at: usize| self.sieve.value(hashes[at] & (self.sieve.len() - 1));
        let mut found = BooleanBufferBuilder::new(hashes.len());
        found.append_n(hashes.len(), false);
        for at in BooleanBuffer::collect_bool(hashes.len(), passes).set_indices() {
            let numbers =
                slots_from(hashes[at], self.slots.len()).map(|slot| self.slots[slot] as usize);
            let is_it =
                |number: usize| self.points.raw(number - 1..number) == values.raw(at..at + 1);
            found.set_bit(at, numbers.take_while(|&number| number > 0).any(is_it));
        }
        found.build()
    }
}

/// Every slot of that many, which are a power of two.
fn slots_from(hash: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| hash.wrapping_add(step) & (count - 1))
}
