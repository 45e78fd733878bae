//! Deletes what no retained version needs.
//!
//! The clock only picks the floor. That is committed before anything is deleted, and from then on
//! commits refuse what was staged before it, so a stalled process can't bring back a deleted file.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use crate::files::Catalog;
use crate::log::FENCE_LEN;
use crate::record::proto::Manifest;
use crate::storage::{DATA, FLOORS, LISTS, LOG, MANIFESTS, Object, number_of, numbered};
use crate::{ErrorKind, Result};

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
    loop {
        match try_vacuum(catalog, retain) {
            // Another has raised the floor meanwhile.
            Err(error) if error.kind() == ErrorKind::Vacuumed => {}
            result => return result,
        }
    }
}

fn try_vacuum(catalog: &Catalog, retain: Duration) -> Result<Vacuum> {
    let Catalog { storage, versions, .. } = catalog;
    let cutoff = storage.now().checked_sub(retain).unwrap_or(SystemTime::UNIX_EPOCH);
    let wanted = if retain.is_zero() { u64::MAX } else { version_at(catalog, cutoff)? };
    let manifest = versions.commit("vacuum", |manifest| {
        let floor = manifest.floor.max(wanted.min(manifest.version));
        // Files of those commits would be refused now, so their tokens have done their work.
        manifest.token_lists.retain(|list| number_of(&list.name).is_none_or(|base| base >= floor));
        Ok(std::mem::replace(&mut manifest.floor, floor) < floor)
    })?;
    let floor = manifest.floor;
    storage.ensure(&numbered(FLOORS, floor), &[Bytes::from_static(b"floor")])?;
    let needed = needed_names(catalog, &manifest)?;
    let floors = storage.numbers(FLOORS, 0)?;
    let oldest_floor =
        floors[floors.len().saturating_sub(KEPT_FLOORS)..].first().copied().unwrap_or(0);

    let mut done = Vacuum { oldest_version: floor.max(1), ..Vacuum::default() };
    for folder in [MANIFESTS, FLOORS, LOG, LISTS, DATA] {
        let is_garbage = |object: &Object| match (folder, number_of(&object.name)) {
            // A writer that is still at it fails, and tries again.
            (_, None) => object.name.starts_with(".bifolio-") && object.modified <= cutoff,
            (FLOORS, Some(number)) => number < oldest_floor,
            (LOG, Some(slot)) => slot < manifest.log_start && object.size > FENCE_LEN,
            (_, Some(version)) => version < floor && !needed.contains(&object.name),
        };
        let mut garbage = storage.retrying(|| storage.list(folder, ""))?;
        garbage.retain(is_garbage);
        let keys: Vec<_> =
            garbage.iter().map(|object| format!("{folder}/{}", object.name)).collect();
        storage.retrying(|| storage.delete(&keys))?;
        done.objects += keys.len();
        done.bytes += garbage.iter().map(|object| object.size).sum::<u64>();
    }
    Ok(done)
}

/// The version that was the latest at that time, or else the oldest that is retained.
fn version_at(catalog: &Catalog, time: SystemTime) -> Result<u64> {
    let latest = catalog.versions.latest()?;
    let (mut found, mut too_new) = (latest.floor.max(1), latest.version + 1);
    while found + 1 < too_new {
        let middle = found.midpoint(too_new);
        catalog.versions.for_each(middle..=middle, |manifest| {
            *(if manifest.commit().time <= time { &mut found } else { &mut too_new }) = middle;
            Ok(())
        })?;
    }
    Ok(found)
}

/// The names of the lists and files of each version that `latest` retains.
fn needed_names(catalog: &Catalog, latest: &Manifest) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    catalog.versions.for_each(latest.floor.max(1)..=latest.version, |manifest| {
        names.extend(manifest.token_lists.into_iter().map(|list| list.name));
        for mut table in manifest.tables.into_values() {
            names.extend(table.covers.map(|list| list.name));
            table.lists.retain(|list| names.insert(list.name.clone()));
            let lists = catalog.lists(manifest.version, &table.lists)?;
            let files =
                lists.iter().map(AsRef::as_ref).chain(&table.recent).flat_map(|list| &list.files);
            names.extend(files.map(|file| file.name.clone()));
        }
        Ok(())
    })?;
    Ok(names)
}
