//! Steers a task's chunks toward an encoded size, by how well the last one compressed.

use super::leaf_options::LeafOptions;
use crate::Profile;
use crate::column::Bounds;
use crate::encoding::{Choice, MAX_STREAM_LEN};

/// A chunk that a block codec compresses holds at most this much, unless it is one value.
const MAX_BLOCK_BYTES: usize = 64 << 10;
/// zstd copies a shared dictionary's tables for each chunk. One that shrinks this much is quick to decode.
const MAX_SHARED_BLOCK_BYTES: usize = 256 << 10;
/// Chunks that may use pco hold at most this many values, which a lookup may all decode.
const MAX_PCO_VALUES: usize = 16 << 10;
/// A reader sizes its batches by the decoded sizes of chunks, so they mustn't be coarse.
const MAX_DECODED_SIZE: u64 = 1 << 20;

pub struct ChunkSizer {
    /// For the next chunk of whole rows.
    pub bounds: Bounds,
    /// For a chunk of one row, or of a fragment of one.
    pub row_bounds: Bounds,
    /// The encoded bytes to aim for.
    target: usize,
    max_raw_bytes: usize,
    is_first: bool,
    is_retry: bool,
}

impl ChunkSizer {
    pub fn new(options: &LeafOptions, choice: &Choice) -> Self {
        let settings = &options.settings;
        let is_compact = settings.profile == Profile::Compact;
        let is_shared = choice.is_block_codec() && choice.model.is_some() && !is_compact;
        let default_kib = match () {
            // A shared dictionary makes up for a shorter chunk.
            () if is_shared => 6,
            // A block codec needs more to find its repeats in.
            () if choice.is_block_codec() => {
                if is_compact {
                    16
                } else {
                    8
                }
            }
            () if options.shape.is_flat() => {
                if is_compact {
                    8
                } else {
                    4
                }
            }
            // A row of a list is many values, so a lookup wastes less of a larger chunk.
            () => {
                if is_compact {
                    16
                } else {
                    10
                }
            }
        };
        let mut target = options.chunk_bytes.unwrap_or(default_kib << 10);
        let mut max_raw_bytes = usize::MAX;
        let mut items = MAX_STREAM_LEN;
        if choice.has_long_chunks {
            max_raw_bytes = settings.long_chunk_bytes();
            target = options.chunk_bytes.unwrap_or(max_raw_bytes / 2);
        } else if choice.is_block_codec() {
            let most = if is_shared { MAX_SHARED_BLOCK_BYTES } else { MAX_BLOCK_BYTES };
            max_raw_bytes = settings.long_chunk_bytes().min(most);
        } else if settings.ints(false).pco {
            max_raw_bytes = settings.long_chunk_bytes().min(4 * MAX_BLOCK_BYTES);
            items = MAX_PCO_VALUES;
        }
        Self {
            bounds: Bounds {
                items,
                size: max_raw_bytes.min(2 * target),
                decoded_size: MAX_DECODED_SIZE,
            },
            row_bounds: Bounds {
                items,
                size: max_raw_bytes.min(4 * target),
                decoded_size: u64::MAX,
            },
            target,
            max_raw_bytes,
            is_first: true,
            is_retry: false,
        }
    }

    /// Learns from a chunk. If that is far off the target, asks for it to be cut once more.
    pub fn accepts(&mut self, raw_bytes: usize, encoded_bytes: usize, rows: usize) -> bool {
        let tried = self.bounds.size;
        let fitting = (raw_bytes as u64 * self.target as u64 / encoded_bytes as u64) as usize;
        self.bounds.size = fitting.max(self.target).min(self.max_raw_bytes);
        let is_too_large = encoded_bytes > 3 * self.target;
        let is_too_small = self.is_first && self.bounds.size > 2 * tried && 2 * raw_bytes > tried;
        self.is_first = false;
        self.is_retry = !self.is_retry && rows > 1 && (is_too_large || is_too_small);
        !self.is_retry
    }
}
