//! Mends manifests and lists: from their copies, or else with stand-ins.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use bytes::Bytes;
use itertools::Itertools;

use super::site::{Site, fault};
use crate::files::Catalog;
use crate::record::proto::{List, ListReference, Manifest, Table};
use crate::record::{self, FORMAT_2, Record};
use crate::storage::{DATA, LIST_COPIES, LISTS, MANIFEST_COPIES, MANIFESTS, number_of, numbered};
use crate::tiers::merge;
use crate::upkeep::Needed;
use crate::{Error, Result};

/// A record of a higher format is taken for damaged, and one up to this for that of a later release.
const HIGHEST_LIKELY_FORMAT: u32 = 16;

#[derive(Default)]
pub struct Losses {
    pub has_lost_last: bool,
    pub has_lost_any: bool,
    /// Whether a lost list had entries that earlier versions may have too.
    pub has_lost_entries: bool,
}

/// `None` if the record is damaged.
pub fn decode<M: Record>(key: &str, bytes: &[u8]) -> Result<Option<M>> {
    let later_formats = FORMAT_2 + 1..=HIGHEST_LIKELY_FORMAT;
    match record::decode(key, bytes) {
        Err(error) if record::format_of(bytes).is_some_and(|it| later_formats.contains(&it)) => {
            Err(error)
        }
        decoded => Ok(decoded.ok()),
    }
}

pub fn mend(site: &mut Site) -> Result<Losses> {
    let (store_id, committed_floor) = id_and_floor(site)?;
    let floor = site.catalog.storage.floor()?.max(committed_floor).max(1);
    let is_own = |manifest: &Manifest| manifest.store_id == store_id;
    let last = last_version(site)?.max(floor);
    let mut losses = Losses::default();
    let mut lost = Vec::new();
    let mut before = None;
    let mut of_dropped_rows = BTreeSet::new();
    for version in floor..=last {
        match restore(site, MANIFESTS, MANIFEST_COPIES, &format!("{version:020}"), is_own)? {
            Some(manifest) => {
                of_dropped_rows.extend(manifest.dropped.iter().map(ListReference::key));
                before = Some(manifest);
            }
            None => lost.push(version),
        }
        // Those before the first that is sound have to wait for it.
        if let Some(sound) = &before {
            sound.check_writer_version()?;
            losses.has_lost_last = lost.last() == Some(&last);
            lost.drain(..).try_for_each(|it| stand_in(site, sound, it, it == last))?;
        }
    }
    if before.is_none() {
        return Err(Error::corrupt("none of its manifests is sound, so it can't be repaired"));
    }
    losses.has_lost_any = losses.has_lost_last;

    let catalog = site.catalog.clone();
    let format = before.map_or(0, |manifest| manifest.store_format());
    let mut mend_list = |list: &ListReference| {
        if restore::<List>(site, LISTS, LIST_COPIES, &list.name, |_| true)?.is_some() {
            return Ok(());
        }
        let key = list.key();
        let fault = fault(site.catalog.storage.get(&key)?.is_some());
        let stand_in = if of_dropped_rows.contains(&key) {
            site.report(
                &key,
                Some(0),
                format!("{fault}: some exact versions can't be read any more"),
            );
            List::default()
        } else if let Some(earlier) = rebuild(&site.catalog, list, floor..=last)? {
            losses.has_lost_any = true;
            let lost = list.len.saturating_sub(earlier.len() as u64);
            site.report(
                &key,
                None,
                format!("{fault}: it is built again, but for its last {lost} files"),
            );
            earlier
        } else {
            losses.has_lost_any = true;
            losses.has_lost_entries = true;
            // What it hid in the tiers before it must not come back.
            let hides_earlier = format >= FORMAT_2;
            let more = if hides_earlier { ", with those in the lists before it" } else { "" };
            site.report(&key, None, format!("{fault}: its {} entries are lost{more}", list.len));
            List { hides_earlier, ..List::default() }
        };
        site.replace(&key, record::encode(&key, &stand_in))
    };
    let needed = Needed::by(&catalog, floor..=last, &mut mend_list)?;
    // No version needs these, but `verify` would go on finding their copies damaged.
    for name in names_in(site, LIST_COPIES)?.into_iter().filter(|name| !needed.contains(name)) {
        restore::<List>(site, LISTS, LIST_COPIES, &name, |_| true)?;
    }
    Ok(losses)
}

fn names_in(site: &Site, folder: &str) -> Result<BTreeSet<String>> {
    let names = site.catalog.storage.list(folder, "")?.into_iter().map(|object| object.name);
    Ok(names.filter(|name| number_of(folder, name).is_some()).collect())
}

