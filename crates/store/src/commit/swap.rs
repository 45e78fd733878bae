//! Puts new files in the place of all that some partitions had, for a replace or a run.

use std::sync::Arc;
use std::time::SystemTime;

use super::once::Once;
use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::manifest::Base;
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
    pub fn apply(&self, base: Base, table: &mut Table, mut logged: Vec<Key>) -> Result<()> {
        let mut gone = self.catalog.files(base.version, table)?;
        gone.retain(|file| self.takes(&file.entry.partition));
        logged.extend(gone.iter().chain(&self.files).map(|file| file.entry.partition.clone()));
        let new = table.in_next_order(table.named_as_now(self.files.clone()));
        let removed = gone.into_iter().map(|file| file.entry.name).collect();
        self.catalog.change_files(base, table, new, removed)?;
        self.record(base, table, &logged)
    }

    /// Adds the overwrites to a table. `with_rows` are the partitions in them that have or had rows.
    pub fn record(&self, base: Base, table: &mut Table, with_rows: &[Key]) -> Result<()> {
        let mut overwrites = self.catalog.overwrites(base.version, table)?;
        let mut new = self.overwrites.clone();
        let mut removed = Vec::new();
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
                self.layout.axis.map(|axis| self.present(axis, &region, with_rows, &before));
            overwrite.version = base.version + 1;
            removed.extend(spent.iter().map(Overwrite::key));
        }
        let change = List { overwrites: new, removed, ..List::default() };
        self.catalog.change_overwrites(base, table, &change)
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
        // A choice with an open start may take in null without naming it.
        let names_null = chosen.contains(&Point::NULL) && !chosen.contains(&Point::FIRST);
        let null = Set::of_points(names_null.then_some(&Point::NULL));
        Set::union([&seen, &null, &known.hull().within(chosen)])
    }

    /// Commits what `change` does with this, once, unless it returns false.
    pub fn commit(
        &self,
        operation: &str,
        trigger: Trigger,
        mut change: impl FnMut(&mut Manifest) -> Result<bool>,
    ) -> Result<u64> {
        let once = Once { catalog: &self.catalog, since: self.since, files: &self.files };
        let outcome = once.commit(operation, |manifest| {
            manifest.set_trigger(match trigger {
                Trigger::Person => proto::Trigger::Person,
                Trigger::Schedule => proto::Trigger::Schedule,
            });
            change(manifest)
        });
        outcome.map(|outcome| outcome.version)
    }
}

impl Table {
    pub fn declare(&mut self, layout: &Layout, region: &Region, time: SystemTime) {
        let region = layout.across_axis(region);
        self.validities.retain(|old| !region.includes(old.region()));
        self.validities.push(Validity { region: Some(region), through: to_micros(time) });
    }
}
