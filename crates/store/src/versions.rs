//! The chain of manifests, which is the only commit point.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bytes::Bytes;
use itertools::Itertools;

use crate::lists::Lists;
use crate::partition::to_micros;
use crate::record::proto::{List, Manifest};
use crate::record::{self, FORMAT_2};
use crate::storage::{Claim, DATA, LISTS, LOG, MANIFEST_COPIES, MANIFESTS, Storage, numbered};
use crate::{Commit, Error, ErrorKind, Result, lock};

/// The most bytes of tables in a manifest itself.
const INLINE_TABLES: usize = 16 << 10;

/// A folder's time of change is coarse, and may be the same after this many more commits.
const COMMITS_IN_A_TICK: u64 = 16;

pub struct Versions {
    storage: Arc<dyn Storage>,
    pub lists: Lists,
    /// Version 0 has nothing, and isn't stored.
    newest: Mutex<Arc<Manifest>>,
    /// The time of change that the manifests' folder had when `newest` was known to be its last.
    listed_at: Mutex<Option<SystemTime>>,
}

fn missing_from(version: u64) -> Error {
    Error::corrupt(format!("the manifests from {version} on are missing"))
}

/// What is stored under the number of a version that this process has read.
#[derive(PartialEq)]
enum Stored {
    Same,
    Other,
    Nothing,
}

