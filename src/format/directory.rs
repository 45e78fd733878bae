//! Where each column's metadata is, found by position or by name without parsing any other's.

use bytes::Bytes;
use prost::Message;

use super::limits::{MAX_LEAVES, MAX_ROWS};
use super::{Block, checksum, parse, proto};
use crate::Result;
use crate::error::ensure;

/// Three 64-bit numbers a column: a [`Block`].
const ENTRY_LEN: usize = 24;
/// One 64-bit number a column, ascending: its name's hash above its position.
const INDEX_LEN: usize = 8;

pub struct Directory {
    entries: Bytes,
    index: Bytes,
    pub table: proto::Table,
    /// `table` as it is stored, with any fields that this release skips.
    pub stored_table: Bytes,
}

fn index_key(name: &str, position: usize) -> u64 {
    checksum(name.as_bytes()) << 32 | position as u64
}

impl Directory {
    pub fn encode(columns: &[(String, Block)], table: &proto::Table) -> Vec<u8> {
        let entries =
            columns.iter().flat_map(|(_, block)| [block.offset, block.len, block.checksum]);
        let mut index: Vec<u64> =
            columns.iter().zip(0..).map(|((name, _), at)| index_key(name, at)).collect();
        index.sort_unstable();
        entries.chain(index).flat_map(u64::to_le_bytes).chain(table.encode_to_vec()).collect()
    }

    pub fn decode(mut bytes: Bytes, columns: usize, offset: u64) -> Result<Self> {
        let fit = (bytes.len() / (ENTRY_LEN + INDEX_LEN)).min(MAX_LEAVES);
        ensure!(columns <= fit, "the directory is too short for {columns} columns");
        let entries = bytes.split_to(columns * ENTRY_LEN);
        let index = bytes.split_to(columns * INDEX_LEN);
        let table: proto::Table = parse(bytes.clone())?;
        ensure!(table.rows <= MAX_ROWS, "{} rows are more than a file can have", table.rows);
        let is_apart = |a: &Block, b: &Block| a.range().end <= b.offset;
        ensure!(table.checkpoints.is_sorted_by(is_apart), "a checkpoint is out of place");
        let directory = Self { entries, index, table, stored_table: bytes };
        let mut end = 0;
        // Columns that shared their bytes would let a small file take any amount of memory.
        for column in 0..columns {
            let place = directory.block(column).range();
            ensure!(end <= place.start && place.end <= offset, "column #{column} is out of place");
            end = place.end;
        }
        Ok(directory)
    }

    pub fn len(&self) -> usize {
        self.entries.len() / ENTRY_LEN
    }

    pub fn block(&self, column: usize) -> Block {
        let words = self.entries[column * ENTRY_LEN..].as_chunks().0;
        let [offset, len, checksum] = [0, 1, 2].map(|at| u64::from_le_bytes(words[at]));
        Block { offset, len, checksum }
    }

    /// The columns that may have this name: those whose names have its hash.
    pub fn candidates(&self, name: &str) -> impl Iterator<Item = usize> {
        let keys = self.index.as_chunks().0;
        let least = index_key(name, 0);
        let first = keys.partition_point(|&key| u64::from_le_bytes(key) < least);
        let same_hash = keys[first..].iter().map(move |&key| u64::from_le_bytes(key) ^ least);
        let positions = same_hash.take_while(|&position| position < self.len() as u64);
        positions.map(|position| position as usize)
    }
}
