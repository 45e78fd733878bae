//! One process at a time writes the log.

use bytes::Bytes;

use crate::files::Catalog;
use crate::log::{Slot, fence, is_written_by};
use crate::record;
use crate::record::proto::{Entry, Part};
use crate::storage::{Claim, LOG, numbered};
use crate::{Error, ErrorKind, Result};

fn fenced() -> Error {
    Error::new(ErrorKind::Fenced, "another process has become this store's streaming writer")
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
        let fence = fence(&writer);
        let mut slot = catch_up()?;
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

    /// Writes the next slot. An error says so if it may be there nonetheless.
    pub fn append(&mut self, catalog: &Catalog, parts: Vec<Part>) -> Result<Slot> {
        self.check_position(catalog)?;
        // What is in doubt may have been flushed and trimmed by now, so its slot can't take other rows.
        if self.is_in_doubt {
            self.write(catalog, &fence(&self.writer))?;
        }
        let mut entry = Entry { parts, ..fence(&self.writer) };
        if !entry.parts.is_empty() {
            entry.store_id = catalog.versions.known().store_id.clone();
        }
        let number = self.write(catalog, &entry).map_err(Error::in_doubt)?;
        Ok(Slot::new(number, entry))
    }

    /// The next slot is also free in a store that has been made again, or that has lost the fence in it.
    /// Rows that went there would be another store's, or never be read.
    fn check_position(&self, catalog: &Catalog) -> Result<()> {
        let keys = [self.next - 1, self.next + 1].map(|slot| numbered(LOG, slot));
        let found = catalog.storage.retrying(|| catalog.storage.get_prefixes(&keys))?;
        let is_last_ours = found[0].as_ref().map(|prefix| is_written_by(prefix, &self.writer));
        let is_overtaken = found[1].is_some();
        if is_last_ours == Some(true) && !is_overtaken {
            return Ok(());
        }
        let manifest = catalog.versions.latest()?;
        if is_overtaken || manifest.log_end > self.next + u64::from(self.is_in_doubt) {
            return Err(fenced());
        }
        match is_last_ours {
            _ if self.next <= manifest.log_start => Ok(()),
            Some(_) => Err(fenced()),
            None => Err(Error::missing(&keys[0])),
        }
    }

    fn write(&mut self, catalog: &Catalog, entry: &Entry) -> Result<u64> {
        let key = numbered(LOG, self.next);
        let bytes = [record::encode(&key, entry)];
        let was_in_doubt = std::mem::replace(&mut self.is_in_doubt, true);
        if let Claim::Theirs(found) = catalog.storage.claim(&key, &bytes)? {
            let found: Entry = record::decode(&key, &found)?;
            if !was_in_doubt || found.writer != self.writer {
                return Err(fenced());
            }
        }
        self.next += 1;
        self.is_in_doubt = false;
        Ok(self.next - 1)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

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
        let catalog = &stalled.catalog;
        assert_eq!(catalog.storage.numbers(LOG, 0).unwrap(), [0]);

        // It found the log's end at slot 1, before that was written and trimmed.
        let mut ends = [1, 2].into_iter();
        let epoch = Epoch::take(catalog, || Ok(ends.next().unwrap())).unwrap();
        assert_eq!(epoch.next, 3);
        assert_eq!(writer.append("t", rows).unwrap_err().kind(), ErrorKind::Fenced);
    }
}
