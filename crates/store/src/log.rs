//! The log: numbered slots, each written once, that hold rows until they are in files.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::files::Catalog;
use crate::record::proto::{Entry, Manifest};
use crate::record::{self, FRAME_LEN};
use crate::storage::{LOG, numbered};
use crate::{Error, Result, barrier};

/// A fence or a barrier has only an id, so a listing tells it from an entry with rows.
pub const FENCE_LEN: u64 = FRAME_LEN as u64 + 18;
const MOST_READS_AT_ONCE: usize = 16;

/// An entry with only the rows that aren't in files.
pub struct Slot {
    pub number: u64,
    pub is_fence: bool,
    pub entry: Entry,
}

impl Slot {
    pub fn new(number: u64, entry: Entry) -> Self {
        Self { number, is_fence: entry.parts.is_empty(), entry }
    }
}

/// How far the log has been read.
#[derive(Clone, Default)]
pub struct Cursor {
    /// The first slot that hasn't been.
    pub end: u64,
    /// Who wrote the slot before that. It means nothing if that is before the start of the log.
    pub last_writer: Bytes,
}

/// With the slots before them, these slots and the manifest have each row once.
pub struct Unread {
    pub manifest: Arc<Manifest>,
    pub slots: Vec<Slot>,
}

/// Reads the log from `from` on.
pub fn read(catalog: &Catalog, from: &Cursor) -> Result<Unread> {
    let storage = &catalog.storage;
    let mut manifest = catalog.versions.known();
    // Reading until a slot is empty instead would take one that has been lost for the end.
    let listed = storage.numbers(LOG, from.end.max(manifest.log_start))?;
    let listed_end = listed.last().map_or(0, |last| last.saturating_add(1));
    let last_read = match from.end > manifest.log_start {
        true => storage.get_prefix(&numbered(LOG, from.end - 1))?,
        false => None,
    };
    let mut slots = Vec::new();
    let mut next = from.end;
    loop {
        next = next.max(manifest.log_start);
        let end = listed_end.max(manifest.log_end);
        let found = read_slots(catalog, &manifest, next..end)?;
        next += found.len() as u64;
        slots.extend(found);
        manifest = catalog.versions.latest()?;
        // Otherwise it has been trimmed since it was listed.
        if next < end && next >= manifest.log_start {
            return Err(Error::missing(&numbered(LOG, next)));
        }
        if next >= end.max(manifest.log_end) {
            break;
        }
    }
    let is_rewritten = last_read.is_some_and(|prefix| !is_written_by(&prefix, &from.last_writer));
    if is_rewritten && from.end > manifest.log_start {
        let key = numbered(LOG, from.end - 1);
        return Err(Error::corrupt(format!("{key} has been replaced since it was read")));
    }
    check_origins(&manifest, from, &slots)?;
    Ok(Unread { manifest, slots })
}

/// Stops at the first that is empty.
fn read_slots(catalog: &Catalog, manifest: &Manifest, numbers: Range<u64>) -> Result<Vec<Slot>> {
    let mut slots = Vec::new();
    for first in numbers.clone().step_by(MOST_READS_AT_ONCE) {
        let some = (first..numbers.end).take(MOST_READS_AT_ONCE);
        let keys: Vec<_> = some.clone().map(|number| numbered(LOG, number)).collect();
        for ((number, key), bytes) in some.zip(&keys).zip(catalog.storage.get_all(&keys)?) {
            let Some(bytes) = bytes else { return Ok(slots) };
            let mut slot = Slot::new(number, record::decode(key, &bytes)?);
            slot.entry.parts.retain(|part| number >= manifest.watermark(&part.key));
            slots.push(slot);
        }
    }
    Ok(slots)
}

/// A slot of another store passes its checksum. But only a fence or a barrier changes the writer.
fn check_origins(manifest: &Manifest, from: &Cursor, slots: &[Slot]) -> Result<()> {
    let mut last_writer = (from.end > manifest.log_start).then_some(&from.last_writer);
    for Slot { number, is_fence, entry } in slots {
        if *number < manifest.log_start {
            continue;
        }
        let is_of_store = entry.store_id.is_empty() || entry.store_id == manifest.store_id;
        let may_precede =
            |last: &Bytes| *last == entry.writer || barrier::version_of(last).is_some();
        let follows = *is_fence || last_writer.is_none_or(may_precede);
        if !is_of_store || !follows {
            let key = numbered(LOG, *number);
            return Err(Error::corrupt(format!("{key} or the slot before it is of another store")));
        }
        last_writer = Some(&entry.writer);
    }
    Ok(())
}

pub fn fence(writer: &Bytes) -> Entry {
    Entry { writer: writer.clone(), ..Entry::default() }
}

pub fn is_written_by(prefix: &[u8], writer: &Bytes) -> bool {
    record::starts_with(prefix, &fence(writer))
}
