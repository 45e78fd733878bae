//! Mends the log, with a fence in each slot that is damaged or missing.

use std::collections::BTreeMap;

use bifolio::{FileReader, Query};

use super::records::decode;
use super::site::{Repair, Site, fault};
use crate::files::Catalog;
use crate::log::{self, Cursor, fence};
use crate::record::{self, proto};
use crate::rows::Intake;
use crate::storage::{LOG, numbered};
use crate::{Error, ErrorKind, Result};

/// Each gets a fence, so a false end of the log could fill the disk.
const MOST_MISSING_SLOTS: u64 = 1 << 20;

pub fn mend(site: &mut Site) -> Result<()> {
    let catalog = site.catalog.clone();
    let manifest = catalog.versions.latest()?;
    let listed = catalog.storage.numbers(LOG, manifest.log_start)?;
    let end = listed.last().map_or(0, |last| last.saturating_add(1)).max(manifest.log_end);
    let missing = end.saturating_sub(manifest.log_start).saturating_sub(listed.len() as u64);
    if missing > MOST_MISSING_SLOTS {
        return Err(Error::corrupt(format!(
            "the log lacks {missing} slots, which are too many to mend"
        )));
    }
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

/// A commit that is lost may have been the one with the tables and the columns for some rows in the log. Those
/// that no longer fit their table are dropped.
pub fn admit_logged_rows(site: &mut Site) -> Result<()> {
    let catalog = site.catalog.clone();
    let slots = log::read(&catalog, &Cursor::default())?.slots;
    let parts =
        || slots.iter().flat_map(|slot| slot.entry.parts.iter().map(|part| (slot.number, part)));
    let mut refusals = BTreeMap::new();
    catalog.versions.commit("repair", |manifest| {
        for (slot, part) in parts() {
            match admit(&catalog, manifest, part) {
                Err(error) if error.kind() == ErrorKind::InvalidInput => {
                    manifest.watermarks.insert(part.key.clone(), slot + 1);
                    manifest.log_end = manifest.log_end.max(slot + 1);
                    refusals.insert(&part.key, error);
                    site.copy_aside(&numbered(LOG, slot))?;
                }
                admitted => admitted?,
            }
        }
        Ok(true)
    })?;
    let manifest = catalog.versions.known();
    for (slot, part) in parts().filter(|(slot, part)| *slot < manifest.watermark(&part.key)) {
        let Some(cause) = refusals.get(&part.key) else { continue };
        site.repairs.push(Repair {
            object: numbered(LOG, slot),
            table: Some(part.table.clone()),
            lost_rows: Some(part.rows),
            message: format!("has rows that only the lost commit had room for: {cause}"),
        });
    }
    Ok(())
}

fn admit(catalog: &Catalog, manifest: &mut proto::Manifest, part: &proto::Part) -> Result<()> {
    if manifest.tables.get(&part.table).is_some_and(|table| part.naming < table.naming()) {
        return Ok(());
    } else if manifest.partition_by(&part.table).len() != part.partition.len() {
        return Err(Error::invalid("the table had other partition columns"));
    }
    let file = FileReader::from_bytes(part.file.clone(), catalog.options.rereading())?;
    let mut rows = Intake::new(file.scan(Query::new())?.into_reader());
    rows.try_for_each(|batch| batch.map(drop))?;
    manifest.admit(catalog, &part.table, &rows.contents())?;
    // The renamings that are lost have to keep their numbers, or the rows would skip the next ones.
    manifest
        .table_mut(&part.table)?
        .renamings
        .resize(part.naming as usize, proto::Renaming::default());
    Ok(())
}
