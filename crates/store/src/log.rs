//! The log: numbered slots, each written once, that hold rows until they are in files.

use std::sync::Arc;

use bytes::Bytes;

use crate::files::Catalog;
use crate::record::proto::{Entry, Manifest};
use crate::record::{self, FRAME_LEN};
use crate::storage::{Claim, LOG, Storage, numbered};
use crate::{Error, ErrorKind, Result};

/// A fence has only its writer's id, so a listing tells it from an entry with rows.
pub const FENCE_LEN: u64 = FRAME_LEN as u64 + 18;
const MOST_READS_AT_ONCE: u64 = 16;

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

/// Reads the log from `from` on. With the slots before that, these and the manifest have each row once.
pub fn read(catalog: &Catalog, from: u64) -> Result<(Arc<Manifest>, Vec<Slot>)> {
    let (storage, mut manifest) = (&catalog.storage, catalog.versions.known());
    let (mut slots, mut next, mut count) = (Vec::new(), from, 1);
    // Without this, a slot that has been lost would pass for the end.
    let listed = if from == 0 { storage.numbers(LOG, manifest.log_start)?.pop() } else { None };
    loop {
        next = next.max(manifest.log_start);
        let keys: Vec<_> = (next..next + count).map(|slot| numbered(LOG, slot)).collect();
        let end = next + count;
        for (key, bytes) in keys.iter().zip(storage.retrying(|| storage.get_each(&keys))?) {
            let Some(bytes) = bytes else { break };
            let mut slot = Slot::new(next, record::decode(key, &bytes)?);
            slot.entry.parts.retain(|part| next >= manifest.watermark(&part.key));
            slots.push(slot);
            next += 1;
        }
        if next == end {
            count = MOST_READS_AT_ONCE.min(2 * count);
            continue;
        }
        // The slot is empty either because the log ends there, or because it has been trimmed since.
        let before = std::mem::replace(&mut manifest, catalog.versions.latest()?);
        let had_more = before.log_end > next || listed >= Some(next);
        if had_more && manifest.log_start <= next {
            return Err(Error::corrupt(format!("{} is missing", numbered(LOG, next))));
        }
        if manifest.log_end <= next {
            return Ok((manifest, slots));
        }
    }
}

/// The right to write the log, from taking it until another process does.
pub struct Epoch {
    writer: Bytes,
    next: u64,
    /// Whether a write to the next slot failed, and so may have got there or may yet.
    is_in_doubt: bool,
}

impl Epoch {
    /// Puts a fence in the first free slot. Fences are never deleted, so the writer before runs into it.
    /// `catch_up` reads the log to its end, and returns that.
    pub fn take(catalog: &Catalog, mut catch_up: impl FnMut() -> Result<u64>) -> Result<Self> {
        let writer = Bytes::from(catalog.storage.random()?.to_vec());
        let (fence, mut slot) = (Entry { writer: writer.clone(), parts: Vec::new() }, catch_up()?);
        catalog.versions.known().check_writer_version()?;
        loop {
            let key = numbered(LOG, slot);
            slot = match catalog.storage.claim(&key, &[record::encode(&key, &fence)])? {
                // A slot that has been trimmed is free too, but no writer will come by it.
                Claim::Ours if catalog.versions.latest()?.log_start <= slot => {
                    return Ok(Self { writer, next: slot + 1, is_in_doubt: false });
                }
                // Reading each slot before trying the next, one might never overtake a busy writer.
                Claim::Theirs(_) => (slot + 1).max(catalog.versions.known().log_start),
                Claim::Ours => catch_up()?,
            };
        }
    }

    /// Writes the next slot. After an error other than [`ErrorKind::Fenced`], it may be there or not.
    pub fn append(&mut self, storage: &(dyn Storage + 'static), mut entry: Entry) -> Result<Slot> {
        entry.writer = self.writer.clone();
        // What is in doubt may have been flushed and trimmed by now, so its slot can't take other rows.
        if self.is_in_doubt {
            self.write(storage, &Entry { writer: self.writer.clone(), parts: Vec::new() })?;
        }
        self.write(storage, &entry).map(|number| Slot::new(number, entry))
    }

    fn write(&mut self, storage: &(dyn Storage + 'static), entry: &Entry) -> Result<u64> {
        let key = numbered(LOG, self.next);
        let (bytes, was_in_doubt) = ([record::encode(&key, entry)], self.is_in_doubt);
        self.is_in_doubt = true;
        if let Claim::Theirs(found) = storage.claim(&key, &bytes)? {
            let found: Entry = record::decode(&key, &found)?;
            if !was_in_doubt || found.writer != self.writer {
                let message = "another process has become this store's streaming writer";
                return Err(Error::new(ErrorKind::Fenced, message));
            }
        }
        (self.next, self.is_in_doubt) = (self.next + 1, false);
        Ok(self.next - 1)
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{ArrayRef, Int64Array, RecordBatch};

    use super::*;
    use crate::{Store, StoreOptions};

    #[test]
    fn a_fence_in_a_trimmed_slot_does_not_count() {
        let folder = tempfile::tempdir().unwrap();
        let [writer, stalled] =
            [(); 2].map(|()| Store::open(folder.path(), StoreOptions::default()).unwrap());
        let ids: ArrayRef = Arc::new(Int64Array::from(vec![1]));
        let rows = [RecordBatch::try_from_iter([("id", ids)]).unwrap()];
        writer.append("t", rows.clone()).and_then(|()| writer.flush()).unwrap();
        let catalog = &stalled.core.catalog;
        assert_eq!(catalog.storage.numbers(LOG, 0).unwrap(), [0]);

        // It found the log's end at slot 1, before that was written and trimmed.
        let mut ends = [1, 2].into_iter();
        let epoch = Epoch::take(catalog, || Ok(ends.next().unwrap())).unwrap();
        assert_eq!(epoch.next, 3);
        assert_eq!(writer.append("t", rows).unwrap_err().kind(), ErrorKind::Fenced);
    }
}
