//! One process at a time writes the log.

use bytes::Bytes;

use crate::files::Catalog;
use crate::log::{Slot, fence, is_written_by};
use crate::record;
use crate::record::proto::{Entry, Part};
use crate::storage::{Claim, LOG, numbered};
use crate::{Error, ErrorKind, Result, barrier};

fn fenced() -> Error {
    let message = "another process has become this store's streaming writer; for several processes \
                   to append at once, open the store in each with the option `shared`";
    Error::new(ErrorKind::Fenced, message)
}

/// What has become of the next slot.
pub enum Written {
    Slot(Slot),
    /// It holds a barrier for this version, and the rows are yet to be written.
    Barrier(u64),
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
    pub fn append(&mut self, catalog: &Catalog, parts: Vec<Part>) -> Result<Written> {
        if let Some(version) = self.check_position(catalog)? {
            self.advance();
            return Ok(Written::Barrier(version));
        }
        // What is in doubt may have been flushed and trimmed by now, so its slot can't take other rows.
        if self.is_in_doubt
            && let Written::Barrier(version) = self.write(catalog, fence(&self.writer))?
        {
            return Ok(Written::Barrier(version));
        }
        let mut entry = Entry { parts, ..fence(&self.writer) };
        if !entry.parts.is_empty() {
            entry.store_id = catalog.versions.known().store_id.clone();
        }
        self.write(catalog, entry).map_err(Error::in_doubt)
    }

    /// The next slot is also free in a store that has been made again, or that has lost the fence in it.
    /// Rows that went there would be another store's, or never be read.
    ///
    /// Returns the version of a barrier, if it finds one in the next slot.
    fn check_position(&self, catalog: &Catalog) -> Result<Option<u64>> {
        let prefixes = |slots: [u64; 2]| {
            let keys = slots.map(|slot| numbered(LOG, slot));
            catalog.storage.retrying(|| catalog.storage.get_prefixes(&keys))
        };
        let found = prefixes([self.next - 1, self.next + 1])?;
        let is_ours =
            |it: &Bytes| is_written_by(it, &self.writer) || barrier::version_in(it).is_some();
        let is_last_ours = found[0].as_ref().map(is_ours);
        let is_overtaken = found[1].is_some();
        if is_last_ours == Some(true) && !is_overtaken {
            return Ok(None);
        }
        let manifest = catalog.versions.latest()?;
        if is_overtaken || manifest.log_end > self.next + u64::from(self.is_in_doubt) {
            let ahead = prefixes([self.next, self.next + 1])?;
            let barrier_at = |at: usize| barrier::version_in(ahead[at].as_ref()?);
            return match barrier_at(0) {
                None if self.is_in_doubt && barrier_at(1).is_some() => Ok(None),
                None => Err(fenced()),
                barrier => Ok(barrier),
            };
        }
        match is_last_ours {
            _ if self.next <= manifest.log_start => Ok(None),
            Some(_) => Err(fenced()),
            None => Err(Error::missing(&numbered(LOG, self.next - 1))),
        }
    }

    fn write(&mut self, catalog: &Catalog, entry: Entry) -> Result<Written> {
        let key = numbered(LOG, self.next);
        let bytes = [record::encode(&key, &entry)];
        let was_in_doubt = std::mem::replace(&mut self.is_in_doubt, true);
        let mut written = Written::Slot(Slot::new(self.next, entry));
        if let Claim::Theirs(found) = catalog.storage.claim(&key, &bytes)? {
            let found: Entry = record::decode(&key, &found)?;
            if let Some(version) = barrier::version_of(&found.writer) {
                written = Written::Barrier(version);
            } else if !was_in_doubt || found.writer != self.writer {
                return Err(fenced());
            }
        }
        self.advance();
        Ok(written)
    }

    fn advance(&mut self) {
        self.next += 1;
        self.is_in_doubt = false;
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
