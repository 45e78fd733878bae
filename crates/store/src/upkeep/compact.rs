//! Merges small files of one schema and partition, and keeps their rows in order.

use std::collections::{BTreeMap, HashSet};

use bifolio::Query;

use crate::files::DataFile;
use crate::ingest::Core;
use crate::record::proto::Manifest;
use crate::{Error, ErrorKind, Result};

/// What a compaction did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compaction {
    /// The files that were merged. They stay until a vacuum.
    pub merged: usize,
    /// The files that took their place.
    pub written: usize,
}

pub fn compact(core: &Core, name: &str) -> Result<Compaction> {
    let manifest = core.catalog.versions.latest()?;
    let table = manifest.table(name)?;
    let mut done = Compaction::default();
    for group in groups(core.catalog.files(manifest.version, table)?, core.options.file_bytes) {
        let merged = merge(core, manifest.version, &group)?;
        if swap(core, name, &group, &merged)? {
            done = Compaction { merged: done.merged + group.len(), written: done.written + 1 };
        }
    }
    Ok(done)
}

/// Runs of two or more files that have no other of their schema and partition between them, and fit in one.
fn groups(files: Vec<DataFile>, file_bytes: u64) -> Vec<Vec<DataFile>> {
    let mut alike = BTreeMap::<_, (Vec<Vec<DataFile>>, u64)>::new();
    for file in files {
        let (groups, room) =
            alike.entry((file.schema.clone(), file.entry.partition.clone())).or_default();
        // Merging a file that is half full would rewrite much to gain little.
        let size = if file.entry.bytes < file_bytes / 2 { file.entry.bytes } else { u64::MAX };
        match groups.last_mut() {
            Some(group) if size <= *room => group.push(file),
            _ => {
                groups.push(vec![file]);
                *room = file_bytes;
            }
        }
        *room = room.saturating_sub(size);
    }
    alike.into_values().flat_map(|(groups, _)| groups).filter(|group| group.len() > 1).collect()
}

fn merge(core: &Core, version: u64, group: &[DataFile]) -> Result<DataFile> {
    let catalog = &core.catalog;
    let scans = group.iter().map(|file| {
        let blame = move |error: bifolio::Error| catalog.blame(error.into(), version, &file.key());
        let batches = catalog.open(version, file, core.options.rereading())?.scan(Query::new());
        Ok(batches.map_err(blame)?.map(move |batch| batch.map_err(blame)))
    });
    let options = core.options.bulk_writing();
    let schema = catalog.schemas.decode(&group[0].schema)?;
    let mut merged = catalog.stage(schema, options, &mut crate::rows::chained(scans))?;
    merged.entry.order = group[0].entry.order;
    Ok(merged.in_partition(group[0].entry.partition.clone()))
}

/// Returns false if another compaction has taken some of the files.
fn swap(core: &Core, name: &str, group: &[DataFile], merged: &DataFile) -> Result<bool> {
    let (catalog, mut is_in) = (&core.catalog, false);
    let old: HashSet<&String> = group.iter().map(|file| &file.entry.name).collect();
    catalog.versions.commit(&format!("compact {} files of {name:?}", old.len()), |manifest| {
        let Manifest { tables, version, floor, .. } = manifest;
        let Some(table) = tables.get_mut(name) else { return Ok(false) };
        let files = catalog.files(*version - 1, table)?;
        is_in = files.iter().any(|file| file.entry.name == merged.entry.name);
        if files.iter().filter(|file| old.contains(&file.entry.name)).count() < old.len() {
            return Ok(false);
        }
        if merged.is_staged_before(*floor) {
            return Err(Error::new(ErrorKind::Vacuumed, "a vacuum overtook the compaction"));
        }
        catalog.remove(*version - 1, table, |file| old.contains(&file.name))?;
        catalog.insert(*version - 1, table, vec![merged.clone()])?;
        is_in = true;
        Ok(true)
    })?;
    Ok(is_in)
}
