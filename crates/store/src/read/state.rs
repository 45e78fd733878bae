//! Finds what a table has now, or had in a version or a tag.

use std::sync::Arc;

use super::part::{Part, Source};
use super::snapshot::Snapshot;
use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::record::proto::{self, Manifest};
use crate::tail::{Fragment, Memtable};
use crate::version::{Moment, Version};
use crate::{Error, Result};

/// The manifests that are read at a time, in search of rows that have left the log.
const MANIFESTS_AT_ONCE: usize = 32;

/// A table at one moment.
pub struct State {
    /// A version of the store that needs all of it.
    pub version: u64,
    pub exact_version: Version,
    pub table: proto::Table,
    pub files: Vec<DataFile>,
    /// The rows that were in the log, wherever they are now.
    pub logged: Vec<Part>,
}

/// Rows that were in one slot under one key.
struct Logged {
    slot: u64,
    key: String,
    part: Part,
}

impl From<proto::Part> for Logged {
    fn from(part: proto::Part) -> Self {
        Self { slot: part.slot, key: part.key.clone(), part: Fragment::of(part).into() }
    }
}

impl State {
    /// Without the rows in the log.
    pub fn of_files(catalog: &Catalog, manifest: &Manifest, name: &str) -> Result<Self> {
        Self::new(catalog, manifest.version, manifest.table(name)?)
    }

    /// The files of a table of that version.
    pub fn new(catalog: &Catalog, version: u64, table: &proto::Table) -> Result<Self> {
        Ok(Self {
            files: catalog.files(version, table)?,
            exact_version: version.into(),
            table: table.without_files(),
            logged: Vec::new(),
            version,
        })
    }

    /// With every append that has returned, in any process.
    pub fn latest(catalog: &Catalog, memtable: &Memtable, name: &str) -> Result<Self> {
        loop {
            let (manifest, parts) = memtable.snapshot(catalog, name)?;
            match Self::of_files(catalog, &manifest, name) {
                Err(error) if error.is_vacuumed() => continue,
                state => return Ok(state?.with_log(parts)),
            }
        }
    }

    /// Adds all the table's parts of the log.
    pub fn with_log(mut self, parts: Vec<proto::Part>) -> Self {
        if let Some(last) = parts.last() {
            let rows = parts.iter().map(|part| part.rows).fold(0, u64::saturating_add);
            let log_end = last.slot + 1;
            self.exact_version.0 = Moment::Logged { commit: self.version, rows, log_end };
        }
        self.logged = parts.into_iter().map(|part| Fragment::of(part).into()).collect();
        self
    }

    pub fn at(catalog: &Catalog, memtable: &Memtable, name: &str, at: Version) -> Result<Self> {
        let state = match &at.0 {
            Moment::Commit(commit) => Self::of_files(catalog, &retained(catalog, *commit)?, name)?,
            Moment::Logged { commit, rows, log_end } => {
                let state = Self::of_files(catalog, &retained(catalog, *commit)?, name)?;
                let logged = logged_before(catalog, memtable, name, *commit, *log_end)?;
                if logged.iter().map(Part::len).fold(0, u64::saturating_add) != *rows {
                    let problem = format!(
                        "version {at} is of another table, or the first release has flushed its rows"
                    );
                    return Err(Error::invalid(problem).in_table(name));
                }
                Self { logged, ..state }
            }
            Moment::Tag(tag) => {
                let latest = catalog.versions.latest()?;
                latest.table(name)?;
                let tags = catalog.tags(latest.version, &latest, name)?;
                let unknown = || Error::invalid(format!("there is no tag {tag:?}")).in_table(name);
                Self::new(catalog, latest.version, tags.get(tag).ok_or_else(unknown)?)?
            }
        };
        Ok(Self { exact_version: at, ..state })
    }

    pub fn into_snapshot(self, catalog: &Arc<Catalog>, name: &str) -> Result<Snapshot> {
        let parts = self.files.into_iter().map(Part::from).chain(self.logged).collect();
        let mut snapshot = Snapshot::new(catalog.clone(), name, self.version, &self.table, parts)?;
        snapshot.exact_version = self.exact_version;
        Ok(snapshot)
    }
}

fn retained(catalog: &Catalog, version: u64) -> Result<Manifest> {
    let latest = catalog.versions.latest()?;
    if version == 0 || version > latest.version {
        let message = format!("there is no version {version}: the latest is {}", latest.version);
        return Err(Error::invalid(message));
    }
    if version < latest.floor {
        return Err(Error::vacuumed(version));
    }
    let mut found = Manifest::default();
    catalog.versions.for_each(version..=version, |manifest| {
        found = manifest;
        Ok(())
    })?;
    if found.is_stand_in {
        return Err(Error::corrupt(format!("version {version} was lost, as a repair has found")));
    }
    catalog.versions.with_tables(found)
}

/// The rows of a table in the slots before `log_end` that weren't in the files of `version`. Each is still in
/// the log, or a later commit tells where it went.
fn logged_before(
    catalog: &Catalog,
    memtable: &Memtable,
    name: &str,
    version: u64,
    log_end: u64,
) -> Result<Vec<Part>> {
    let tail = memtable.refresh(catalog)?;
    let mut found = Vec::from_iter(tail.parts_of(name).into_iter().map(Logged::from));
    let latest = tail.manifest.version;
    drop(tail);
    let mut log_start = 0;
    for first in (version + 1..=latest).step_by(MANIFESTS_AT_ONCE) {
        if log_start >= log_end {
            break;
        }
        let last = latest.min(first + MANIFESTS_AT_ONCE as u64 - 1);
        catalog.versions.for_each(first..=last, |manifest| {
            if std::mem::replace(&mut log_start, manifest.log_start) < log_end {
                found.extend(taken_from_log(catalog, manifest, name)?);
            }
            Ok(())
        })?;
    }
    found.retain(|logged| logged.slot < log_end);
    found.sort_by(|a, b| (a.slot, &a.key).cmp(&(b.slot, &b.key)));
    let mut parts = Vec::from_iter(found.into_iter().map(|logged| logged.part));
    parts.dedup_by(|next, last| {
        let goes_on = next.file().is_some() && next.file() == last.file();
        if goes_on {
            last.rows.end = next.rows.end;
        }
        goes_on
    });
    Ok(parts)
}

/// The rows of a table that one commit has flushed or dropped.
fn taken_from_log(catalog: &Catalog, stored: Manifest, name: &str) -> Result<Vec<Logged>> {
    let dropped = catalog.lists().get(stored.version, stored.dropped.as_slice())?;
    let dropped = dropped.iter().flat_map(|list| &list.parts).filter(|part| part.table == name);
    let mut found = Vec::from_iter(dropped.cloned().map(Logged::from));
    if stored.flushed.iter().all(|flushed| flushed.table != name) {
        return Ok(found);
    }
    let manifest = catalog.versions.with_tables(stored)?;
    let files = catalog.files(manifest.version, manifest.table(name)?)?;
    for flushed in manifest.flushed.iter().filter(|flushed| flushed.table == name) {
        let Some(file) = files.iter().rfind(|file| file.entry.name == flushed.file) else {
            continue;
        };
        let mut slot = 0u64;
        let mut start = 0u64;
        for (&step, &count) in flushed.slots.iter().zip(&flushed.rows) {
            slot = slot.saturating_add(step);
            let rows = start..start.saturating_add(count);
            start = rows.end;
            let part = Part { source: Source::File(file.clone()), rows, deleted: 0 };
            found.push(Logged { slot, key: flushed.key.clone(), part });
        }
    }
    Ok(found)
}
