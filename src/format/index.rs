//! Where the buckets of a key index are.

use std::ops::Range;

use super::{Block, proto};
use crate::Result;
use crate::error::ensure;

pub const MAX_SEGMENT_ROWS: u32 = 1 << 24;
const ENTRY_LEN: usize = 16;

impl proto::IndexSegment {
    /// Checks that they lie in order within a leaf of that many rows.
    pub fn check_all(segments: &[Self], rows: u64) -> Result<()> {
        let mut end = 0;
        for segment in segments {
            let is_sound = (1..=32).contains(&segment.hash_bits)
                && (1..=MAX_SEGMENT_ROWS).contains(&segment.rows)
                && segment.buckets.len().is_multiple_of(ENTRY_LEN);
            let covered = segment.covered();
            ensure!(
                is_sound && end <= covered.start && covered.end <= rows,
                "a segment of its index is out of place"
            );
            end = covered.end;
        }
        Ok(())
    }

    pub fn covered(&self) -> Range<u64> {
        self.first_row..self.first_row.saturating_add(self.rows.into())
    }

    pub fn bucket_count(&self) -> usize {
        self.entries().len()
    }

    /// The bytes of its buckets, their table and its filter.
    pub fn size(&self) -> u64 {
        let buckets = self.entries().last().map_or(0, end_of) + self.buckets.len() as u64;
        buckets.saturating_add(self.filter.map_or(0, |filter| filter.len))
    }

    fn entries(&self) -> &[[u8; ENTRY_LEN]] {
        self.buckets.as_chunks().0
    }

    pub fn first_hash(&self, bucket: usize) -> u32 {
        first_hash_of(&self.entries()[bucket])
    }

    pub fn block(&self, bucket: usize) -> Block {
        let entry = &self.entries()[bucket];
        let start = self.entries()[..bucket].last().map_or(0, end_of);
        Block {
            offset: self.offset.saturating_add(start),
            len: end_of(entry).saturating_sub(start),
            checksum: u64::from_le_bytes(entry.as_chunks().0[1]),
        }
    }

    /// The buckets that may have entries with this hash.
    pub fn buckets_of(&self, hash: u32) -> Range<usize> {
        let before = self.entries().partition_point(|entry| first_hash_of(entry) < hash);
        before.saturating_sub(1)
            ..self.entries().partition_point(|entry| first_hash_of(entry) <= hash)
    }

    /// Appends a bucket's entry to a table of them.
    pub fn put_entry(table: &mut Vec<u8>, first_hash: u32, bucket: Block) {
        table.extend(first_hash.to_le_bytes());
        table.extend((bucket.range().end as u32).to_le_bytes());
        table.extend(bucket.checksum.to_le_bytes());
    }
}

fn first_hash_of(entry: &[u8; ENTRY_LEN]) -> u32 {
    u32::from_le_bytes(entry.as_chunks().0[0])
}

fn end_of(entry: &[u8; ENTRY_LEN]) -> u64 {
    u32::from_le_bytes(entry.as_chunks().0[1]).into()
}
