//! Deletes what no retained version needs.
//!
//! The clock only picks the floor. That is committed before anything is deleted, and from then on
//! commits refuse what was staged before it, so a stalled process can't bring back a deleted file.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::needed::Needed;
use crate::files::Catalog;
use crate::log::FENCE_LEN;
use crate::record::proto::{ListReference, Manifest, Tiers};
use crate::storage::{
    DATA, FLOORS, LIST_COPIES, LISTS, LOG, MANIFEST_COPIES, MANIFESTS, Object, is_temporary,
    number_of, numbered,
};
use crate::{Commit, Error, Result};

/// A listing that runs while floors come and go still has to see a recent one.
const KEPT_FLOORS: usize = 4;

/// What a vacuum did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vacuum {
    /// The oldest version that can still be read.
    pub oldest_version: u64,
    /// The objects that it deleted.
    pub objects: usize,
    /// Their size.
    pub bytes: u64,
}

pub fn vacuum(catalog: &Catalog, retain: Duration) -> Result<Vacuum> {
    let mut sweeper =
        Sweeper { catalog, now: catalog.storage.now(), retain, done: Vacuum::default() };
    loop {
        match sweeper.run() {
            // Another has raised the floor meanwhile.
            Err(error) if error.is_vacuumed() => {}
            result => return result.map(|()| sweeper.done),
        }
    }
}

struct Sweeper<'a> {
    catalog: &'a Catalog,
    now: SystemTime,
    retain: Duration,
    done: Vacuum,
}

