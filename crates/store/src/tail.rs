//! The rows that are in the log and not yet in files, as this process knows them, in blocks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use crate::StoreOptions;
use crate::log::{Cursor, Slot};
use crate::partition::Point;
use crate::record::proto::Manifest;

/// A query opens each piece, and an outside reader reads each slot. These keep both quick.
const MOST_PIECES: usize = 1024;
const MOST_SLOTS: u64 = 4096;
/// The log may grow to this many memory budgets before an old block has to let go of it.
const MOST_LOG_BUDGETS: usize = 4;

/// The rows of one key in one slot, as a .bfo file with statistics of its own.
#[derive(Clone)]
pub struct Piece {
    pub slot: u64,
    pub rows: u64,
    pub partition: Arc<[Point]>,
    pub file: Bytes,
}

impl Piece {
    pub fn memory(&self) -> usize {
        self.file.len() + 2 * size_of::<Self>()
    }
}

/// The pieces of one key, which stands for a table, a schema and a partition: first pending ones, then
/// the active block.
pub struct Blocks {
    pub table: String,
    pub partition: Arc<[Point]>,
    pub pieces: VecDeque<Piece>,
    /// How many are pending.
    pub sealed: usize,
    /// Whether those are being flushed, and until when they shouldn't be tried again.
    pub is_flushing: bool,
    pub retry_at: SystemTime,
    pub failures: u32,
    active_bytes: usize,
    active_since: SystemTime,
}

impl Blocks {
    pub fn seal(&mut self) {
        (self.sealed, self.active_bytes) = (self.pieces.len(), 0);
    }
}

#[derive(Default)]
pub struct Tail {
    /// With `blocks`, it has each row of the slots before `end` once, and no others from the log.
    pub manifest: Arc<Manifest>,
    pub end: u64,
    last_writer: Bytes,
    pub blocks: BTreeMap<String, Blocks>,
    pub memory: usize,
    /// The slots that aren't fences, from the manifest's start of the log on.
    pub trimmable: BTreeSet<u64>,
    /// The bytes of rows that the log has had before each of those, and in all.
    log_bytes: (BTreeMap<u64, usize>, usize),
}

impl Tail {
    pub fn cursor(&self) -> Cursor {
        Cursor { end: self.end, last_writer: self.last_writer.clone() }
    }

    /// Takes in what [`crate::log::read`] returned, from an `end` that this has had.
    pub fn advance(&mut self, manifest: Arc<Manifest>, slots: Vec<Slot>, now: SystemTime) {
        self.end = self.end.max(manifest.log_start);
        slots.into_iter().for_each(|slot| self.push(slot, now));
        self.install(manifest);
    }

    /// Adds a slot if it is the next.
    pub fn push(&mut self, Slot { number, is_fence, entry }: Slot, now: SystemTime) {
        if number != self.end {
            return;
        }
        self.end += 1;
        self.last_writer = entry.writer;
        self.trimmable.extend((!is_fence).then_some(number));
        self.log_bytes.0.insert(number, self.log_bytes.1);
        for part in entry.parts {
            let blocks = self.blocks.entry(part.key).or_insert_with(|| Blocks {
                table: part.table,
                partition: part.partition.into(),
                pieces: VecDeque::new(),
                sealed: 0,
                is_flushing: false,
                retry_at: SystemTime::UNIX_EPOCH,
                failures: 0,
                active_bytes: 0,
                active_since: now,
            });
            let partition = blocks.partition.clone();
            let piece = Piece { slot: number, rows: part.rows, partition, file: part.file };
            if blocks.active_bytes == 0 {
                blocks.active_since = now;
            }
            blocks.active_bytes += piece.memory();
            self.memory += piece.memory();
            self.log_bytes.1 += piece.file.len();
            blocks.pieces.push_back(piece);
        }
    }

    /// Moves to a newer manifest and drops the pieces that are in its files, unless it is ahead of the log.
    pub fn install(&mut self, manifest: Arc<Manifest>) {
        if manifest.version <= self.manifest.version || manifest.log_end > self.end {
            return;
        }
        self.blocks.retain(|key, blocks| {
            let watermark = manifest.watermark(key);
            while let Some(piece) = blocks.pieces.pop_front_if(|piece| piece.slot < watermark) {
                self.memory -= piece.memory();
                match blocks.sealed.checked_sub(1) {
                    Some(sealed) => blocks.sealed = sealed,
                    None => blocks.active_bytes -= piece.memory(),
                }
            }
            !blocks.pieces.is_empty()
        });
        self.trimmable = self.trimmable.split_off(&manifest.log_start);
        self.log_bytes.0 = self.log_bytes.0.split_off(&manifest.log_start);
        self.manifest = manifest;
    }

    /// The slot of the oldest row that isn't in the files of `manifest`.
    pub fn oldest_unflushed(&self, manifest: &Manifest) -> u64 {
        let firsts = self.blocks.iter().filter_map(|(key, blocks)| {
            let watermark = manifest.watermark(key);
            blocks.pieces.iter().map(|piece| piece.slot).find(|&slot| slot >= watermark)
        });
        firsts.min().unwrap_or(self.end)
    }

    /// Seals the active blocks that are large or old, and the largest while they take too much together.
    /// Returns whether there were any.
    pub fn seal_due(&mut self, options: &StoreOptions, now: SystemTime) -> bool {
        let (mut active, mut any) = (Vec::new(), false);
        for blocks in self.blocks.values_mut() {
            let Some(oldest) = blocks.pieces.get(blocks.sealed).map(|piece| piece.slot) else {
                continue;
            };
            let log_bytes = self.log_bytes.1 - self.log_bytes.0.get(&oldest).unwrap_or(&0);
            // A clock that has been set back shouldn't keep a block for that long.
            let age =
                now.duration_since(blocks.active_since).unwrap_or_else(|back| back.duration());
            if blocks.active_bytes >= options.block_bytes()
                || blocks.pieces.len() - blocks.sealed >= MOST_PIECES
                || age >= options.flush_after
                || self.end - oldest > MOST_SLOTS
                || log_bytes / MOST_LOG_BUDGETS > options.memory_budget
            {
                blocks.seal();
                any = true;
            } else {
                active.push(blocks);
            }
        }
        let mut bytes: usize = active.iter().map(|blocks| blocks.active_bytes).sum();
        if bytes > options.active_bytes() {
            active.sort_by_key(|blocks| blocks.active_bytes);
            // Some more than needed, so that they share a commit.
            while let Some(largest) = active.pop_if(|_| bytes > options.active_bytes() / 8 * 7) {
                bytes -= largest.active_bytes;
                largest.seal();
            }
            any = true;
        }
        any
    }
}

/// How long to leave a block alone after that many failures in a row.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_millis(100) * 2u32.pow(failures.min(7))
}
