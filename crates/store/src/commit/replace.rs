//! Swaps the rows of some partitions for others in one commit, and declares how fresh they are.

use std::time::SystemTime;

use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;

use super::bulk::{in_doubt, staged_too_long_ago};
use super::tokens::token_of;
use crate::files::DataFile;
use crate::ingest::Core;
use crate::partition::{Key, Layout, Partitions, Point, Region, Set, to_micros};
use crate::record::proto::{self, Cover, Manifest, Validity};
use crate::storage::{Batches, LOG};
use crate::store::from_reader;
use crate::{Error, Result, Store, Trigger};

/// What [`Store::replace`] records.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReplaceOptions {
    valid_through: Option<SystemTime>,
    trigger: Trigger,
}

impl ReplaceOptions {
    /// Declares in the same commit what [`Store::declare_valid_through`] does.
    pub fn valid_through(self, time: SystemTime) -> Self {
        Self { valid_through: Some(time), ..self }
    }

    /// Who asked, for the history. The default is a person.
    pub fn trigger(self, trigger: Trigger) -> Self {
        Self { trigger, ..self }
    }
}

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
    /// Adds the rows of some regions, and refuses any that lie outside those.
    pub fn stage(
        &mut self,
        core: &Core,
        partition_by: &[proto::PartitionColumn],
        covers: Vec<Cover>,
        (schema, batches): (&SchemaRef, Batches),
    ) -> Result<()> {
        let check = |key: &[Point]| {
            if covers.iter().any(|cover| cover.region().contains(key)) {
                return Ok(());
            }
            let partition = self.layout.partitions(&Region::of_key(key));
            Err(Error::invalid(format!("there are rows of {partition}, which wasn't chosen")))
        };
        self.files.extend(core.stage_partitions(partition_by, schema, batches, check)?);
        self.covers.extend(covers);
        Ok(())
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
            let mut present =
                Vec::from_iter(covers.extract_if(.., is_spent).flat_map(|it| it.present));
            present.extend(self.layout.axis.map(|axis| self.present(axis, &region, &logged)));
            (cover.present, cover.version) = (Some(Set::union(&present)), version);
        }
        covers.extend(new);
        table.covers =
            Some(catalog.write_list(base, proto::List { covers, ..Default::default() })?);
        Ok(())
    }

    /// An open end of a region reaches as far as the rows do, old or new.
    fn present(&self, axis: usize, region: &Region, keys: &[Key]) -> Set {
        let inside = keys.iter().filter(|key| region.contains(key));
        let (seen, chosen) =
            (Set::of_points(inside.filter_map(|key| key.get(axis))), &region.sets[axis]);
        if self.keeps_holes && chosen.points(1).is_none() {
            return seen;
        }
        let known =
            Set::union([&seen, &chosen.ends()]).within(&self.layout.columns[axis].scale.domain());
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
        let token = token_of("swap", &catalog.storage.fresh_name(self.since)?);
        let committed = catalog.versions.commit(operation, |manifest| {
            let unused = catalog.unused_tokens(manifest, [token.clone()].into())?;
            if unused.is_empty() {
                return Ok(false);
            }
            // Its token may be gone too, so this holds even without files.
            if self.since < manifest.floor {
                return Err(staged_too_long_ago());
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

impl Core {
    pub fn replace(
        &self,
        table: &str,
        partitions: &Partitions,
        rows: (&SchemaRef, Batches),
        options: &ReplaceOptions,
    ) -> Result<u64> {
        let (catalog, schema) = (&self.catalog, rows.0);
        let manifest = catalog.versions.latest()?;
        let partition_by = manifest.partition_by(table);
        let wide = match catalog.widened(&manifest, table, schema)? {
            Some(wide) => wide,
            None => catalog.schemas.decode(&manifest.table(table)?.schema)?,
        };
        let (layout, since) = (Layout::new(partition_by, &wide)?, manifest.version);
        let region = layout.chosen(partitions).map_err(|error| error.in_table(table))?;
        let operation = format!("replace {} of {table:?}", layout.partitions(&region));
        let mut swap =
            Swap { layout, covers: Vec::new(), files: Vec::new(), since, keeps_holes: false };
        let cover = Cover { region: Some(region.clone()), ..Cover::default() };
        swap.stage(self, partition_by, vec![cover], rows).map_err(|error| error.in_table(table))?;

        swap.commit(self, &operation, options.trigger, |manifest| {
            catalog.admit(manifest, table, schema, partition_by)?;
            let logged = self.drop_logged(manifest, table, &region)?;
            let (version, stored) = (manifest.version, manifest.table_mut(table)?);
            options
                .valid_through
                .into_iter()
                .for_each(|it| stored.declare(&swap.layout, &region, it));
            swap.apply(self, version, stored, logged).map(|()| true)
        })
    }

    /// Moves the watermarks of a region's partitions past their rows in the log, and returns those partitions.
    ///
    /// The log is read after the manifest, so no file of that has rows of a later slot, and each append
    /// falls wholly before or after the replace.
    fn drop_logged(
        &self,
        manifest: &mut Manifest,
        table: &str,
        region: &Region,
    ) -> Result<Vec<Key>> {
        let (state, mut partitions) = (self.refresh()?, Vec::new());
        for (key, blocks) in state.tail.blocks.iter().filter(|(_, blocks)| blocks.table == table) {
            if region.contains(&blocks.partition) {
                manifest.watermarks.insert(key.clone(), state.tail.end);
                manifest.log_end = manifest.log_end.max(state.tail.end);
                partitions.push(blocks.partition.to_vec());
            }
        }
        drop(state);
        self.advance_log(manifest);
        // A slot can be read before its writer has made it last.
        self.catalog.storage.sync(LOG).map(|()| partitions)
    }
}

impl Store {
    /// Swaps the rows of some partitions for `batches`, those in the log too, and returns the version that
    /// did. Readers see all of the old or all of the new. A row of any other partition refuses it all.
    ///
    /// The partitions are present afterwards, with rows or without.
    pub fn replace(
        &self,
        table: &str,
        partitions: &Partitions,
        batches: impl RecordBatchReader,
        options: ReplaceOptions,
    ) -> Result<u64> {
        let core = self.writable()?;
        core.drain()?;
        core.replace(
            table,
            partitions,
            (&batches.schema(), &mut batches.map(from_reader)),
            &options,
        )
    }

    /// Declares that the table has all of its rows up to `time`, for those values of the columns beside its
    /// axis. A snapshot that shows this also has every append that was made before.
    pub fn declare_valid_through(
        &self,
        table: &str,
        partitions: &Partitions,
        time: SystemTime,
    ) -> Result<()> {
        let core = self.writable()?;
        core.drain()?;
        let end = core.refresh()?.tail.end;
        core.catalog.storage.sync(LOG)?;
        let declare = |manifest: &mut Manifest| {
            // Which makes a reader of this version read the log that far.
            manifest.log_end = manifest.log_end.max(end);
            let stored = manifest.table_mut(table)?;
            let layout = core.catalog.layout(stored)?;
            let (before, region) = (stored.validities.clone(), layout.region(partitions)?);
            stored.declare(&layout, &region, time);
            Ok(before != stored.validities)
        };
        core.catalog.versions.commit(&format!("declare how fresh {table:?} is"), declare).map(drop)
    }
}
