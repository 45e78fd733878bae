//! Swaps the rows of some partitions for others in one commit, and declares how fresh they are.

use std::collections::HashSet;
use std::time::SystemTime;

use arrow_array::RecordBatchReader;

use super::{StagedFiles, Swap};
use crate::ingest::Core;
use crate::partition::{Key, Partitions, Region};
use crate::record::proto::{Cover, Manifest};
use crate::rows::Intake;
use crate::storage::LOG;
use crate::store::from_reader;
use crate::{Error, Result, Store, Trigger, lock};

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

/// Rows that take the place of all others may have their categories in any order.
fn forget_categories(manifest: &mut Manifest, table: &str, replaced: &Partitions) {
    let observed = manifest.tables.get_mut(table).and_then(|table| table.observed.as_mut());
    if let Some(observed) = observed.filter(|_| *replaced == Partitions::all()) {
        observed.categories.clear();
    }
}

impl Core {
    /// One without files yet, by a manifest whose table has room for the new rows.
    fn swap_for(&self, manifest: &Manifest, table: &str, partitions: &Partitions) -> Result<Swap> {
        let (layout, since) = (self.catalog.layout(manifest.table(table)?)?, manifest.version);
        let region = layout.chosen(partitions).map_err(|error| error.in_table(table))?;
        layout.check_whole_periods(partitions).map_err(|error| error.in_table(table))?;
        let covers = vec![Cover { region: Some(region), ..Cover::default() }];
        Ok(Swap { layout, covers, files: Vec::new(), since, keeps_holes: false })
    }

    pub fn replace(
        &self,
        table: &str,
        partitions: &Partitions,
        rows: &mut Intake,
        options: &ReplaceOptions,
    ) -> Result<u64> {
        let mut manifest = Manifest::clone(&*self.catalog.versions.latest()?);
        let partition_by = manifest.partition_by(table).to_vec();
        forget_categories(&mut manifest, table, partitions);
        self.catalog.admit(&mut manifest, table, &rows.first_contents()?, &partition_by)?;
        let swap = self.swap_for(&manifest, table, partitions)?;
        let staged =
            self.stage(table, rows, |key| swap.check(key).map_err(|it| it.in_table(table)))?;
        self.replace_staged(table, partitions, &[staged], options)
    }

    pub fn replace_staged(
        &self,
        table: &str,
        partitions: &Partitions,
        staged: &[StagedFiles],
        options: &ReplaceOptions,
    ) -> Result<u64> {
        let admit = |manifest: &mut Manifest| {
            forget_categories(manifest, table, partitions);
            staged.iter().try_for_each(|StagedFiles(own)| match own.table == table {
                true => self.admit_staged(manifest, own).map(drop),
                false => Err(Error::invalid(format!("the files were staged for {:?}", own.table))),
            })?;
            manifest.check_writable(table)
        };
        let mut manifest = Manifest::clone(&*self.catalog.versions.latest()?);
        admit(&mut manifest)?;
        let mut swap = self.swap_for(&manifest, table, partitions)?;
        let mut names = HashSet::new();
        swap.files = staged.iter().map(StagedFiles::files).collect::<Result<Vec<_>>>()?.concat();
        swap.files.retain(|file| names.insert(file.entry.name.clone()));
        swap.files
            .iter()
            .try_for_each(|it| swap.check(&it.entry.partition))
            .map_err(|it| it.in_table(table))?;

        let (layout, region) = (&swap.layout, swap.covers[0].region());
        let operation = format!("replace {} of {table:?}", layout.partitions(region));
        // Their categories may have to be checked anew.
        lock(&self.kinds).clear();
        swap.commit(self, &operation, options.trigger, |manifest| {
            admit(manifest)?;
            let logged = self.drop_logged(manifest, table, region)?;
            let (version, stored) = (manifest.version, manifest.table_mut(table)?);
            options.valid_through.into_iter().for_each(|time| stored.declare(layout, region, time));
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
    /// did. Readers see all of the old or all of the new. A row of any other partition refuses it all,
    /// and so does a time in the middle of a period, such as the 17th where each partition is a month.
    ///
    /// The partitions are present afterwards, with rows or without.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
    /// use bifolio_store::{Partitions, ReplaceOptions, Store, StoreOptions, TableOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let store = Store::open(folder.path(), StoreOptions::default())?;
    /// store.create_table("clicks", TableOptions::default().partition_by(["day"]))?;
    /// let days: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 2]));
    /// let rows = RecordBatch::try_from_iter([("day", days)])?;
    /// store.append("clicks", [rows.clone()])?;
    ///
    /// let fixed = RecordBatchIterator::new([Ok(rows.slice(2, 1))], rows.schema());
    /// store.replace("clicks", &Partitions::all().value("day", 2), fixed, ReplaceOptions::default())?;
    /// assert_eq!(store.table("clicks")?.num_rows(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn replace(
        &self,
        table: &str,
        partitions: &Partitions,
        batches: impl RecordBatchReader,
        options: ReplaceOptions,
    ) -> Result<u64> {
        let core = self.writable()?;
        core.drain()?;
        let mut rows = Intake::new(batches.schema(), batches.map(from_reader));
        core.replace(table, partitions, &mut rows, &options)
    }

    /// [`replace`](Self::replace) with rows that any processes have [staged](Self::stage) for the table.
    /// It is safe to call again after an error: if any of the files has been committed, it does nothing.
    pub fn replace_staged(
        &self,
        table: &str,
        partitions: &Partitions,
        staged: &[StagedFiles],
        options: ReplaceOptions,
    ) -> Result<u64> {
        let core = self.writable()?;
        core.drain().and_then(|()| core.replace_staged(table, partitions, staged, &options))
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
            let region = layout.region_to_store(partitions).map_err(|it| it.in_table(table))?;
            let before = stored.validities.clone();
            stored.declare(&layout, &region, time);
            Ok(before != stored.validities)
        };
        core.catalog.versions.commit(&format!("declare how fresh {table:?} is"), declare).map(drop)
    }
}
