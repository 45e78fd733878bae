//! Mends the log, with a fence in each slot that is damaged or missing.

use bifolio::{FileReader, ReaderOptions};

use super::records::decode;
use super::site::{Site, fault};
use crate::files::Catalog;
use crate::log::{self, Cursor, fence};
use crate::record::{self, proto};
use crate::rows::Contents;
use crate::storage::{LOG, numbered};
use crate::{ErrorKind, Result};

pub fn mend(site: &mut Site) -> Result<()> {
    let catalog = site.catalog.clone();
    let manifest = catalog.versions.latest()?;
    let listed = catalog.storage.numbers(LOG, manifest.log_start)?;
    let end = listed.last().map_or(0, |last| last + 1).max(manifest.log_end);
    // Backwards, as a fence has to have the writer of the slot after it.
    let mut writer = catalog.storage.random()?.to_vec().into();
    for slot in (manifest.log_start..end).rev() {
        let key = numbered(LOG, slot);
        let bytes = catalog.storage.get(&key)?;
        let entry = decode::<proto::Entry>(&key, bytes.as_deref().unwrap_or_default())?;
        match entry.filter(|it| it.store_id.is_empty() || it.store_id == manifest.store_id) {
            Some(entry) if entry.parts.is_empty() => {
                writer = catalog.storage.random()?.to_vec().into()
            }
            Some(entry) => writer = entry.writer,
            None => {
                site.replace(&key, record::encode(&key, &fence(&writer)))?;
                let loss = "the appends in it are lost, but for those that are in files";
                site.report(&key, None, format!("{}: {loss}", fault(bytes.is_some())));
            }
        }
    }
    Ok(())
}

/// A manifest that is lost may have been the one with the tables and the columns for some rows in the log.
pub fn admit_logged_rows(catalog: &Catalog) -> Result<()> {
    let slots = log::read(catalog, &Cursor::default())?.slots;
    let admit = |manifest: &mut proto::Manifest| {
        let mut is_changed = false;
        for part in slots.iter().flat_map(|slot| &slot.entry.parts) {
            let naming = manifest.tables.get(&part.table).map_or(0, proto::Table::naming);
            let schema =
                FileReader::from_bytes(part.file.clone(), ReaderOptions::default())?.schema()?;
            if part.naming >= naming {
                is_changed |=
                    match manifest.admit(catalog, &part.table, &Contents::new(schema, None)) {
                        // It was let in with only nulls, in a column of another type.
                        Err(error) if error.kind() == ErrorKind::InvalidInput => false,
                        is_widened => is_widened?,
                    };
            }
        }
        Ok(is_changed)
    };
    catalog.versions.commit("repair the tables of the rows in the log", admit).map(drop)
}
