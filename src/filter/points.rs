//! The values of a long list, in the forms that statistics, scans and key indexes ask for.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, i256};
use once_cell::race::OnceBox;

use super::hash_table::HashTable;
use super::set::{Set, head, keys_in};
use crate::encoding::{ByteValues, Number, ValueType, Values, key, with_numbers};
use crate::index::sorted_hashes;
use crate::{Result, check_interrupt};

/// With more edges than this, hashing a value beats searching for it.
pub const MAX_SEARCHED_EDGES: usize = 32;

/// Values of one leaf's type.
#[derive(Debug)]
pub struct Points {
    /// Distinct and ascending.
    pub values: Values,
    table: OnceBox<HashTable>,
    index_hashes: OnceBox<Vec<u32>>,
}

impl Points {
    pub fn of_ascending(values: Values) -> Self {
        Self { values, table: OnceBox::new(), index_hashes: OnceBox::new() }
    }

    /// Of strings in any order, which take less than 4 GiB.
    pub fn of_strings(strings: &[&[u8]]) -> Result<Self> {
        // Sorting by the eight bytes after what they all start with leaves few strings to compare.
        let shared = shared_prefix(strings).len();
        let mut sorted = Vec::from_iter(strings.iter().map(|&it| (head(&it[shared..]), it)));
        sorted.sort_unstable_by_key(|&(head, _)| head);
        for tied in sorted.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
            tied.sort_unstable();
        }
        check_interrupt()?;
        sorted.dedup();
        let strings = ByteValues::from_iter(sorted.into_iter().map(|(_, string)| string));
        Ok(Self::of_ascending(Values::Bytes(strings)))
    }

    /// Of the numbers whose [`key`]s lie in short ranges, in any order.
    pub fn of_keys(
        ranges: impl Iterator<Item = Result<Range<i256>>>,
        value_type: ValueType,
    ) -> Result<Self> {
        let mut values = Values::new(value_type);
        with_numbers!(&mut values, numbers => *numbers = ascending_numbers(ranges, value_type)?, _ => {});
        Ok(Self::of_ascending(values))
    }

    /// The keys of its numbers, unless that takes more edges than these.
    pub fn as_ranges(&self, value_type: ValueType, max_edges: usize) -> Option<Set<i256>> {
        with_numbers!(&self.values, numbers => key_ranges(numbers, value_type, max_edges), _ => None)
    }

    /// Whether each value is one of them.
    pub fn find(&self, values: &Values) -> BooleanBuffer {
        let table = self.table.get_or_init(|| Box::new(HashTable::new(&self.values)));
        table.find(&self.values, values)
    }

    /// Their full hashes in a key index, in order.
    pub fn index_hashes(&self) -> &[u32] {
        self.index_hashes.get_or_init(|| Box::new(sorted_hashes(&self.values)))
    }
}

fn shared_prefix<'a>(strings: &[&'a [u8]]) -> &'a [u8] {
    let shorten = |prefix: &'a [u8], string: &'a [u8]| {
        let len = prefix.iter().zip(string).take_while(|(a, b)| a == b).count();
        &prefix[..len]
    };
    strings.iter().copied().reduce(shorten).unwrap_or_default()
}

fn ascending_numbers<T: Number>(
    ranges: impl Iterator<Item = Result<Range<i256>>>,
    value_type: ValueType,
) -> Result<Vec<T>> {
    let mut keys = Vec::new();
    for range in ranges {
        keys.extend(keys_in::<T>(range?));
    }
    keys.sort_unstable();
    keys.dedup();
    Ok(keys.into_iter().map(key(value_type)).collect())
}

fn key_ranges<T: Number>(
    numbers: &[T],
    value_type: ValueType,
    max_edges: usize,
) -> Option<Set<i256>> {
    let mut edges = Vec::new();
    for &number in numbers {
        let start = key(value_type)(number).to_i256();
        if edges.pop_if(|end| *end == start).is_none() {
            edges.push(start);
        }
        edges.push(start.checked_add(i256::ONE)?);
        if edges.len() > max_edges {
            return None;
        }
    }
    Some(Set { starts_inside: false, edges })
}
