//! The tags of tables, each of which holds its table as it was.

use std::collections::BTreeMap;

use crate::Result;
use crate::files::Catalog;
use crate::record::proto::{List, Manifest, Table};

/// The length keeps one table's keys from starting like another's.
pub fn key_of(table: &str, tag: &str) -> String {
    format!("{} {table} {tag}", table.len())
}

/// The table and the tag in a key.
pub fn parts_of(key: &str) -> Option<(&str, &str)> {
    let (len, rest) = key.split_once(' ')?;
    let (table, tag) = rest.split_at_checked(len.parse().ok()?)?;
    Some((table, tag.strip_prefix(' ')?))
}

impl Catalog {
    /// All the tags of a manifest whose lists are of that version, by their keys.
    pub fn all_tags(&self, version: u64, manifest: &Manifest) -> Result<BTreeMap<String, Table>> {
        Ok(self.merged(version, &manifest.tags.clone().unwrap_or_default())?.tables)
    }

    /// Those of one table, by their names.
    pub fn tags(
        &self,
        version: u64,
        manifest: &Manifest,
        table: &str,
    ) -> Result<BTreeMap<String, Table>> {
        let prefix = key_of(table, "");
        let own = |(key, state): (String, _)| Some((key.strip_prefix(&prefix)?.into(), state));
        Ok(self.all_tags(version, manifest)?.into_iter().filter_map(own).collect())
    }

    pub fn change_tags(&self, manifest: &mut Manifest, change: &List) -> Result<()> {
        // They seldom change, so none is worth a place in every manifest.
        self.lists().change(manifest.base(), manifest.tags.get_or_insert_default(), change, 0)
    }
}