impl Versions {
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        let lists = Lists::new(storage.clone());
        Self { storage, lists, newest: Mutex::default(), listed_at: Mutex::default() }
    }

    /// The newest version that this process has seen.
    pub fn known(&self) -> Arc<Manifest> {
        lock(&self.newest).clone()
    }

    fn remember(&self, manifest: Arc<Manifest>, listed_at: Option<SystemTime>) -> Arc<Manifest> {
        let mut newest = lock(&self.newest);
        if manifest.version >= newest.version {
            *newest = manifest;
            *lock(&self.listed_at) = listed_at;
        }
        newest.clone()
    }

    fn read(&self, version: u64) -> Result<Option<Manifest>> {
        let key = numbered(MANIFESTS, version);
        self.storage.get(&key)?.map(|bytes| record::decode(&key, &bytes)).transpose()
    }

    /// Gives a stored manifest its `tables`, which in format 2 it has only in tiers.
    pub fn with_tables(&self, mut stored: Manifest) -> Result<Manifest> {
        if let Some(tiers) = &stored.table_tiers {
            stored.tables = self.lists.merged(stored.version, tiers)?.tables;
        }
        Ok(stored)
    }

    /// The stored form of the manifest that follows `base`. If it has no tiers of tables, they start anew.
    fn encode(&self, base: &Manifest, next: &mut Manifest) -> Result<Bytes> {
        let key = numbered(MANIFESTS, next.version);
        if next.store_format() < FORMAT_2 {
            return Ok(record::encode(&key, next));
        }
        let mut tiers = next.table_tiers.take();
        let before = if tiers.is_some() { &base.tables } else { &Default::default() };
        let changed = next.tables.iter().filter(|(name, table)| before.get(*name) != Some(table));
        let change = List {
            tables: changed.map(|(name, table)| (name.clone(), table.clone())).collect(),
            removed: before.keys().filter(|it| !next.tables.contains_key(*it)).cloned().collect(),
            ..List::default()
        };
        self.lists.change(next.base(), tiers.get_or_insert_default(), &change, INLINE_TABLES)?;
        next.table_tiers = tiers;
        let tables = std::mem::take(&mut next.tables);
        let record = record::encode_in(FORMAT_2, &key, next);
        next.tables = tables;
        Ok(record)
    }

    fn compare_with_stored(&self, manifest: &Manifest) -> Result<Stored> {
        let Manifest { version, commit_id, .. } = manifest;
        if *version == 0 {
            return Ok(Stored::Same);
        }
        let identity =
            Manifest { version: *version, commit_id: commit_id.clone(), ..Manifest::default() };
        Ok(match self.storage.get_prefix(&numbered(MANIFESTS, *version))? {
            Some(prefix) if record::starts_with(&prefix, &identity) => Stored::Same,
            Some(_) => Stored::Other,
            None => Stored::Nothing,
        })
    }

    /// A version that is at least as new as any that was committed before the call, and that follows from
    /// those that this process has seen.
    pub fn latest(&self) -> Result<Arc<Manifest>> {
        let known = self.known();
        let mut earlier_floor = 0;
        loop {
            let changed_at = self.storage.changed_at(MANIFESTS)?;
            let version = match earlier_floor {
                0 if self.is_still_last(known.version, changed_at)? => known.version,
                _ => self.storage.numbers(MANIFESTS, known.version)?.pop().unwrap_or(known.version),
            };
            let newer = if version > known.version { self.read(version)? } else { None };
            let stored = self.compare_with_stored(&known)?;
            let floor = self.storage.floor()?;
            if floor > version {
                if floor == earlier_floor {
                    return Err(missing_from(floor));
                }
                earlier_floor = floor;
                continue;
            }
            let is_rewritten = stored == Stored::Other && floor <= known.version;
            let latest = match newer {
                Some(newer) if known.is_of_store(&newer.store_id) && !is_rewritten => {
                    match self.with_tables(newer) {
                        Err(error) if error.is_vacuumed() => continue,
                        newer => Arc::new(newer?),
                    }
                }
                None if version > known.version => return Err(missing_from(version)),
                None if stored == Stored::Same => known,
                _ => return Err(self.explain_lost(&known)?),
            };
            return Ok(self.remember(latest, changed_at));
        }
    }

    /// Trying the next numbers alone would take a run of lost manifests for the end. But it saves a
    /// listing where the folder hasn't changed since the last.
    fn is_still_last(&self, version: u64, changed_at: Option<SystemTime>) -> Result<bool> {
        if changed_at.is_none() || changed_at != *lock(&self.listed_at) {
            return Ok(false);
        }
        let next = (1..=COMMITS_IN_A_TICK).map(|step| numbered(MANIFESTS, version + step));
        Ok(self.storage.get_prefixes(&Vec::from_iter(next))?.iter().all(Option::is_none))
    }

    /// Why the stored manifests don't follow from one that this process has read.
    fn explain_lost(&self, known: &Manifest) -> Result<Error> {
        let Some(last) = self.storage.numbers(MANIFESTS, 0)?.pop() else {
            return Ok(Error::corrupt("the store has been deleted, or has lost its manifests"));
        };
        if self.read(last)?.is_some_and(|last| !known.is_of_store(&last.store_id)) {
            let message = "the store has been deleted and made again, or its manifest replaced, \
                           since it was opened: open it again";
            return Ok(Error::new(ErrorKind::Fenced, message));
        }
        let key = numbered(MANIFESTS, known.version);
        Ok(Error::corrupt(format!("{key} has been lost or replaced since it was read")))
    }

    /// Fails if the store is no longer the one that was opened. It is cheaper than [`Self::latest`].
    pub fn check_identity(&self) -> Result<()> {
        if self.compare_with_stored(&self.known())? != Stored::Same {
            self.latest()?;
        }
        Ok(())
    }

    /// Like [`Self::latest`], but fails if other objects tell of a later version, which is then lost.
    pub fn latest_checked(&self) -> Result<Arc<Manifest>> {
        let latest = self.latest()?;
        let mut needed = self.storage.numbers(DATA, latest.version + 1)?.pop();
        needed = needed.max(self.storage.numbers(MANIFEST_COPIES, latest.version + 1)?.pop());
        for folder in [LOG, LISTS] {
            if latest.version == 0 && !self.storage.numbers(folder, 0)?.is_empty() {
                needed.get_or_insert(1);
            }
        }
        let Some(needed) = needed else { return Ok(latest) };
        // It may have been committed meanwhile.
        let latest = self.latest()?;
        if latest.version < needed {
            let evidence = format!("the store has objects of version {needed}");
            return Err(missing_from(latest.version + 1).within(evidence));
        }
        Ok(latest)
    }

    /// The versions that no vacuum has removed. One on a full disk may not have committed its floor.
    pub fn retained(&self) -> Result<RangeInclusive<u64>> {
        let floor = self.storage.floor()?;
        let latest = self.latest()?;
        Ok(floor.max(latest.floor).max(1)..=latest.version)
    }

    /// The retained versions, oldest first.
    pub fn history(&self) -> Result<Vec<Commit>> {
        let mut commits = Vec::new();
        self.for_each(self.retained()?, |manifest| {
            commits.push(manifest.commit());
            Ok(())
        })?;
        Ok(commits)
    }

    /// Calls `visit` with each of some versions as it is stored, which has to be undone if this fails.
    pub fn for_each(
        &self,
        versions: RangeInclusive<u64>,
        mut visit: impl FnMut(Manifest) -> Result<()>,
    ) -> Result<()> {
        let first = *versions.start();
        let known = self.known();
        let result = versions.chunks(32).into_iter().try_for_each(|some| {
            let keys = Vec::from_iter(some.map(|version| numbered(MANIFESTS, version)));
            for (key, bytes) in keys.iter().zip(self.storage.get_all(&keys)?) {
                let bytes = bytes.ok_or_else(|| Error::missing(key))?;
                let manifest: Manifest = record::decode(key, &bytes)?;
                if !known.is_of_store(&manifest.store_id) {
                    return Err(Error::corrupt(format!("{key} is of another store")));
                }
                visit(manifest)?;
            }
            Ok(())
        });
        if self.storage.floor()? > first { Err(Error::vacuumed(first)) } else { result }
    }

    /// The error for an object that a version needs and that isn't there.
    pub fn explain_missing(&self, version: u64, key: &str) -> Error {
        match self.check_identity().and_then(|()| self.storage.floor()) {
            Ok(floor) if floor > version => Error::vacuumed(version),
            Ok(_) => Error::missing(key),
            Err(error) => error,
        }
    }

    /// Commits what `change` makes of the latest manifest, unless it returns false, and returns a version
    /// with the change in it. A commit can take effect unseen, so `change` must notice its own work.
    pub fn commit(
        &self,
        operation: &str,
        mut change: impl FnMut(&mut Manifest) -> Result<bool>,
    ) -> Result<Arc<Manifest>> {
        loop {
            let base = self.latest()?;
            base.check_writer_version()?;
            let mut next = Manifest {
                commit_id: self.storage.random()?.to_vec().into(),
                time: to_micros(self.storage.now()),
                operation: operation.into(),
                ..base.successor()
            };
            let record = change(&mut next).and_then(|is_changed| {
                is_changed.then(|| self.encode(&base, &mut next)).transpose()
            });
            let record = match record {
                Ok(Some(record)) => record,
                // Its writer may not have got as far as making it last.
                Ok(None) => return self.storage.sync(MANIFESTS).map(|()| base),
                // Its lists are gone, so it is no longer the latest.
                Err(error) if error.is_vacuumed() && self.storage.floor()? > base.version => {
                    continue;
                }
                Err(error) => return Err(error),
            };
            let key = numbered(MANIFESTS, next.version);
            if let Claim::Ours = self.storage.claim(&key, std::slice::from_ref(&record))?
                && self.storage.floor()? <= next.version
            {
                let next = Arc::new(next);
                self.remember(next.clone(), self.storage.changed_at(MANIFESTS).unwrap_or(None));
                if next.store_format() >= FORMAT_2 {
                    self.storage.keep_copy(&numbered(MANIFEST_COPIES, next.version), record);
                }
                return Ok(next);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use arrow_array::{ArrayRef, Int64Array, RecordBatch};

    use super::*;
    use crate::manifest::WRITER_VERSION;
    use crate::{Store, StoreOptions};

    #[test]
    fn a_store_of_a_newer_writer_is_read_but_not_written() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(folder.path(), StoreOptions::default()).unwrap();
        let ids: ArrayRef = Arc::new(Int64Array::from(vec![1]));
        let newer = open();
        let rows = [RecordBatch::try_from_iter([("id", ids)]).unwrap()];
        newer.append("t", rows.clone()).unwrap();
        let raise = |manifest: &mut Manifest| {
            manifest.writer_version = WRITER_VERSION + 1;
            Ok(true)
        };
        newer.catalog.versions.commit("upgrade", raise).unwrap();

        let older = open();
        let vacuumed = older.vacuum(Duration::ZERO).map(drop);
        for result in [older.append("t", rows.clone()), older.flush(), vacuumed] {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Unsupported);
        }
        // Nor has it been fenced.
        newer.append("t", rows).unwrap();
        assert_eq!(older.table("t").unwrap().num_rows(), 2);
    }
}
