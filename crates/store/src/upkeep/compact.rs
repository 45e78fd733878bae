//! Merges the small files of each partition, keeps their rows in order, and folds edits in.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::FieldRef;
use bifolio::schema::new_name;
use itertools::Itertools;

use super::rewrite::Rewriter;
use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::index::check_indexable;
use crate::read::Part;
use crate::record::proto::{Manifest, Table};
use crate::{Error, ErrorKind, Result};

/// In the background, at least so many files are merged at a time.
const LEAST_MERGED: usize = 16;
/// And the first of them is at most this share of the rest, so that no row is written again often.
const GROWTH: u64 = 4;
/// How often a full compaction goes over a table whose worn files other processes keep changing.
const MOST_PASSES: usize = 8;

/// What a compaction did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compaction {
    /// The files that were merged. They stay until a vacuum.
    pub merged: usize,
    /// The files that took their place.
    pub written: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Only what gains much for the bytes that it writes.
    Cheap,
    Full,
}

/// Some neighbouring files of one partition, and the file that is to take their place.
struct Merge {
    old: Vec<DataFile>,
    new: DataFile,
}

pub fn compact(catalog: &Arc<Catalog>, name: &str, effort: Effort) -> Result<Compaction> {
    let mut done = Compaction::default();
    for _ in 0..MOST_PASSES {
        let has_left_worn_files = pass(catalog, name, effort, &mut done)?;
        // Whoever asks for a full one may count on it to remove deleted values, or to add an index.
        if !has_left_worn_files || effort == Effort::Cheap {
            return Ok(done);
        }
    }
    let message = "other processes kept changing it, so not all of it is compacted";
    Err(Error::conflict(message).in_table(name))
}

/// Returns whether it has left a worn file, as another process changed that meanwhile.
fn pass(catalog: &Arc<Catalog>, name: &str, effort: Effort, done: &mut Compaction) -> Result<bool> {
    let manifest = catalog.versions.latest()?;
    let table = manifest.table(name)?;
    let rewriter =
        Rewriter { catalog, name, version: manifest.version, table: &table.without_files() };
    let mut groups =
        groups(&rewriter, catalog.files(manifest.version, table)?, effort)?.into_iter();
    let mut has_left_worn_files = false;
    while groups.len() > 0 {
        // Small merges share a commit.
        let mut merges = Vec::new();
        let mut bytes = 0;
        while bytes < catalog.options.file_bytes.max(1)
            && let Some(old) = groups.next()
        {
            let new = rewriter.rewrite(old.iter().cloned().map(Part::from).collect())?;
            bytes += new.size();
            merges.push(Merge { old, new });
        }
        let committed = commit(&rewriter, &merges)?;
        for Merge { old, new } in &merges {
            if committed.contains(&new.entry.name) {
                done.merged += old.len();
                done.written += 1;
                continue;
            }
            for file in old {
                has_left_worn_files |= is_worn(catalog, table, file)?;
            }
        }
    }
    Ok(has_left_worn_files)
}

/// Whether a file is worth writing again alone: it has deleted rows or dropped columns, has siblings, or lacks an index.
fn is_worn(catalog: &Catalog, table: &Table, file: &DataFile) -> Result<bool> {
    let names = table.names_since(file.entry.naming);
    let is_dropped_or_lacks_index = |field: &FieldRef| {
        let Some(name) = new_name(&names, field.name()) else { return true };
        let lacks_index = table.index.contains(&name) && !file.entry.indexed.contains(field.name());
        lacks_index && check_indexable(field).is_ok()
    };
    let schema = catalog.schemas.decode(&file.schema)?;
    let is_edited = file.deleted_rows() > 0 || !file.siblings.is_empty();
    Ok(is_edited || schema.fields().iter().any(is_dropped_or_lacks_index))
}