impl Sweeper<'_> {
    fn run(&mut self) -> Result<()> {
        let floor = match self.retain {
            Duration::ZERO => u64::MAX,
            _ => self.oldest_to_retain(&self.catalog.versions.history()?),
        };
        let mut committed = self.commit_floor(floor);
        if committed.as_ref().is_err_and(Error::is_out_of_space) {
            self.sweep_without_commit(floor)?;
            committed = self.commit_floor(floor);
        }
        match committed {
            Ok(manifest) => self.sweep(&manifest, manifest.floor, &HashSet::new()),
            Err(error) if error.is_out_of_space() && self.done.objects > 0 => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn is_expired(&self, time: SystemTime) -> bool {
        self.now.duration_since(time).is_ok_and(|age| age >= self.retain)
    }

    /// The last version that is known to be older than `retain`, or else the first.
    fn oldest_to_retain(&self, history: &[Commit]) -> u64 {
        let mut oldest = history.first().map_or(1, |commit| commit.version);
        let mut last_time = None;
        for Commit { version, time, .. } in history {
            // A time before that of an earlier version comes from a clock that had stepped back, and one far
            // in the future from a clock that was ahead. Neither tells how old its version is.
            let is_far_ahead = time.duration_since(self.now).is_ok_and(|lead| lead > self.retain);
            if is_far_ahead || Some(time) < last_time {
                continue;
            }
            if !self.is_expired(*time) {
                break;
            }
            oldest = *version;
            last_time = Some(time);
        }
        oldest
    }

    fn commit_floor(&self, wanted: u64) -> Result<Arc<Manifest>> {
        self.catalog.versions.commit("vacuum", |manifest| {
            let floor = manifest.floor.max(wanted.min(manifest.version));
            // Tokens last while their commit is retained, and a list is named for the version before that.
            manifest.token_lists.retain(|list| !is_written_before(list, floor.saturating_sub(1)));
            if floor > manifest.floor {
                self.forget_hidden_entries(manifest, floor)?;
            }
            Ok(std::mem::replace(&mut manifest.floor, floor) < floor)
        })
    }

    /// The statistics of a file that is gone hold some of its values. So tiers that hide any entry are written
    /// anew, once their oldest list has been there for as long as versions are retained.
    fn forget_hidden_entries(&self, manifest: &mut Manifest, floor: u64) -> Result<()> {
        let catalog = self.catalog;
        let base = manifest.base();
        let whole_if_due = |tiers: &Tiers| {
            if !tiers.lists.first().is_some_and(|list| is_written_before(list, floor)) {
                return Ok::<_, Error>(None);
            }
            let whole = catalog.merged(base.version, tiers)?;
            Ok((tiers.stored_len() > whole.len() as u64).then_some(whole))
        };
        for table in manifest.tables.values_mut() {
            if let Some(whole) = whole_if_due(&table.file_tiers())? {
                *table = table.without_files();
                catalog.change_files(base, table, whole.data_files()?, Vec::new())?;
            }
        }
        if let Some(whole) = whole_if_due(&manifest.tags.clone().unwrap_or_default())? {
            manifest.tags = None;
            catalog.change_tags(manifest, &whole)?;
        }
        // This very commit may hide some of the tables' entries.
        let oldest_of_tables = manifest.table_tiers.as_ref().and_then(|tiers| tiers.lists.first());
        if oldest_of_tables.is_some_and(|list| is_written_before(list, floor)) {
            manifest.table_tiers = None;
        }
        Ok(())
    }

    /// For a full disk. Staged files have to stay, as a commit would still take them. But what was once
    /// committed and then replaced never comes back, unless the store has had a tag or a restore.
    fn sweep_without_commit(&mut self, wanted: u64) -> Result<()> {
        let Catalog { storage, versions, .. } = self.catalog;
        let retained = versions.retained()?;
        storage.sync(MANIFESTS)?;
        let floor = wanted.clamp(*retained.start(), *retained.end());
        let once_committed = names_in(self.catalog, *retained.start()..=floor)?;
        storage.ensure(&numbered(FLOORS, floor), &[])?;
        // A restore that this doesn't show yet will see that floor.
        let latest = versions.latest()?;

        self.sweep(&latest, floor, &once_committed)
    }

    /// Gives up the versions below `floor`. Of the lists and files that no other needs, it deletes those
    /// that are older than the manifest's own floor, or among `once_committed`.
    fn sweep(
        &mut self,
        manifest: &Manifest,
        floor: u64,
        once_committed: &HashSet<String>,
    ) -> Result<()> {
        let Catalog { storage, versions, .. } = self.catalog;
        // An empty file takes no block of a disk.
        storage.ensure(&numbered(FLOORS, floor), &[])?;
        let needed = names_in(self.catalog, floor..=manifest.version)?;
        let floors = storage.numbers(FLOORS, 0)?;
        let oldest_floor = floors.iter().rev().take(KEPT_FLOORS).min().copied().unwrap_or(0);
        self.done.oldest_version = floor;
        // Until the floor is committed, a tag or a restore may still bring in what the versions below it have.
        let may_be_recalled = manifest.recalls && floor > manifest.floor;

        // A copy goes first, or a repair would take its original for lost.
        for folder in [MANIFEST_COPIES, MANIFESTS, FLOORS, LOG, LIST_COPIES, LISTS, DATA] {
            let is_garbage = |object: &Object| match (folder, number_of(folder, &object.name)) {
                // A writer that is still at it fails, and tries again.
                (_, None) => is_temporary(&object.name) && self.is_expired(object.modified),
                (MANIFESTS | MANIFEST_COPIES, Some(version)) => version < floor,
                (FLOORS, Some(version)) => version < oldest_floor,
                (LOG, Some(slot)) => slot < manifest.log_start && object.size > FENCE_LEN,
                _ if may_be_recalled || needed.contains(&object.name) => false,
                (_, Some(base)) => base < manifest.floor || once_committed.contains(&object.name),
            };
            let mut garbage = storage.retrying(|| storage.list(folder, ""))?;
            garbage.retain(is_garbage);
            let keys: Vec<_> =
                garbage.iter().map(|object| format!("{folder}/{}", object.name)).collect();
            versions.check_identity()?;
            storage.retrying(|| storage.delete(&keys))?;
            self.done.objects += keys.len();
            self.done.bytes += garbage.iter().map(|object| object.size).sum::<u64>();
        }
        Ok(())
    }
}

fn is_written_before(list: &ListReference, floor: u64) -> bool {
    number_of(LISTS, &list.name).is_some_and(|base| base < floor)
}

/// The names of the lists and files of some versions.
fn names_in(catalog: &Catalog, versions: RangeInclusive<u64>) -> Result<HashSet<String>> {
    Needed::by(catalog, versions, &mut |_| Ok(()))
}
