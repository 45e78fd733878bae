//! Puts new files in the place of all that some partitions had, for a replace or a run.

use std::sync::Arc;
use std::time::SystemTime;

use super::bulk::{file_token, staged_too_long_ago};
use super::tokens::{Tokens, add_tokens, token_of, unused_tokens};
use crate::files::{Catalog, DataFile};
use crate::partition::{Key, Layout, Point, Region, Set, to_micros};
use crate::record::proto::{self, List, Manifest, Overwrite, Table, Validity};
use crate::{Error, Result, Trigger};

/// New rows for some regions of one table, on their way to a commit.
pub struct Swap {
    pub catalog: Arc<Catalog>,
    pub layout: Layout,
    /// They don't overlap. Each has only its region and its sources so far.
    pub overwrites: Vec<Overwrite>,
    pub files: Vec<DataFile>,
    /// A version from before the rows were made.
    pub since: u64,
    /// Whether a region with more than one point along the axis is present only where it has or had rows.
    pub keeps_holes: bool,
}

impl Swap {
    pub fn new(catalog: Arc<Catalog>, layout: Layout, since: u64) -> Self {
        let overwrites = Vec::new();
        Self { catalog, layout, overwrites, files: Vec::new(), since, keeps_holes: false }
    }

    /// Refuses the rows of a partition that it doesn't cover.
    pub fn check(&self, key: &[Point]) -> Result<()> {
        if self.takes(key) {
            return Ok(());
        }
        let partition = self.layout.partitions(&Region::of_key(key));
        Err(Error::invalid(format!("there are rows of {partition}, which wasn't chosen")))
    }

    fn takes(&self, key: &[Point]) -> bool {
        self.overwrites.iter().any(|overwrite| overwrite.region().contains(key))
    }

    /// Changes the files and the overwrites of a table. `logged` are the partitions that had rows in the log.
    pub fn apply(&self, version: u64, table: &mut Table, mut logged: Vec<Key>) -> Result<()> {
        let catalog = &self.catalog;
        let base = version - 1;
        let gone = catalog.remove(base, table, |file| self.takes(&file.partition))?;
        logged.extend(gone.iter().chain(&self.files).map(|file| file.entry.partition.clone()));
        catalog.append(base, table, self.files.clone())?;

        let mut overwrites = catalog.overwrites(base, table)?;
        let mut new = self.overwrites.clone();
        for overwrite in &mut new {
            let region = overwrite.region().clone();
            // One with nothing present, or that this one hides, has no more to tell.
            let is_spent = |old: &mut Overwrite| match self.layout.axis {
                Some(_) if old.present().is_empty() => region.meets(old.region()),
                _ => region.includes(old.region()),
            };
            let spent = Vec::from_iter(overwrites.extract_if(.., is_spent));
            let before = Set::union(spent.iter().map(Overwrite::present));
            overwrite.present =
                self.layout.axis.map(|axis| self.present(axis, &region, &logged, &before));
            overwrite.version = version;
        }
        overwrites.extend(new);
        table.overwrites =
            Some(catalog.write_list(base, List { overwrites, ..Default::default() })?);
        Ok(())
    }

    /// An open end of a region reaches as far as its rows do, old or new, and what was present `before`.
    fn present(&self, axis: usize, region: &Region, keys: &[Key], before: &Set) -> Set {
        let inside = keys.iter().filter(|key| region.contains(key));
        let seen = Set::union([before, &Set::of_points(inside.filter_map(|key| key.get(axis)))]);
        let chosen = region.set(axis);
        let domain = self.layout.columns[axis].scale.domain();
        if self.keeps_holes && chosen.points(1).is_none() {
            return seen;
        }
        let known = Set::union([&seen, &chosen.ends()]).within(&domain);
        Set::union([&seen, &known.hull().within(chosen)])
    }

    /// Commits what `change` does with this, once, unless it returns false.
    pub fn commit(
        &self,
        operation: &str,
        trigger: Trigger,
        mut change: impl FnMut(&mut Manifest) -> Result<bool>,
    ) -> Result<u64> {
        let catalog = &self.catalog;
        let own = token_of("swap", &catalog.storage.fresh_name(self.since)?);
        let tokens: Tokens = self.files.iter().map(file_token).chain([own]).collect();
        let mut is_checked = false;
        let committed = catalog.versions.commit(operation, |manifest| {
            let unused = unused_tokens(catalog, manifest, tokens.clone())?;
            if unused.len() < tokens.len() {
                return Ok(false);
            }
            let is_too_old = self.files.iter().any(|it| it.is_staged_before(manifest.floor));
            // Its token may be gone too, so this holds even without files.
            if is_too_old || self.since < manifest.floor {
                return Err(staged_too_long_ago());
            }
            if !is_checked {
                catalog.check_staged(&self.files)?;
                is_checked = true;
            }
            manifest.set_trigger(match trigger {
                Trigger::Person => proto::Trigger::Person,
                Trigger::Schedule => proto::Trigger::Schedule,
            });
            Ok(change(manifest)? && add_tokens(catalog, manifest, unused).map(|()| true)?)
        });
        committed.map(|manifest| manifest.version).map_err(Error::in_doubt)
    }
}

impl Table {
    pub fn declare(&mut self, layout: &Layout, region: &Region, time: SystemTime) {
        let region = layout.across_axis(region);
        self.validities.retain(|old| !region.includes(old.region()));
        self.validities.push(Validity { region: Some(region), through: to_micros(time) });
    }
}
