//! The chain of manifests, which is the only commit point.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use crate::partition::{from_micros, to_micros};
use crate::record::proto::Manifest;
use crate::record::{self, proto};
use crate::storage::{Claim, FLOORS, MANIFESTS, Storage, numbered};
use crate::{Error, ErrorKind, Result, lock};

/// Trying the next numbers is cheaper than a listing, unless one is far behind.
const MOST_PROBES: u32 = 3;
/// The highest `writer_version` of a manifest that this release can build on without losing any of it.
const WRITER_VERSION: u32 = 0;

/// One version of a store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// It counts from 1.
    pub version: u64,
    /// When it was made, by the clock of the process that made it.
    pub time: SystemTime,
    /// What made it, for people to read.
    pub operation: String,
    /// Who asked, for a replace or a run.
    pub trigger: Option<Trigger>,
}

/// Who asked for a replace or a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trigger {
    /// Somebody, by hand.
    #[default]
    Person,
    /// A schedule.
    Schedule,
}

impl From<Trigger> for proto::Trigger {
    fn from(trigger: Trigger) -> Self {
        match trigger {
            Trigger::Person => Self::Person,
            Trigger::Schedule => Self::Schedule,
        }
    }
}

impl Manifest {
    pub fn commit(&self) -> Commit {
        let trigger = match self.trigger() {
            proto::Trigger::None => None,
            proto::Trigger::Person => Some(Trigger::Person),
            proto::Trigger::Schedule => Some(Trigger::Schedule),
        };
        let (time, operation) = (from_micros(self.time), self.operation.clone());
        Commit { version: self.version, time, operation, trigger }
    }

    pub fn table(&self, name: &str) -> Result<&proto::Table> {
        self.tables.get(name).ok_or_else(|| no_table(name))
    }

    pub fn table_mut(&mut self, name: &str) -> Result<&mut proto::Table> {
        self.tables.get_mut(name).ok_or_else(|| no_table(name))
    }

    pub fn check_writer_version(&self) -> Result<()> {
        if self.writer_version > WRITER_VERSION {
            return Err(Error::unsupported(format!(
                "this release can read the store, but writing it needs a newer one: it has writer \
                 version {}, and this release {WRITER_VERSION}",
                self.writer_version
            )));
        }
        Ok(())
    }

    /// The slot of the log before which all rows of a block's key are in files.
    pub fn watermark(&self, key: &str) -> u64 {
        self.watermarks.get(key).map_or(self.log_start, |&slot| slot.max(self.log_start))
    }
}

pub struct Versions {
    storage: Arc<dyn Storage>,
    /// Version 0 has nothing, and isn't stored.
    newest: Mutex<Arc<Manifest>>,
}

fn no_table(name: &str) -> Error {
    Error::invalid(format!("there is no table {name:?}"))
}

pub fn vacuumed(version: u64) -> Error {
    Error::new(ErrorKind::Vacuumed, format!("version {version} has been removed by a vacuum"))
}

impl Versions {
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        Self { storage, newest: Mutex::default() }
    }

    /// The newest version that this process has seen.
    pub fn known(&self) -> Arc<Manifest> {
        lock(&self.newest).clone()
    }

    fn remember(&self, manifest: Arc<Manifest>) -> Arc<Manifest> {
        let mut newest = lock(&self.newest);
        if manifest.version > newest.version {
            *newest = manifest;
        }
        newest.clone()
    }

    /// Manifests below this may have been deleted, and then made again by a writer that had stalled. So
    /// a manifest is to be believed only if this, read after it, isn't above it.
    pub fn floor(&self) -> Result<u64> {
        Ok(self.storage.numbers(FLOORS, 0)?.pop().unwrap_or(0))
    }

    fn read(&self, version: u64) -> Result<Option<Arc<Manifest>>> {
        let key = numbered(MANIFESTS, version);
        self.storage.get(&key)?.map(|bytes| record::decode(&key, &bytes).map(Arc::new)).transpose()
    }

    /// A version that is at least as new as any that was committed before the call.
    pub fn latest(&self) -> Result<Arc<Manifest>> {
        let mut newest = self.known();
        let (mut probes, mut floor) = (if newest.version == 0 { MOST_PROBES } else { 0 }, 0);
        loop {
            if probes == MOST_PROBES {
                probes = 0;
                if let Some(last) = self.storage.numbers(MANIFESTS, newest.version + 1)?.pop() {
                    newest = self.read(last)?.unwrap_or(newest);
                }
            }
            if let Some(next) = self.read(newest.version.saturating_add(1))? {
                (newest, probes) = (next, probes + 1);
                continue;
            }
            match self.floor()? {
                now if now <= newest.version => return Ok(self.remember(newest)),
                now if now == floor => {
                    return Err(Error::corrupt(format!(
                        "the manifests from {floor} on are missing"
                    )));
                }
                now => (floor, probes) = (now, MOST_PROBES),
            }
        }
    }

    /// Calls `visit` with each of some versions, which has to be undone if this fails.
    pub fn for_each(
        &self,
        versions: std::ops::RangeInclusive<u64>,
        mut visit: impl FnMut(Manifest) -> Result<()>,
    ) -> Result<()> {
        let (first, mut keys) = (*versions.start(), versions.map(|at| numbered(MANIFESTS, at)));
        let mut read_all = || loop {
            let some: Vec<String> = keys.by_ref().take(32).collect();
            if some.is_empty() {
                return Ok(());
            }
            for (key, bytes) in
                some.iter().zip(self.storage.retrying(|| self.storage.get_each(&some))?)
            {
                let bytes = bytes.ok_or_else(|| Error::corrupt(format!("{key} is missing")))?;
                visit(record::decode(key, &bytes)?)?;
            }
        };
        let result = read_all();
        if self.floor()? > first { Err(vacuumed(first)) } else { result }
    }

    /// The error for an object that a version needs and that isn't there.
    pub fn explain_missing(&self, version: u64, key: &str) -> Error {
        match self.floor() {
            Ok(floor) if floor > version => vacuumed(version),
            Ok(_) => Error::corrupt(format!("{key} is missing")),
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
                version: base.version + 1,
                commit_id: self.storage.random()?.to_vec().into(),
                time: to_micros(self.storage.now()),
                trigger: proto::Trigger::None.into(),
                operation: operation.into(),
                ..Manifest::clone(&base)
            };
            match change(&mut next) {
                Ok(true) => {}
                // Its writer may not have got as far as making it last.
                Ok(false) => return self.storage.sync(MANIFESTS).map(|()| base),
                // Its lists are gone, so it is no longer the latest.
                Err(error)
                    if error.kind() == ErrorKind::Vacuumed && self.floor()? > base.version =>
                {
                    continue;
                }
                Err(error) => return Err(error),
            }
            let key = numbered(MANIFESTS, next.version);
            if let Claim::Ours = self.storage.claim(&key, &[record::encode(&key, &next)])?
                && self.floor()? <= next.version
            {
                let next = Arc::new(next);
                self.remember(next.clone());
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
    use crate::{Store, StoreOptions};

    #[test]
    fn a_store_of_a_newer_writer_is_read_but_not_written() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(folder.path(), StoreOptions::default()).unwrap();
        let ids: ArrayRef = Arc::new(Int64Array::from(vec![1]));
        let (newer, rows) = (open(), [RecordBatch::try_from_iter([("id", ids)]).unwrap()]);
        newer.append("t", rows.clone()).unwrap();
        let raise = |manifest: &mut Manifest| {
            manifest.writer_version = WRITER_VERSION + 1;
            Ok(true)
        };
        newer.core.catalog.versions.commit("upgrade", raise).unwrap();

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
