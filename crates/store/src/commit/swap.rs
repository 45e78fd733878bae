//! Puts new files in the place of all that some partitions had, for a replace or a run.

use std::time::SystemTime;

use super::bulk::{file_token, in_doubt, staged_too_long_ago};
use super::tokens::{Tokens, token_of};
use crate::files::DataFile;
use crate::ingest::Core;
use crate::partition::{Key, Layout, Point, Region, Set, to_micros};
use crate::record::proto::{self, Cover, Manifest, Validity};
use crate::{Error, Result, Trigger};

/// New rows for some regions of one table, on their way to a commit.
pub struct Swap {
    pub layout: Layout,
    /// They don't overlap. Each has only its region and its sources so far.
    pub covers: Vec<Cover>,
    pub files: Vec<DataFile>,
    /// A version from before the rows were made.
    pub since: u64,
    /// Whether a region with more than one point along the axis is present only where it has or had rows.
    pub keeps_holes: bool,
}

impl Swap {
    /// Refuses the rows of a partition that it doesn't cover.
    pub fn check(&self, key: &[Point]) -> Result<()> {
        if self.takes(key) {
            return Ok(());
        }
        let partition = self.layout.partitions(&Region::of_key(key));
        Err(Error::invalid(format!("there are rows of {partition}, which wasn't chosen")))
    }

    fn takes(&self, key: &[Point]) -> bool {
        self.covers.iter().any(|cover| cover.region().contains(key))
    }

    /// Changes the files and the covers of a table. `logged` are the partitions that had rows in the log.
    pub fn apply(
        &self,
        core: &Core,
        version: u64,
        table: &mut proto::Table,
        mut logged: Vec<Key>,
    ) -> Result<()> {
        let (catalog, base) = (&core.catalog, version - 1);
        let gone = catalog.remove(base, table, |file| self.takes(&file.partition))?;
        logged.extend(gone.iter().chain(&self.files).map(|file| file.entry.partition.clone()));
        catalog.append(base, table, self.files.clone())?;

        let mut covers = catalog.covers(base, table)?;
        let mut new = self.covers.clone();
        for cover in &mut new {
            let region = cover.region().clone();
            // One with nothing present, or that this one hides, has no more to tell.
            let is_spent = |old: &mut Cover| match self.layout.axis {
                Some(_) if old.present().is_empty() => region.meets(old.region()),
                _ => region.covers(old.region()),
            };
            let spent = Vec::from_iter(covers.extract_if(.., is_spent));
            let before = Set::union(spent.iter().map(Cover::present));
            cover.present =
                self.layout.axis.map(|axis| self.present(axis, &region, &logged, &before));
            cover.version = version;
        }
        covers.extend(new);
        table.covers =
            Some(catalog.write_list(base, proto::List { covers, ..Default::default() })?);
        Ok(())
    }

    /// An open end of a region reaches as far as its rows do, old or new, and what was present `before`.
    fn present(&self, axis: usize, region: &Region, keys: &[Key], before: &Set) -> Set {
        let inside = keys.iter().filter(|key| region.contains(key));
        let seen = Set::union([before, &Set::of_points(inside.filter_map(|key| key.get(axis)))]);
        let (chosen, domain) = (region.set(axis), self.layout.columns[axis].scale.domain());
        if self.keeps_holes && chosen.points(1).is_none() {
            return seen;
        }
        let known = Set::union([&seen, &chosen.ends()]).within(&domain);
        Set::union([&seen, &known.hull().within(chosen)])
    }

    /// Commits what `change` does with this, once, unless it returns false.
    pub fn commit(
        &self,
        core: &Core,
        operation: &str,
        trigger: Trigger,
        mut change: impl FnMut(&mut Manifest) -> Result<bool>,
    ) -> Result<u64> {
        let catalog = &core.catalog;
        let own = token_of("swap", &catalog.storage.fresh_name(self.since)?);
        let tokens: Tokens = self.files.iter().map(file_token).chain([own]).collect();
        let mut is_checked = false;
        let committed = catalog.versions.commit(operation, |manifest| {
            let unused = catalog.unused_tokens(manifest, tokens.clone())?;
            if unused.len() < tokens.len() {
                return Ok(false);
            }
            // Its token may be gone too, so this holds even without files.
            if self.since < manifest.floor
                || self.files.iter().any(|it| it.is_staged_before(manifest.floor))
            {
                return Err(staged_too_long_ago());
            }
            if !is_checked {
                catalog.check_staged(&self.files)?;
                is_checked = true;
            }
            manifest.set_trigger(trigger.into());
            Ok(change(manifest)? && catalog.add_tokens(manifest, unused).map(|()| true)?)
        });
        committed.map(|manifest| manifest.version).map_err(in_doubt)
    }
}

impl proto::Table {
    pub fn declare(&mut self, layout: &Layout, region: &Region, time: SystemTime) {
        let region = layout.across_axis(region);
        self.validities.retain(|old| !region.covers(old.region()));
        self.validities.push(Validity { region: Some(region), through: to_micros(time) });
    }
}