/// The store's id is that of most manifests, as one of another store passes its checksum too. The floor is the
/// highest that its own have.
fn id_and_floor(site: &Site) -> Result<(Bytes, u64)> {
    let mut claims = Vec::new();
    for folder in [MANIFESTS, MANIFEST_COPIES] {
        for name in names_in(site, folder)? {
            let bytes = site.catalog.storage.get(&format!("{folder}/{name}"))?.unwrap_or_default();
            let manifest = record::decode::<Manifest>(&format!("{MANIFESTS}/{name}"), &bytes);
            claims.extend(manifest.map(|manifest| (manifest.store_id, manifest.floor)));
        }
    }
    let counts = claims.iter().counts_by(|(id, _)| id);
    Ok(claims.iter().max_by_key(|(id, floor)| (counts[id], floor)).cloned().unwrap_or_default())
}

/// The last that any object tells of.
fn last_version(site: &Site) -> Result<u64> {
    let mut last = 0;
    for folder in [MANIFESTS, MANIFEST_COPIES, DATA, LISTS] {
        last = last.max(site.catalog.storage.numbers(folder, 0)?.pop().unwrap_or(0));
    }
    Ok(last)
}

/// Returns a record, if it or its copy is sound. Each of the two mends the other.
fn restore<M: Record>(
    site: &mut Site,
    folder: &str,
    copies: &str,
    name: &str,
    is_own: impl Fn(&M) -> bool,
) -> Result<Option<M>> {
    let key = format!("{folder}/{name}");
    let copy_key = format!("{copies}/{name}");
    let original = site.catalog.storage.get(&key)?;
    let copy = site.catalog.storage.get(&copy_key)?;
    let sound = |bytes: &Option<Bytes>| {
        let bytes = bytes.clone()?;
        Some((record::decode::<M>(&key, &bytes).ok().filter(&is_own)?, bytes))
    };
    match (sound(&original), sound(&copy)) {
        (Some((message, bytes)), sound_copy) => {
            if copy.is_some() && sound_copy.is_none() {
                site.replace(&copy_key, bytes)?;
                site.report(&copy_key, Some(0), "is damaged, and is copied again".into());
            }
            Ok(Some(message))
        }
        (None, Some((message, bytes))) => {
            site.replace(&key, bytes)?;
            let message_text =
                format!("{}, and is restored from its copy", fault(original.is_some()));
            site.report(&key, Some(0), message_text);
            Ok(Some(message))
        }
        (None, None) => {
            decode::<M>(&key, &original.unwrap_or_default())?;
            site.move_aside(&copy_key).map(|()| None)
        }
    }
}

/// Fills the place of a lost manifest with the state of a sound one.
fn stand_in(site: &mut Site, sound: &Manifest, version: u64, is_last: bool) -> Result<()> {
    let key = numbered(MANIFESTS, version);
    let fault = fault(site.catalog.storage.get_prefix(&key)?.is_some());
    let stand_in = Manifest {
        version,
        commit_id: site.catalog.storage.random()?.to_vec().into(),
        operation: "lost, and filled in by a repair".into(),
        is_stand_in: true,
        ..sound.successor()
    };
    site.replace(&key, record::encode_in(stand_in.store_format(), &key, &stand_in))?;
    if is_last {
        let loss = format!("what was committed after version {} is lost", sound.version);
        site.report(&key, None, format!("{fault}: {loss}"));
    } else {
        site.report(&key, Some(0), format!("{fault}: version {version} can't be read any more"));
    }
    Ok(())
}

/// What a list of files took in of earlier tiers, if the commit that wrote it only added files, and the version
/// before that is retained.
fn rebuild(
    catalog: &Catalog,
    list: &ListReference,
    retained: RangeInclusive<u64>,
) -> Result<Option<List>> {
    let base = number_of(LISTS, &list.name).unwrap_or(0);
    if !retained.contains(&base) || base == *retained.end() {
        return Ok(None);
    }
    let mut stored = Vec::new();
    catalog.versions.for_each(base..=base + 1, |manifest| {
        stored.push(manifest);
        Ok(())
    })?;
    let with_tables = stored.into_iter().map(|it| catalog.versions.with_tables(it).ok());
    let Some((Some(before), Some(after))) = with_tables.collect_tuple() else { return Ok(None) };
    let owner = after.tables.iter().find(|(_, table)| table.lists.contains(list));
    let Some((name, table)) = owner.filter(|_| after.only_adds_files() && !before.is_stand_in)
    else {
        return Ok(None);
    };
    let mut taken = before.tables.get(name).map(Table::file_tiers).unwrap_or_default();
    taken.lists.retain(|earlier| !table.lists.contains(earlier));
    let lists = catalog.lists().get(base, &taken.lists)?;
    let lists = Vec::from_iter(lists.iter().map(AsRef::as_ref).chain(&taken.recent));
    merge(&lists, table.lists.len() == 1).map(Some)
}
