//! Checks the retained manifests, the log, and every file of the latest version and of the tags.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use bifolio::{FileReader, Query};

use crate::files::Catalog;
use crate::read::State;
use crate::record::proto::{Part, Table};
use crate::storage::{LIST_COPIES, LISTS, LOG, MANIFEST_COPIES, MANIFESTS, number_of, numbered};
use crate::tail::Memtable;
use crate::{Error, ErrorKind, Result, log, record, tags};

/// Something in a store that is damaged or missing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The table that it harms, if that can be told.
    pub table: Option<String>,
    /// Which object it is, and what is wrong with it.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.iter().try_for_each(|table| write!(f, "table {table:?}: "))?;
        f.write_str(&self.message)
    }
}

#[derive(Default)]
struct Problems {
    found: Vec<Problem>,
    /// Tags share files with their tables.
    checked_files: HashSet<String>,
}

impl Problems {
    /// Notes damage and returns `None`. Any other failure is an error, as it says nothing of the store.
    fn note<T>(&mut self, table: Option<&String>, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                self.found.push(Problem { table: table.cloned(), message: error.to_string() });
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn check_file(&mut self, table: &String, key: &str, file: Result<FileReader>) -> Result<()> {
        let found = self.note(Some(table), file.and_then(|file| Ok(file.verify()?)))?;
        for damage in found.unwrap_or_default() {
            let message = format!("{key}: {damage}");
            self.found.push(Problem { table: Some(table.clone()), message });
        }
        Ok(())
    }

    fn check_table(
        &mut self,
        catalog: &Catalog,
        version: u64,
        name: &String,
        table: &Table,
    ) -> Result<()> {
        self.note(Some(name), catalog.overwrites(version, table))?;
        for file in self.note(Some(name), catalog.files(version, table))?.unwrap_or_default() {
            self.note(Some(name), catalog.deleted_rows(version, &[&file]))?;
            for layer in file.layers() {
                if self.checked_files.insert(layer.entry.name.clone()) {
                    let opened = catalog.open(version, layer, catalog.options.reading.clone());
                    self.check_file(name, &layer.key(), opened)?;
                }
            }
        }
        Ok(())
    }

    fn read_table(
        &mut self,
        catalog: &Arc<Catalog>,
        name: &String,
        state: Result<State>,
    ) -> Result<()> {
        let read = state.and_then(|state| read_each_part(catalog, name, state));
        self.note(Some(name), read).map(drop)
    }

    fn read_latest(&mut self, catalog: &Arc<Catalog>) -> Result<()> {
        let memtable = Memtable::default();
        let Some(tail) = self.note(None, memtable.refresh(catalog))? else { return Ok(()) };
        for name in tail.manifest.tables.keys() {
            let state = State::of_files(catalog, &tail.manifest, name);
            self.read_table(catalog, name, state.map(|state| state.with_log(tail.parts_of(name))))?;
        }
        Ok(())
    }

    /// A copy may be missing, as a commit doesn't depend on it.
    fn check_copies(&mut self, catalog: &Catalog, copies: &str, originals: &str) -> Result<()> {
        for object in catalog.storage.list(copies, "")? {
            let key = format!("{copies}/{}", object.name);
            if number_of(copies, &object.name).is_some()
                && let Some(bytes) = catalog.storage.get(&key)?
                && record::decode::<()>(&format!("{originals}/{}", object.name), &bytes).is_err()
            {
                self.found.push(Problem { table: None, message: format!("{key} is damaged") });
            }
        }
        Ok(())
    }
}

pub fn verify(catalog: &Catalog) -> Result<Vec<Problem>> {
    let mut problems = Problems::default();
    problems.note(None, catalog.versions.check_identity())?;
    // With nothing in its caches, as another process would see the store.
    let catalog = &Arc::new(Catalog::new(catalog.storage.clone(), catalog.options.clone()));
    let Some(latest) = problems.note(None, catalog.versions.latest_checked())? else {
        return Ok(problems.found);
    };
    let version = latest.version;
    problems.note(None, catalog.versions.history())?;
    problems.note(None, catalog.lists().get(version, &latest.token_lists))?;
    problems.note(None, catalog.lists().get(version, latest.dropped.as_slice()))?;
    problems.check_copies(catalog, MANIFEST_COPIES, MANIFESTS)?;
    problems.check_copies(catalog, LIST_COPIES, LISTS)?;

    let unread = problems.note(None, log::read(catalog, &log::Cursor::default()))?;
    for slot in unread.iter().flat_map(|unread| &unread.slots) {
        for part in &slot.entry.parts {
            let key = numbered(LOG, slot.number);
            problems.check_file(&part.table, &key, open_part(catalog, &key, part))?;
        }
    }
    for (name, table) in &latest.tables {
        problems.check_table(catalog, version, name, table)?;
    }
    let tags = problems.note(None, catalog.all_tags(version, &latest))?.unwrap_or_default();
    for (key, table) in &tags {
        problems.check_table(catalog, version, &table_of_tag(key), table)?;
    }
    // A read would only meet the same damage again.
    if problems.found.is_empty() {
        problems.read_latest(catalog)?;
        for (key, table) in &tags {
            problems.read_table(
                catalog,
                &table_of_tag(key),
                State::new(catalog, version, table),
            )?;
        }
    }
    Ok(problems.found)
}

fn open_part(catalog: &Catalog, key: &str, part: &Part) -> Result<FileReader> {
    let file = FileReader::from_bytes(part.file.clone(), catalog.options.reading.clone())?;
    if file.num_rows() != part.rows {
        let counts = format!("{} rows where it says {}", file.num_rows(), part.rows);
        return Err(Error::corrupt(format!("{key} has {counts}")));
    }
    Ok(file)
}

fn table_of_tag(key: &str) -> String {
    tags::parts_of(key).map_or(key, |(table, _)| table).into()
}

/// Reads one row of each part, as records that are sound by themselves may still not fit their files.
fn read_each_part(catalog: &Arc<Catalog>, name: &str, state: State) -> Result<()> {
    let snapshot = state.into_snapshot(catalog, name)?;
    let mut first_rows = Vec::new();
    let mut rows = 0u64;
    for part in snapshot.parts.iter().filter(|part| part.len() > 0) {
        first_rows.push(rows);
        rows = rows.saturating_add(part.len());
    }
    let batches = snapshot.dataset()?.scan(Query::new().take(first_rows));
    let read = batches.and_then(|mut batches| batches.try_for_each(|batch| batch.map(drop)));
    read.map_err(|error| snapshot.explain(error))
}
