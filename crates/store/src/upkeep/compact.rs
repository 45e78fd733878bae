//! Merges small files of one schema and partition, and keeps their rows in order.

use std::collections::{BTreeMap, HashSet};

use bifolio::Query;
use itertools::Itertools;

use crate::files::{Catalog, DataFile};
use crate::record::proto::Manifest;
use crate::storage::NewFile;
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

pub fn compact(catalog: &Catalog, name: &str) -> Result<Compaction> {
    let manifest = catalog.versions.latest()?;
    let table = manifest.table(name)?;
    let mut done = Compaction::default();
    for group in groups(catalog.files(manifest.version, table)?, catalog.options.file_bytes) {
        let merged = merge(catalog, manifest.version, &group)?;
        if swap(catalog, name, &group, &merged)? {
            done = Compaction { merged: done.merged + group.len(), written: done.written + 1 };
        }
    }
    Ok(done)
}

/// Runs of two or more files that have no other of their schema and partition between them, and fit in one.
fn groups(files: Vec<DataFile>, file_bytes: u64) -> Vec<Vec<DataFile>> {
    let mut alike = BTreeMap::<_, Vec<DataFile>>::new();
    for file in files {
        alike.entry((file.schema.clone(), file.entry.partition.clone())).or_default().push(file);
    }
    // Merging a file that is half full would rewrite much to gain little.
    let is_small = |file: &DataFile| file.entry.bytes < file_bytes / 2;
    let mut groups = Vec::new();
    for mut files in alike.into_values().map(|files| files.into_iter().peekable()) {
        while let Some(first) = files.next() {
            let mut free = if is_small(&first) { file_bytes - first.entry.bytes } else { 0 };
            let mut group = vec![first];
            while let Some(next) = files.next_if(|it| is_small(it) && it.entry.bytes <= free) {
                free -= next.entry.bytes;
                group.push(next);
            }
            groups.extend((group.len() > 1).then_some(group));
        }
    }
    groups
}

fn merge(catalog: &Catalog, version: u64, group: &[DataFile]) -> Result<DataFile> {
    let scans = group.iter().map(|file| {
        let explain =
            move |error: bifolio::Error| catalog.explain(error.into(), version, &file.key());
        let batches = catalog.open(version, file, catalog.options.rereading())?.scan(Query::new());
        Ok(batches.map_err(explain)?.map(move |batch| batch.map_err(explain)))
    });
    let options = catalog.options.bulk_writing();
    let schema = catalog.schemas.decode(&group[0].schema)?;
    let batches = &mut scans.flatten_ok().map(Result::flatten);
    let mut merged = catalog.stage(NewFile { schema, options, batches })?;
    merged.entry.order = group[0].entry.order;
    Ok(merged.in_partition(group[0].entry.partition.clone()))
}

/// Returns false if another compaction has taken some of the files.
fn swap(catalog: &Catalog, name: &str, group: &[DataFile], merged: &DataFile) -> Result<bool> {
    let mut is_in = false;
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