/// The runs of files that are to become one each.
fn groups(rewriter: &Rewriter, files: Vec<DataFile>, effort: Effort) -> Result<Vec<Vec<DataFile>>> {
    let Rewriter { catalog, table, .. } = rewriter;
    let mut partitions = BTreeMap::<_, Vec<DataFile>>::new();
    for file in files {
        partitions.entry(file.entry.partition.clone()).or_default().push(file);
    }
    let runs =
        partitions.into_values().flat_map(|it| runs_that_fit(it, catalog.options.file_bytes));
    if effort == Effort::Cheap {
        return Ok(runs.filter_map(cheap_end).collect());
    }
    let mut groups = Vec::new();
    for run in runs {
        if run.len() > 1 || is_worn(catalog, table, &run[0])? {
            groups.push(run);
        }
    }
    Ok(groups)
}

/// About what a file's rows take that aren't deleted.
fn live_bytes(file: &DataFile) -> u64 {
    (u128::from(file.size()) * u128::from(file.live_rows()) / u128::from(file.entry.rows.max(1)))
        as u64
}

fn runs_that_fit(files: Vec<DataFile>, file_bytes: u64) -> Vec<Vec<DataFile>> {
    // Merging a file that is half full would rewrite much to gain little.
    let is_small = |file: &DataFile| live_bytes(file) < file_bytes / 2;
    let mut runs = Vec::new();
    let mut files = files.into_iter().peekable();
    while let Some(first) = files.next() {
        let mut free = is_small(&first).then(|| file_bytes - live_bytes(&first));
        let mut run = vec![first];
        while let Some(next) = files.next_if(|it| is_small(it) && Some(live_bytes(it)) <= free) {
            free = free.map(|free| free - live_bytes(&next));
            run.push(next);
        }
        runs.push(run);
    }
    runs
}

/// The longest end of a run that is worth merging in the background.
fn cheap_end(mut run: Vec<DataFile>) -> Option<Vec<DataFile>> {
    let mut rest: u64 = run.iter().map(live_bytes).sum();
    let start = run.iter().map(live_bytes).position(|bytes| {
        rest -= bytes;
        bytes <= rest / GROWTH
    })?;
    Some(run.split_off(start)).filter(|end| end.len() >= LEAST_MERGED)
}

/// Returns the names of the new files that are in the table. It leaves out a merge whose old files have been
/// changed or taken meanwhile.
fn commit(rewriter: &Rewriter, merges: &[Merge]) -> Result<HashSet<String>> {
    let Rewriter { catalog, name, .. } = rewriter;
    let count: usize = merges.iter().map(|merge| merge.old.len()).sum();
    let mut committed = Vec::<&Merge>::new();
    let change = |manifest: &mut Manifest| {
        committed.clear();
        let base = manifest.base();
        let floor = manifest.floor;
        let table = manifest.tables.get_mut(*name);
        let Some(table) = table.filter(|it| it.reshaped == rewriter.table.reshaped) else {
            return Ok(false);
        };
        let files = catalog.files(base.version, table)?;
        let files = HashMap::<_, _>::from_iter(files.iter().map(|file| (&file.entry.name, file)));
        let is_current = |file: &DataFile| files.get(&file.entry.name) == Some(&file);
        committed.extend(merges.iter().filter(|merge| is_current(&merge.new)));
        let fitting = Vec::from_iter(merges.iter().filter(|it| it.old.iter().all(is_current)));
        if fitting.iter().any(|merge| merge.new.is_staged_before(floor)) {
            return Err(Error::new(ErrorKind::Vacuumed, "a vacuum overtook the compaction"));
        }
        // Rows of several schemas may not have been flushed in the order in which they came.
        if fitting.iter().any(|merge| !merge.old.iter().map(|file| &file.schema).all_equal()) {
            catalog.drop_range_index(table)?;
        }
        let new = fitting.iter().map(|merge| merge.new.clone()).collect();
        let old = fitting.iter().flat_map(|merge| &merge.old).map(|file| file.entry.name.clone());
        if !fitting.is_empty() {
            catalog.change_files(base, table, new, old.collect())?;
        }
        committed.extend(&fitting);
        Ok(!fitting.is_empty())
    };
    catalog.versions.commit(&format!("compact {count} files of {name:?}"), change)?;
    Ok(committed.iter().map(|merge| merge.new.entry.name.clone()).collect())
}
