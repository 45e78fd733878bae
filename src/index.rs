//! The entries of a key index: a hash and a row for each value, in the order of the hashes.
//!
//! A hash has about eight bits more than it takes to count the entries, so a lookup gets a false candidate
//! once in some hundred times. The reader tests each candidate against the column.

use std::ops::Range;

use crate::Result;
use crate::column::Leaf;
use crate::encoding::Values;
use crate::error::ensure;
use crate::format::proto::IndexSegment;
use crate::format::{Block, checksum};
use crate::key_filter::KeyFilter;
use crate::wire::{Flat, Input, bit_width, put_varint};

/// About 8 KiB, which is what a lookup reads.
const BUCKET_ENTRIES: usize = 2048;
const MAX_BUCKET_ENTRIES: usize = 1 << 16;
const SPARE_HASH_BITS: u32 = 8;

/// The longest hash of a value, given as it is stored plain.
fn full_hash(value: &[u8]) -> u32 {
    (checksum(value) >> 32) as u32
}

/// The full hashes of some values, in order.
pub fn sorted_hashes(values: &Values) -> Vec<u32> {
    let mut hashes = Vec::from_iter((0..values.len()).map(|at| full_hash(values.raw(at..at + 1))));
    hashes.sort_unstable();
    hashes
}

/// A full hash above a row of the segment, so that entries sort as numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(u64);

impl Entry {
    fn new(hash: u32, row: u32) -> Self {
        Self(u64::from(hash) << 32 | u64::from(row))
    }

    pub fn hash(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn row(self) -> u32 {
        self.0 as u32
    }
}

/// Calls `visit` with the row and the full hash of each value of a flat leaf.
pub fn hash_values(leaf: &Leaf, mut visit: impl FnMut(usize, u32)) {
    let hash = |at: usize| full_hash(leaf.values.raw(at..at + 1));
    match leaf.presence(0..leaf.levels.len()) {
        Some(present) => {
            present.set_indices().enumerate().for_each(|(at, row)| visit(row, hash(at)))
        }
        None => (0..leaf.rows()).for_each(|row| visit(row, hash(row))),
    }
}

/// A segment whose parts have no place in the file yet, and their bytes.
pub struct EncodedSegment {
    pub segment: IndexSegment,
    pub buckets: Vec<u8>,
    pub filter: Vec<u8>,
}

/// The entries of a run of rows, in any order.
#[derive(Default)]
pub struct Entries(Vec<Entry>);

impl Entries {
    pub fn push(&mut self, full_hash: u32, row: u32) {
        self.0.push(Entry::new(full_hash, row));
    }

    /// With hashes of that many bits, in the order in which they are stored.
    pub fn sorted(mut self, hash_bits: u32) -> Vec<Entry> {
        for entry in &mut self.0 {
            *entry = Entry::new(entry.hash() >> (32 - hash_bits), entry.row());
        }
        self.0.sort_unstable();
        self.0
    }

    pub fn encode(self, rows: Range<u64>) -> EncodedSegment {
        let hash_bits = (bit_width(self.0.len() as u64) + SPARE_HASH_BITS).min(32);
        let mut table = Vec::new();
        let mut out = Vec::new();
        let sorted = self.sorted(hash_bits);
        for bucket in sorted.chunks(BUCKET_ENTRIES) {
            let start = out.len();
            let gaps = bucket.windows(2).map(|pair| pair[1].hash() - pair[0].hash());
            put_varint(&mut out, bucket.len() as u64);
            Flat::write(&Vec::from_iter(gaps), &mut out);
            Flat::write(&Vec::from_iter(bucket.iter().map(|entry| entry.row())), &mut out);
            IndexSegment::put_entry(
                &mut table,
                bucket[0].hash(),
                Block::of(&out[start..], start as u64),
            );
        }
        let first_row = rows.start;
        let rows = (rows.end - rows.start) as u32;
        let buckets = table.into();
        let segment = IndexSegment { first_row, rows, hash_bits, offset: 0, buckets, filter: None };
        let distinct = sorted.chunk_by(|a, b| a.hash() == b.hash()).map(|same| same[0].hash());
        let filter = KeyFilter::new(distinct, hash_bits).encode();
        EncodedSegment { segment, buckets: out, filter }
    }
}

/// The entries of one bucket, in order.
pub struct Bucket(pub Vec<Entry>);

impl Bucket {
    pub fn decode(segment: &IndexSegment, number: usize, bytes: &[u8]) -> Result<Self> {
        segment.block(number).verify(bytes, "bucket of its index")?;
        let mut input = Input(bytes);
        let count = input.count(MAX_BUCKET_ENTRIES)?;
        ensure!(count > 0, "an empty bucket in its index");
        let mut hashes = vec![segment.first_hash(number)];
        Flat::read(&mut input, count - 1)?.unpack(0..count - 1, &mut hashes);
        let mut rows = Vec::new();
        Flat::read(&mut input, count)?.unpack(0..count, &mut rows);
        ensure!(
            rows.iter().all(|&row| row < segment.rows),
            "its index has a row that is out of range"
        );
        let mut hash = 0u32;
        let entries = hashes.into_iter().zip(rows).map(|(gap, row)| {
            hash = hash.saturating_add(gap);
            Entry::new(hash, row)
        });
        Ok(Self(entries.collect()))
    }

    /// Hashes are spread evenly, so a guess lands close. Each step of a binary search would miss the CPU's cache.
    fn first_at_or_after(&self, hash: u32) -> usize {
        let entries = self.0.as_slice();
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return 0 };
        let span = u64::from(last.hash() - first.hash()) + 1;
        let guess = u64::from(hash.saturating_sub(first.hash())) * entries.len() as u64 / span;
        let guess = guess.min(entries.len() as u64) as usize;
        let is_before = |entry: &&Entry| entry.hash() < hash;
        match entries[..guess].iter().rev().take_while(|entry| !is_before(entry)).count() {
            0 => guess + entries[guess..].iter().take_while(is_before).count(),
            too_far => guess - too_far,
        }
    }

    /// The rows of the segment that have this hash.
    pub fn rows_of(&self, hash: u32) -> impl Iterator<Item = u32> {
        let first = self.first_at_or_after(hash);
        self.0[first..]
            .iter()
            .take_while(move |entry| entry.hash() == hash)
            .map(|entry| entry.row())
    }
}
