//! Plans an edit on a snapshot and commits it, again and again until no other has come between the two.
//!
//! An append that comes between doesn't count. It falls after the edit.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::commit::{Once, StagedFiles, Swap};
use crate::data_file::DataFile;
use crate::ingest::Scope;
use crate::partition::{Key, Region};
use crate::read::{Snapshot, State};
use crate::record::proto::{self, Manifest, Overwrite};
use crate::rows::Contents;
use crate::{Error, Result, Store, Table};

const ATTEMPTS: u32 = 40;
/// The longest pause between two, in milliseconds, is two to this power.
const LONGEST_PAUSE: u32 = 9;

/// What one attempt changes.
#[derive(Default)]
pub struct Edit {
    /// Files of the snapshot with more deletions or siblings. One without rows is removed.
    pub changed: Vec<DataFile>,
    pub added: Option<StagedFiles>,
    /// The columns of new siblings.
    pub new_columns: Option<Contents>,
}

impl Store {
    /// `plan` gets a snapshot that has only files, and returns what to change in it.
    pub(super) fn edit(
        &self,
        name: &str,
        operation: &str,
        mut plan: impl FnMut(&Table) -> Result<Edit>,
    ) -> Result<()> {
        let catalog = self.writable()?;
        catalog.versions.known().check_upgradable(catalog)?;
        self.writer.drain()?;
        let _paused = self.compactor.pause();
        for attempt in 0..ATTEMPTS {
            if let Some(snapshot) = self.flushed(name)? {
                let edit = plan(&snapshot).map_err(|error| error.in_table_once(name))?;
                if edit.is_empty() || edit.commit(&snapshot.0, operation)? {
                    return Ok(());
                }
            }
            // At random, so that two edits don't keep meeting.
            let random = u128::from_le_bytes(catalog.storage.random()?) as u64;
            let millis = random % (2 << attempt.min(LONGEST_PAUSE - 1));
            catalog.storage.sleep(Duration::from_millis(millis));
        }
        let message = "other processes kept changing it, so this edit has changed nothing";
        Err(Error::conflict(message).in_table(name))
    }

    /// The table's files once they have every append that has returned. `None` if a later flush has come between,
    /// and may have taken only some rows of an append.
    fn flushed(&self, name: &str) -> Result<Option<Table>> {
        self.writer.flush(Scope::Table(name))?;
        let tail = self.memtable.lock();
        let manifest = tail.manifest.clone();
        let first_slot = tail.parts_of(name).first().map(|part| part.slot);
        drop(tail);
        manifest.check_writable(name)?;
        if first_slot.is_some_and(|slot| slot < manifest.log_end) {
            return Ok(None);
        }
        self.snapshot(name, State::of_files(&self.catalog, &manifest, name)?).map(Some)
    }
}

impl Edit {
    fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.added.is_none() && self.new_columns.is_none()
    }

    /// Returns false if the table is no longer as the snapshot has it.
    fn commit(&self, snapshot: &Snapshot, operation: &str) -> Result<bool> {
        let catalog = &*snapshot.catalog;
        let added = self.added.as_ref().map_or(Ok(Vec::new()), StagedFiles::files)?;
        let new_siblings = self.changed.iter().filter(|_| self.new_columns.is_some());
        let new_siblings = new_siblings.filter_map(|file| file.siblings.last());
        let staged = Vec::from_iter(added.iter().chain(new_siblings).cloned());
        let once = Once { catalog, since: snapshot.version, files: &staged };
        let outcome = once.commit(operation, |manifest| {
            if !self.still_fits(snapshot, manifest)? {
                return Ok(false);
            }
            self.admit(snapshot, manifest)?;
            manifest.upgrade(catalog)?;
            self.apply(snapshot, manifest, added.clone()).map(|()| true)
        });
        Ok(outcome?.is_committed)
    }

    fn still_fits(&self, snapshot: &Snapshot, manifest: &Manifest) -> Result<bool> {
        // A replace in format 1 leaves no stamp, but it writes the overwrites anew.
        let stamps =
            |table: &proto::Table| (table.edited, table.reshaped, table.overwrites.clone());
        let table = manifest.tables.get(&snapshot.name);
        let Some(table) = table.filter(|it| stamps(it) == stamps(&snapshot.stored)) else {
            return Ok(false);
        };
        let files = snapshot.catalog.files(manifest.version - 1, table)?;
        let names = HashSet::<_>::from_iter(files.iter().map(|file| &file.entry.name));
        Ok(self.changed.iter().all(|file| names.contains(&file.entry.name)))
    }

    fn admit(&self, snapshot: &Snapshot, manifest: &mut Manifest) -> Result<()> {
        let Snapshot { catalog, name, .. } = snapshot;
        if let Some(added) = &self.added {
            added.admit(catalog, manifest)?;
        }
        if let Some(new) = &self.new_columns {
            let contents = catalog.contents(manifest.table(name)?)?;
            let wider =
                contents.with_columns(new).map_err(|it| Error::conflict(it).in_table(name))?;
            manifest.set_contents(name, &wider)?;
            // A table that has had no rows may still be waiting for its partition columns.
            catalog.layout(manifest.table(name)?).map_err(|error| error.in_table(name))?;
        }
        Ok(())
    }

    fn apply(
        &self,
        snapshot: &Snapshot,
        manifest: &mut Manifest,
        added: Vec<DataFile>,
    ) -> Result<()> {
        let catalog = &snapshot.catalog;
        let base = manifest.base();
        let version = manifest.version;
        let log_end = manifest.log_end;
        let table = manifest.table_mut(&snapshot.name)?;
        let (mut files, emptied): (Vec<_>, Vec<_>) =
            self.changed.iter().cloned().partition(|file| file.live_rows() > 0);
        files.extend(table.in_next_order(table.named_as_now(added)));
        catalog.change_files(
            base,
            table,
            files,
            emptied.into_iter().map(|it| it.entry.name).collect(),
        )?;
        if self.new_columns.is_some() {
            table.reshaped = version;
            return Ok(());
        }
        table.edited = version;
        table.stale_log_end = log_end;
        catalog.drop_range_index(table)?;
        // These keep each partition present, and change its fingerprint.
        let partitions =
            BTreeSet::from_iter(self.changed.iter().map(|it| it.entry.partition.clone()));
        let overwrite =
            |key: &Key| Overwrite { region: Some(Region::of_key(key)), ..Overwrite::default() };
        let mut swap = Swap::new(catalog.clone(), catalog.layout(table)?, snapshot.version);
        swap.overwrites = partitions.iter().map(overwrite).collect();
        swap.record(base, table, &Vec::from_iter(partitions))
    }
}
