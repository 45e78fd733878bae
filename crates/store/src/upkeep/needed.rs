//! The lists and the files that some versions need.
//!
//! A list may have entries that later tiers hide, so the first version is read in full. After that it is enough to
//! look at each list once: a new one has only entries that count, and a hidden entry never counts again, as a
//! restore lists its files anew.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use crate::Result;
use crate::files::Catalog;
use crate::record::proto::{self, List, ListReference, Manifest, Table, Tiers};

/// Is told of each list before that is read.
type Visitor<'a> = &'a mut dyn FnMut(&ListReference) -> Result<()>;

pub struct Needed<'a> {
    catalog: &'a Catalog,
    visit: Visitor<'a>,
    names: HashSet<String>,
    version: u64,
    is_first: bool,
}

impl<'a> Needed<'a> {
    /// Their names.
    pub fn by(
        catalog: &'a Catalog,
        versions: RangeInclusive<u64>,
        visit: Visitor<'a>,
    ) -> Result<HashSet<String>> {
        let mut needed = Self { catalog, visit, names: HashSet::new(), version: 0, is_first: true };
        catalog.versions.for_each(versions, |manifest| needed.add_manifest(manifest))?;
        Ok(needed.names)
    }

    fn add_manifest(&mut self, manifest: Manifest) -> Result<()> {
        self.version = manifest.version;
        self.add_lists(manifest.token_lists.iter().chain(&manifest.dropped))?;
        manifest.tables.values().try_for_each(|table| self.add_table(table))?;
        for tiers in manifest.table_tiers.iter().chain(&manifest.tags) {
            self.add_tiers(tiers)?;
        }
        self.is_first = false;
        Ok(())
    }

    fn add_table(&mut self, table: &Table) -> Result<()> {
        self.add_lists(&table.all_overwrite_tiers().lists)?;
        self.add_tiers(&table.file_tiers())
    }

    fn add_tiers(&mut self, tiers: &Tiers) -> Result<()> {
        let new = self.add_lists(&tiers.lists)?;
        if self.is_first {
            return self.add_entries(&self.catalog.merged(self.version, tiers)?);
        }
        let lists = self.catalog.lists().get(self.version, &new)?;
        lists.iter().map(AsRef::as_ref).chain(&tiers.recent).try_for_each(|it| self.add_entries(it))
    }

    fn add_entries(&mut self, list: &List) -> Result<()> {
        list.files.iter().try_for_each(|file| self.add_file(file))?;
        list.tables.values().try_for_each(|table| self.add_table(table))
    }

    fn add_file(&mut self, file: &proto::File) -> Result<()> {
        self.names.insert(file.name.clone());
        self.add_lists(file.deletions.iter().flat_map(|deletions| &deletions.list))?;
        file.siblings.iter().try_for_each(|sibling| self.add_file(sibling))
    }

    /// Returns those that are new.
    fn add_lists<'l>(
        &mut self,
        lists: impl IntoIterator<Item = &'l ListReference>,
    ) -> Result<Vec<ListReference>> {
        let new = lists.into_iter().filter(|list| self.names.insert(list.name.clone()));
        let new = Vec::from_iter(new.cloned());
        new.iter().try_for_each(&mut *self.visit)?;
        Ok(new)
    }
}
