//! The rows that are in the log and not yet in files, as this process knows them, in blocks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use bytes::Bytes;

use crate::files::Catalog;
use crate::log::{self, Cursor, Slot};
use crate::partition::{Key, Point};
use crate::record::proto::{List, Manifest, Part};
use crate::storage::LOG;
use crate::sync::EventCount;
use crate::{Result, StoreOptions, barrier, lock};

/// A query opens each fragment, and an outside reader reads each slot. These keep both quick.
const MOST_FRAGMENTS: usize = 1024;
const MOST_SLOTS: u64 = 4096;
/// The log may grow to this many memory budgets before an old block has to let go of it.
const MOST_LOG_BUDGETS: usize = 4;

/// The rows of one key in one slot, as a .bfo file with statistics of its own.
#[derive(Clone)]
pub struct Fragment {
    pub slot: u64,
    pub rows: u64,
    pub naming: u32,
    pub partition: Arc<[Point]>,
    pub file: Bytes,
}

impl Fragment {
    pub fn of(part: Part) -> Self {
        let Part { slot, rows, naming, partition, file, .. } = part;
        Self { slot, rows, naming, partition: partition.into(), file }
    }

    /// Without its table and its key.
    pub fn to_part(&self) -> Part {
        let Self { slot, rows, naming, partition, file } = self.clone();
        Part { slot, rows, naming, partition: partition.to_vec(), file, ..Part::default() }
    }

    pub fn memory(&self) -> usize {
        self.file.len() + 2 * size_of::<Self>()
    }
}

/// The fragments of one key, which stands for a table, a schema and a partition: first pending ones, then
/// the active block.
#[derive(Default)]
pub struct Blocks {
    pub table: String,
    pub partition: Arc<[Point]>,
    pub fragments: VecDeque<Fragment>,
    /// How many are pending.
    pub sealed: usize,
    /// Whether those are being flushed, and until when they shouldn't be tried again.
    pub is_flushing: bool,
    pub retry_at: Option<SystemTime>,
    pub failures: u32,
    active_bytes: usize,
    active_since: Option<SystemTime>,
}

impl Blocks {
    pub fn seal(&mut self) {
        self.sealed = self.fragments.len();
        self.active_bytes = 0;
    }
}

#[derive(Default)]
pub struct Tail {
    /// With `blocks`, it has each row of the slots before `end` once, and no others from the log.
    pub manifest: Arc<Manifest>,
    pub end: u64,
    last_writer: Bytes,
    /// The highest version that a slot has been a barrier for.
    pub barrier: u64,
    pub blocks: BTreeMap<String, Blocks>,
    pub memory: usize,
    /// The slots that aren't fences, from the manifest's start of the log on, each with the bytes of rows
    /// that the log has had before it.
    log_offsets: BTreeMap<u64, usize>,
    log_bytes: usize,
}

impl Tail {
    /// Adds a slot if it is the next.
    pub fn push(&mut self, Slot { number, is_fence, entry }: Slot, now: SystemTime) {
        if number != self.end {
            return;
        }
        self.end += 1;
        self.barrier = self.barrier.max(barrier::version_of(&entry.writer).unwrap_or(0));
        self.last_writer = entry.writer;
        self.log_offsets.extend((!is_fence).then_some((number, self.log_bytes)));
        for part in entry.parts {
            let blocks = self.blocks.entry(part.key).or_insert_with(|| Blocks {
                table: part.table,
                partition: part.partition.into(),
                ..Blocks::default()
            });
            let partition = blocks.partition.clone();
            let Part { rows, naming, file, .. } = part;
            let fragment = Fragment { slot: number, rows, naming, partition, file };
            if blocks.active_bytes == 0 {
                blocks.active_since = Some(now);
            }
            blocks.active_bytes += fragment.memory();
            self.memory += fragment.memory();
            self.log_bytes += fragment.file.len();
            blocks.fragments.push_back(fragment);
        }
    }

    /// The rows of a table as parts, by slot and then by key.
    pub fn parts_of(&self, table: &str) -> Vec<Part> {
        let mut parts = Vec::new();
        for (key, blocks) in self.blocks.iter().filter(|(_, blocks)| blocks.table == table) {
            let part =
                |it: &Fragment| Part { table: table.into(), key: key.clone(), ..it.to_part() };
            parts.extend(blocks.fragments.iter().map(part));
        }
        parts.sort_by_key(|part| part.slot);
        parts
    }

    /// Moves to a newer manifest and drops the fragments that are in its files, unless it is ahead of the log.
    pub fn install(&mut self, manifest: Arc<Manifest>) {
        if manifest.version <= self.manifest.version || manifest.log_end > self.end {
            return;
        }
        self.blocks.retain(|key, blocks| {
            let watermark = manifest.watermark(key);
            while let Some(fragment) =
                blocks.fragments.pop_front_if(|fragment| fragment.slot < watermark)
            {
                self.memory -= fragment.memory();
                match blocks.sealed.checked_sub(1) {
                    Some(sealed) => blocks.sealed = sealed,
                    None => blocks.active_bytes -= fragment.memory(),
                }
            }
            !blocks.fragments.is_empty()
        });
        self.log_offsets = self.log_offsets.split_off(&manifest.log_start);
        self.manifest = manifest;
    }

