//! Mends the files of tables and of their tags, and keeps each row that is sound.

use std::collections::BTreeMap;

use bifolio::Damage;
use bifolio::schema::new_name;
use roaring::RoaringTreemap;

use super::site::{Repair, Site, fault};
use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::manifest::Base;
use crate::partition::Region;
use crate::record::proto::{Deletions, List, Table};
use crate::storage::{DATA, number_of};
use crate::upkeep::{Needed, Rewriter};
use crate::{Result, tags};

/// What is wrong with a file.
#[derive(Clone)]
struct Harm {
    is_there: bool,
    /// `None` if nothing of it can be read.
    damage: Option<Vec<Damage>>,
}

impl Harm {
    fn find(catalog: &Catalog, version: u64, file: &DataFile) -> Result<Option<Self>> {
        let opened = catalog.open(version, file, catalog.options.rereading());
        match opened.and_then(|reader| Ok(reader.verify()?)) {
            Ok(damage) if damage.is_empty() => Ok(None),
            Ok(damage) => Ok(Some(Self { is_there: true, damage: Some(damage) })),
            Err(error) if error.is_corrupt() => {
                let is_there = catalog.storage.get(&file.key())?.is_some();
                Ok(Some(Self { is_there, damage: None }))
            }
            Err(error) => Err(error),
        }
    }

    /// The rows that need damaged bytes, in the columns that a table still has. It is `None` if all are
    /// lost, as nothing then vouches for their number.
    fn rows(&self, table: &Table, file: &DataFile) -> Option<RoaringTreemap> {
        let names = table.names_since(file.entry.naming);
        let counts =
            |it: &&Damage| it.name.as_ref().is_none_or(|name| new_name(&names, name).is_some());
        let mut rows = RoaringTreemap::new();
        for damage in self.damage.as_ref()?.iter().filter(counts) {
            rows.insert_range(damage.rows.start..damage.rows.end.min(file.entry.rows));
        }
        Some(rows)
    }
}

/// What to change in one table or tag.
#[derive(Default)]
struct Changes {
    files: Vec<DataFile>,
    old: Vec<DataFile>,
}

struct Mender<'a> {
    site: &'a mut Site,
    version: u64,
    /// By key. Tags share files with their tables.
    harms: BTreeMap<String, Option<Harm>>,
}

pub fn mend(site: &mut Site) -> Result<()> {
    let catalog = site.catalog.clone();
    let latest = catalog.versions.latest()?;
    let version = latest.version;
    let mut mender = Mender { site, version, harms: BTreeMap::new() };
    let mut of_tables = BTreeMap::new();
    for (name, table) in &latest.tables {
        of_tables.insert(name, mender.check_table(name, "", table)?);
    }
    let tagged = catalog.all_tags(version, &latest)?;
    let mut of_tags = BTreeMap::new();
    for (key, table) in &tagged {
        let (name, tag) = tags::parts_of(key).unwrap_or_default();
        of_tags.insert(key, mender.check_table(name, &format!("in the tag {tag:?}, "), table)?);
    }
    of_tables.retain(|_, changes| !changes.old.is_empty());
    of_tags.retain(|_, changes| !changes.old.is_empty());
    if of_tables.is_empty() && of_tags.is_empty() {
        return Ok(());
    }

    let Mender { site, harms, .. } = mender;
    let damaged = Vec::from_iter(harms.into_iter().filter_map(|(key, harm)| harm.map(|_| key)));
    // Before the commit, after which a vacuum would delete them.
    damaged.iter().try_for_each(|key| site.copy_aside(key))?;
    catalog.versions.commit("repair", |manifest| {
        let base = manifest.base();
        let stamp = manifest.stamp();
        for (name, changes) in &of_tables {
            let table = manifest.table_mut(name)?;
            changes.apply(&catalog, base, table)?;
            table.reshaped = stamp;
        }
        let mut change = List::default();
        for (&key, changes) in &of_tags {
            let table = change.tables.entry(key.clone()).or_insert(tagged[key].clone());
            changes.apply(&catalog, base, table)?;
        }
        if !change.tables.is_empty() {
            catalog.change_tags(manifest, &change)?;
        }
        Ok(true)
    })?;
    catalog.storage.delete(&damaged)
}

impl Changes {
    fn apply(&self, catalog: &Catalog, base: Base, table: &mut Table) -> Result<()> {
        let is_kept = |name: &String| self.files.iter().any(|file| file.entry.name == *name);
        let removed = self.old.iter().map(|file| file.entry.name.clone()).filter(|it| !is_kept(it));
        catalog.change_files(base, table, self.files.clone(), removed.collect())?;
        catalog.drop_range_index(table)?;
        if table.revision.is_some() {
            // So that the next run builds these partitions again.
            let mut overwrites = catalog.overwrites(base.version, table)?;
            overwrites.retain(|it| {
                self.old.iter().any(|file| it.region().contains(&file.entry.partition))
            });
            overwrites.iter_mut().for_each(|overwrite| overwrite.sources = 0);
            catalog.change_overwrites(base, table, &List { overwrites, ..List::default() })?;
        }
        Ok(())
    }
}

