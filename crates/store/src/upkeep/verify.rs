//! Checks the retained manifests, the log, and every file of the latest version.

use std::fmt;

use bifolio::FileReader;

use crate::files::Catalog;
use crate::ingest::Core;
use crate::storage::{LOG, numbered};
use crate::{ErrorKind, Result, log};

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
struct Problems(Vec<Problem>);

impl Problems {
    fn add(&mut self, table: Option<&String>, message: String) {
        self.0.push(Problem { table: table.cloned(), message });
    }

    /// Notes damage and returns `None`. Any other failure is an error, as it says nothing of the store.
    fn note<T>(&mut self, table: Option<&String>, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                self.add(table, error.to_string());
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn check_file(&mut self, table: &String, key: &str, file: Result<FileReader>) -> Result<()> {
        let damage = self.note(Some(table), file.and_then(|file| Ok(file.verify()?)))?;
        damage
            .iter()
            .flatten()
            .for_each(|damage| self.add(Some(table), format!("{key}: {damage}")));
        Ok(())
    }
}

pub fn verify(core: &Core) -> Result<Vec<Problem>> {
    let mut problems = Problems::default();
    problems.note(None, core.catalog.versions.check_identity())?;
    // With nothing in its caches, as another process would see the store.
    let catalog = &Catalog::new(core.catalog.storage.clone());
    let Some(latest) = problems.note(None, catalog.versions.latest_checked())? else {
        return Ok(problems.0);
    };
    let (version, options) = (latest.version, || core.options.reading.clone());
    problems.note(None, catalog.versions.history())?;
    problems.note(None, catalog.lists(version, &latest.token_lists))?;

    if let Some((_, slots)) = problems.note(None, log::read(catalog, &log::Cursor::default()))? {
        for (slot, part) in
            slots.iter().flat_map(|slot| slot.entry.parts.iter().map(|part| (slot.number, part)))
        {
            let file = FileReader::from_bytes(part.file.clone(), options()).map_err(Into::into);
            problems.check_file(&part.table, &numbered(LOG, slot), file)?;
        }
    }
    for (name, table) in &latest.tables {
        problems.note(Some(name), catalog.covers(version, table))?;
        for file in problems.note(Some(name), catalog.files(version, table))?.unwrap_or_default() {
            problems.check_file(name, &file.key(), catalog.open(version, &file, options()))?;
        }
    }
    Ok(problems.0)
}
