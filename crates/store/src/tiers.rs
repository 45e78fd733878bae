//! Sets of files, tables, overwrites or tokens of which a commit writes only the changes.
//!
//! The latest changes lie in the manifest. When they outgrow it they become a list, which takes in the lists
//! before it that aren't much longer. So there are few lists, and each entry is written again only a few times.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use prost::Message;
use twox_hash::XxHash3_128;

use crate::Result;
use crate::lists::Lists;
use crate::manifest::Base;
use crate::record::FORMAT_2;
use crate::record::proto::{List, ListReference, Overwrite, Tiers};

const MOST_RECENT_FILES: usize = 16;

impl Overwrite {
    /// The regions of one version don't overlap.
    pub fn key(&self) -> String {
        format!("{}-{:032x}", self.version, XxHash3_128::oneshot(&self.region().encode_to_vec()))
    }
}

/// Lists as one, given oldest first. Unless they `are_all`, it still tells what is gone from those before them.
pub fn merge(lists: &[&List], are_all: bool) -> Result<List> {
    let mut hidden = HashSet::new();
    let mut files = Vec::new();
    let mut merged = List::default();
    for list in lists.iter().rev() {
        for entry in list.files.iter().filter(|entry| hidden.insert(entry.name.clone())) {
            files.push(list.data_file(entry)?);
        }
        let tables = list.tables.iter().filter(|(name, _)| hidden.insert(name.to_string()));
        merged.tables.extend(tables.map(|(name, table)| (name.clone(), table.clone())));
        let overwrites = list.overwrites.iter().rev().filter(|it| hidden.insert(it.key()));
        merged.overwrites.extend(overwrites.cloned());
        merged.tokens.extend(list.tokens.iter().cloned());
        let removed = list.removed.iter().filter(|key| hidden.insert(key.to_string()));
        merged.removed.extend(removed.filter(|_| !are_all).cloned());
        if list.hides_earlier {
            merged.hides_earlier = !are_all;
            break;
        }
    }
    merged.overwrites.reverse();
    files.sort_by_key(|file| file.entry.order);
    let List { schemas, files, .. } = List::of(files);
    Ok(List { schemas, files, ..merged })
}

impl Tiers {
    /// The number of entries that are stored, with those that others hide.
    pub fn stored_len(&self) -> u64 {
        let recent = self.recent.as_ref().map_or(0, List::len);
        self.lists.iter().map(|list| list.len).fold(recent as u64, u64::saturating_add)
    }
}

impl Lists {
    /// What some tiers of that version hold.
    pub fn merged(&self, version: u64, tiers: &Tiers) -> Result<List> {
        let lists = self.get(version, &tiers.lists)?;
        merge(&Vec::from_iter(lists.iter().map(Arc::as_ref).chain(&tiers.recent)), true)
    }

    /// Applies a change. At most `inline_bytes` of the latest stay in the manifest.
    pub fn change(
        &self,
        base: Base,
        tiers: &mut Tiers,
        change: &List,
        inline_bytes: usize,
    ) -> Result<()> {
        let recent = tiers.recent.take().unwrap_or_default();
        let mut recent = merge(&[&recent, change], tiers.lists.is_empty())?;
        if base.format < FORMAT_2 && !recent.removed.is_empty() {
            recent = self.remove_at_once(base, &mut tiers.lists, &recent)?;
        }
        let is_full = recent.encoded_len() > inline_bytes || recent.files.len() > MOST_RECENT_FILES;
        // So that the small stores of the simulation have lists of every kind.
        let is_full = is_full || (cfg!(test) && recent.len() > 2);
        if !is_full {
            tiers.recent = Some(recent);
            return Ok(());
        }
        while let Some(last) = tiers.lists.pop_if(|last| last.len <= 2 * recent.len() as u64) {
            let older = self.get(base.version, std::slice::from_ref(&last))?;
            recent = merge(&[&older[0], &recent], tiers.lists.is_empty())?;
            self.forget(&last);
        }
        tiers.lists.push(self.write(base, &recent)?);
        Ok(())
    }

    /// In format 1 no list hides anything, so those with a file that is removed are taken apart.
    fn remove_at_once(
        &self,
        base: Base,
        references: &mut Vec<ListReference>,
        recent: &List,
    ) -> Result<List> {
        let removed = BTreeSet::from_iter(&recent.removed);
        let lists = self.get(base.version, references)?;
        let mut loose = Vec::new();
        for (reference, list) in std::mem::take(references).into_iter().zip(&lists) {
            if list.files.iter().any(|file| removed.contains(&file.name)) {
                loose.push(&**list);
            } else {
                references.push(reference);
            }
        }
        loose.push(recent);
        merge(&loose, true)
    }
}