impl Mender<'_> {
    fn harm(&mut self, file: &DataFile) -> Result<Option<Harm>> {
        if !self.harms.contains_key(&file.key()) {
            self.harms.insert(file.key(), Harm::find(&self.site.catalog, self.version, file)?);
        }
        Ok(self.harms[&file.key()].clone())
    }

    fn report(&mut self, file: &DataFile, table: &str, lost_rows: u64, message: String) {
        self.site.repairs.push(Repair {
            object: file.key(),
            table: Some(table.into()),
            lost_rows: Some(lost_rows),
            message,
        });
    }

    /// `place` starts what is said of its losses.
    fn check_table(&mut self, name: &str, place: &str, table: &Table) -> Result<Changes> {
        let catalog = self.site.catalog.clone();
        let rewriter = Rewriter { catalog: &catalog, name, version: self.version, table };
        let mut changes = Changes::default();
        for old in catalog.files(self.version, table)? {
            let mut file = DataFile { siblings: Vec::new(), ..old.clone() };
            let mut keeps_damage = false;
            for sibling in &old.siblings {
                let Some(harm) = self.harm(sibling)? else {
                    file.siblings.push(sibling.clone());
                    continue;
                };
                let columns = columns_of(&catalog, table, sibling)?;
                let mut loss =
                    format!("{place}{columns:?} become null in {} rows", old.live_rows());
                if harm.rows(table, sibling).is_some_and(|rows| rows.is_empty()) {
                    loss = format!("{place}nothing is lost");
                    file.siblings.push(sibling.clone());
                    keeps_damage = true;
                }
                self.report(sibling, name, 0, format!("{}: {loss}", fault(harm.is_there)));
            }
            let mut mended = self.mend_rows(&rewriter, place, file)?;
            if let Some(file) = mended.take_if(|it| keeps_damage && !it.siblings.is_empty()) {
                mended = Some(rewriter.rewrite(vec![file.into()])?);
            }
            if mended.as_ref() != Some(&old) {
                changes.files.extend(mended);
                changes.old.push(old);
            }
        }
        Ok(changes)
    }

    /// The file itself if it is sound, or another with its sound rows, if there are any.
    fn mend_rows(
        &mut self,
        rewriter: &Rewriter,
        place: &str,
        file: DataFile,
    ) -> Result<Option<DataFile>> {
        let deleted = match rewriter.catalog.deleted_rows(self.version, &[&file]) {
            // Nothing tells any more which of its rows count. It stays where it is, as a tag may have it too.
            Err(error) if error.is_corrupt() => {
                file.layers().try_for_each(|layer| self.site.copy_aside(&layer.key()))?;
                let loss = lost_rows(rewriter, &file, file.live_rows())?;
                let message = format!("has lost its deletion vector: {place}{loss}");
                self.report(&file, rewriter.name, file.live_rows(), message);
                return Ok(None);
            }
            deleted => deleted?.swap_remove(0),
        };
        let Some(harm) = self.harm(&file)? else { return Ok(Some(file)) };
        let mut rewritten = None;
        if let Some(damaged) = harm.rows(rewriter.table, &file) {
            let mut sound = file.clone();
            sound.entry.deletions = Some(Deletions::inline(deleted | damaged)?);
            rewritten = (sound.live_rows() > 0).then(|| rewriter.rewrite(vec![sound.into()]));
        }
        let mended = match rewritten.transpose() {
            Err(error) if error.is_corrupt() => None,
            mended => mended?,
        };
        let lost = file.live_rows() - mended.as_ref().map_or(0, DataFile::live_rows);
        let loss = lost_rows(rewriter, &file, lost)?;
        self.report(&file, rewriter.name, lost, format!("{}: {place}{loss}", fault(harm.is_there)));
        Ok(mended)
    }
}

/// For a message.
fn lost_rows(rewriter: &Rewriter, file: &DataFile, count: u64) -> Result<String> {
    let mut loss = format!("{count} of its {} rows are lost", file.live_rows());
    if !file.entry.partition.is_empty() {
        let layout = rewriter.catalog.layout(rewriter.table)?;
        loss += &format!(", of {}", layout.partitions(&Region::of_key(&file.entry.partition)));
    }
    Ok(loss)
}

/// By the names that the table has for them.
fn columns_of(catalog: &Catalog, table: &Table, file: &DataFile) -> Result<Vec<String>> {
    let names = table.names_since(file.entry.naming);
    let schema = catalog.schemas.decode(&file.schema)?;
    Ok(schema.fields().iter().filter_map(|field| new_name(&names, field.name())).collect())
}

/// A lost manifest or list may have been all that named some files. Nothing tells which table they were of, or
/// whether they were ever committed, so they are kept from the next vacuum for their owner to look at.
///
/// If it `has_lost_entries`, the same holds of those that only earlier versions name. These are copied.
pub fn set_unnamed_aside(site: &mut Site, has_lost_entries: bool) -> Result<()> {
    let catalog = site.catalog.clone();
    let retained = catalog.versions.retained()?;
    let latest = *retained.end();
    let needed = Needed::by(&catalog, retained, &mut |_| Ok(()))?;
    let needed_now = Needed::by(&catalog, latest..=latest, &mut |_| Ok(()))?;
    let kept = if has_lost_entries { &needed_now } else { &needed };
    let mut names = Vec::from_iter(catalog.storage.list(DATA, "")?.into_iter().map(|it| it.name));
    names.retain(|name| number_of(DATA, name).is_some() && !kept.contains(name));
    names.sort();
    for name in names {
        let key = format!("{DATA}/{name}");
        let rows =
            catalog.storage.open_file(&key, catalog.options.rereading()).map(|it| it.num_rows());
        if needed.contains(&name) {
            site.copy_aside(&key)?
        } else {
            site.move_aside(&key)?
        }
        let message = "is in no table, and is set aside: it may have rows that were lost above";
        site.report(&key, rows.ok(), message.into());
    }
    Ok(())
}
