//! Checks the retained manifests, the log, and every file of the latest version.

use std::fmt;

use bifolio::FileReader;

use crate::files::Catalog;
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
    /// Notes damage and returns `None`. Any other failure is an error, as it says nothing of the store.
    fn note<T>(&mut self, table: Option<&String>, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                self.0.push(Problem { table: table.cloned(), message: error.to_string() });
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn check_file(&mut self, table: &String, key: &str, file: Result<FileReader>) -> Result<()> {
        let found = self.note(Some(table), file.and_then(|file| Ok(file.verify()?)))?;
        for damage in found.unwrap_or_default() {
            let message = format!("{key}: {damage}");
            self.0.push(Problem { table: Some(table.clone()), message });
        }
        Ok(())
    }
}

pub fn verify(catalog: &Catalog) -> Result<Vec<Problem>> {
    let mut problems = Problems::default();
    problems.note(None, catalog.versions.check_identity())?;
    // With nothing in its caches, as another process would see the store.
    let catalog = &Catalog::new(catalog.storage.clone(), catalog.options.clone());
    let Some(latest) = problems.note(None, catalog.versions.latest_checked())? else {
        return Ok(problems.0);
    };
    let version = latest.version;
    let options = || catalog.options.reading.clone();
    problems.note(None, catalog.versions.history())?;
    problems.note(None, catalog.lists(version, &latest.token_lists))?;

    let unread = problems.note(None, log::read(catalog, &log::Cursor::default()))?;
    for slot in unread.iter().flat_map(|unread| &unread.slots) {
        for part in &slot.entry.parts {
            let file = FileReader::from_bytes(part.file.clone(), options()).map_err(Into::into);
            problems.check_file(&part.table, &numbered(LOG, slot.number), file)?;
        }
    }
    for (name, table) in &latest.tables {
        problems.note(Some(name), catalog.overwrites(version, table))?;
        for file in problems.note(Some(name), catalog.files(version, table))?.unwrap_or_default() {
            problems.check_file(name, &file.key(), catalog.open(version, &file, options()))?;
        }
    }
    Ok(problems.0)
}