    /// Moves the start of the log to its oldest row that isn't in a file. Returns the slots to trim.
    pub fn advance_log_start(&self, manifest: &mut Manifest) -> Vec<u64> {
        let unflushed = self.blocks.iter().filter_map(|(key, blocks)| {
            let watermark = manifest.watermark(key);
            blocks.fragments.iter().map(|fragment| fragment.slot).find(|&slot| slot >= watermark)
        });
        manifest.log_start = manifest.log_start.max(unflushed.min().unwrap_or(self.end));
        manifest.log_end = manifest.log_end.max(manifest.log_start);
        manifest.watermarks.retain(|_, slot| *slot > manifest.log_start);
        self.log_offsets.range(..manifest.log_start).map(|(slot, _)| *slot).collect()
    }

    /// Whether the log starts with a slot whose rows are all in files. That is left when the last of them were
    /// flushed by a process that hadn't read so far.
    pub fn has_spent_slot(&self) -> bool {
        let unflushed = self.blocks.values().filter_map(|blocks| blocks.fragments.front());
        let first_unflushed = unflushed.map(|fragment| fragment.slot).min().unwrap_or(self.end);
        self.log_offsets.range(..first_unflushed).next().is_some()
    }

    /// Seals the active blocks that are large or old, and the largest while they take too much together.
    /// Returns whether there were any.
    pub fn seal_due(&mut self, options: &StoreOptions, now: SystemTime) -> bool {
        let mut active = Vec::new();
        let mut any = false;
        for blocks in self.blocks.values_mut() {
            let Some(oldest) = blocks.fragments.get(blocks.sealed).map(|fragment| fragment.slot)
            else {
                continue;
            };
            let log_bytes = self.log_bytes - self.log_offsets.get(&oldest).unwrap_or(&0);
            // A clock that has been set back shouldn't keep a block for that long.
            let since = blocks.active_since.unwrap_or(now);
            let age = now.duration_since(since).unwrap_or_else(|back| back.duration());
            if blocks.active_bytes >= options.block_bytes()
                || blocks.fragments.len() - blocks.sealed >= MOST_FRAGMENTS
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

/// The tail, as the threads of one open store share it.
#[derive(Default)]
pub struct Memtable {
    tail: Mutex<Tail>,
    /// Tells that memory was freed, or that an append or a flush has an outcome.
    pub progress: EventCount,
}

struct CaughtUp<'a> {
    tail: MutexGuard<'a, Tail>,
    /// The slots before this were written before the manifest was read.
    read_end: u64,
}

impl Memtable {
    pub fn lock(&self) -> MutexGuard<'_, Tail> {
        lock(&self.tail)
    }

    /// Brings the tail up to all that was acknowledged or committed before the call, by any process.
    pub fn refresh(&self, catalog: &Catalog) -> Result<MutexGuard<'_, Tail>> {
        self.catch_up(catalog).map(|caught_up| caught_up.tail)
    }

    /// The latest manifest, and a table's rows in the log that go with it.
    pub fn snapshot(&self, catalog: &Catalog, table: &str) -> Result<(Arc<Manifest>, Vec<Part>)> {
        let CaughtUp { tail, read_end } = self.catch_up(catalog)?;
        let mut parts = tail.parts_of(table);
        // This process may have written more since the manifest was read, and after a later commit.
        parts.retain(|part| part.slot < read_end.max(tail.manifest.log_end));
        Ok((tail.manifest.clone(), parts))
    }

    fn catch_up(&self, catalog: &Catalog) -> Result<CaughtUp<'_>> {
        let tail = self.lock();
        let cursor = Cursor { end: tail.end, last_writer: tail.last_writer.clone() };
        drop(tail);
        let unread = log::read(catalog, &cursor)?;
        let read_end = unread.slots.last().map_or(cursor.end, |last| last.number + 1);
        let mut tail = self.lock();
        tail.end = tail.end.max(unread.manifest.log_start);
        unread.slots.into_iter().for_each(|slot| tail.push(slot, catalog.storage.now()));
        tail.install(unread.manifest);
        self.progress.notify();
        Ok(CaughtUp { tail, read_end })
    }

    /// Moves the watermarks of some partitions of a table past their rows in the log, and returns those rows.
    ///
    /// The log is read after the manifest, so no file of that has rows of a later slot, and each append
    /// falls wholly before or after the commit.
    pub fn drop_rows(
        &self,
        catalog: &Catalog,
        manifest: &mut Manifest,
        table: &str,
        is_dropped: impl Fn(&Key) -> bool,
    ) -> Result<Vec<Part>> {
        let tail = self.refresh(catalog)?;
        let mut parts = tail.parts_of(table);
        parts.retain(|part| is_dropped(&part.partition));
        for part in &parts {
            manifest.watermarks.insert(part.key.clone(), tail.end);
            manifest.log_end = manifest.log_end.max(tail.end);
        }
        tail.advance_log_start(manifest);
        drop(tail);
        // A slot can be read before its writer has made it last.
        catalog.storage.sync(LOG)?;
        let list = List { parts, ..List::default() };
        if !list.parts.is_empty() {
            // The exact versions that had them can still be read.
            manifest.dropped = Some(catalog.lists().write(manifest.base(), &list)?);
        }
        Ok(list.parts)
    }
}
