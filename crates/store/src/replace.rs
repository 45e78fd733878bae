//! Swaps the rows of some partitions for others in one commit, and declares how fresh they are.

use std::collections::HashSet;
use std::time::SystemTime;

use arrow_array::RecordBatchReader;

use crate::commit::{StagedFiles, Swap, stage};
use crate::partition::{Key, Partitions, Point, Region};
use crate::record::proto::{Manifest, Overwrite};
use crate::rows::Intake;
use crate::storage::LOG;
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

/// One replace of some partitions of a table.
pub struct Replace<'a> {
    pub store: &'a Store,
    pub table: &'a str,
    pub partitions: &'a Partitions,
}

impl Replace<'_> {
    /// Stages the new rows, and refuses the first of a partition that isn't chosen.
    fn stage(&self, rows: &mut Intake) -> Result<StagedFiles> {
        let mut manifest = Manifest::clone(&*self.store.catalog.versions.latest()?);
        self.forget_categories(&mut manifest);
        manifest.admit(&self.store.catalog, self.table, &rows.first_contents()?)?;
        let swap = self.empty_swap(&manifest)?;
        let check = |key: &[Point]| swap.check(key).map_err(|it| it.in_table(self.table));
        stage(&self.store.catalog, self.table, rows, check)
    }

    pub fn commit(&self, staged: &[StagedFiles], options: &ReplaceOptions) -> Result<u64> {
        let mut manifest = Manifest::clone(&*self.store.catalog.versions.latest()?);
        self.admit(&mut manifest, staged)?;
        let mut swap = self.empty_swap(&manifest)?;
        let mut names = HashSet::new();
        swap.files = staged.iter().map(StagedFiles::files).collect::<Result<Vec<_>>>()?.concat();
        swap.files.retain(|file| names.insert(file.entry.name.clone()));
        for file in &swap.files {
            swap.check(&file.entry.partition).map_err(|error| error.in_table(self.table))?;
        }

        let region = swap.overwrites[0].region();
        let operation = format!("replace {} of {:?}", swap.layout.partitions(region), self.table);
        self.store.writer.streams.forget();
        swap.commit(&operation, options.trigger, |manifest| {
            self.admit(manifest, staged)?;
            let logged = self.drop_logged(manifest, region)?;
            let version = manifest.version;
            let table = manifest.table_mut(self.table)?;
            if let Some(time) = options.valid_through {
                table.declare(&swap.layout, region, time);
            }
            swap.apply(version, table, logged).map(|()| true)
        })
    }

    fn admit(&self, manifest: &mut Manifest, staged: &[StagedFiles]) -> Result<()> {
        self.forget_categories(manifest);
        for files in staged {
            let table = &files.0.table;
            if table != self.table {
                return Err(Error::invalid(format!("the files were staged for {table:?}")));
            }
            files.admit(&self.store.catalog, manifest)?;
        }
        manifest.check_writable(self.table)
    }

    /// Rows that take the place of all others may have their categories in any order.
    fn forget_categories(&self, manifest: &mut Manifest) {
        let observed = manifest.tables.get_mut(self.table).and_then(|it| it.observed.as_mut());
        if let Some(observed) = observed.filter(|_| *self.partitions == Partitions::all()) {
            observed.categories.clear();
        }
    }

    /// One without files yet, by a manifest whose table has been widened for the new rows.
    fn empty_swap(&self, manifest: &Manifest) -> Result<Swap> {
        let catalog = self.store.catalog.clone();
        let layout = catalog.layout(manifest.table(self.table)?)?;
        let region = layout.chosen(self.partitions).map_err(|it| it.in_table(self.table))?;
        layout.check_whole_periods(self.partitions).map_err(|it| it.in_table(self.table))?;
        let overwrites = vec![Overwrite { region: Some(region), ..Overwrite::default() }];
        Ok(Swap { overwrites, ..Swap::new(catalog, layout, manifest.version) })
    }

    /// Moves the watermarks of a region's partitions past their rows in the log, and returns those partitions.
    ///
    /// The log is read after the manifest, so no file of that has rows of a later slot, and each append
    /// falls wholly before or after the replace.
    fn drop_logged(&self, manifest: &mut Manifest, region: &Region) -> Result<Vec<Key>> {
        let tail = self.store.memtable.refresh(&self.store.catalog)?;
        let mut partitions = Vec::new();
        for (key, blocks) in &tail.blocks {
            if blocks.table == self.table && region.contains(&blocks.partition) {
                manifest.watermarks.insert(key.clone(), tail.end);
                manifest.log_end = manifest.log_end.max(tail.end);
                partitions.push(blocks.partition.to_vec());
            }
        }
        tail.advance_log_start(manifest);
        drop(tail);
        // A slot can be read before its writer has made it last.
        self.store.catalog.storage.sync(LOG).map(|()| partitions)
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
        self.writer()?.drain()?;
        let replace = Replace { store: self, table, partitions };
        let staged = replace.stage(&mut Intake::new(batches))?;
        replace.commit(&[staged], &options)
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
        self.writer()?.drain()?;
        let replace = Replace { store: self, table, partitions };
        replace.commit(staged, &options)
    }

    /// Declares that the table has all of its rows up to `time`, for those values of the columns beside its
    /// axis. A snapshot that shows this also has every append that was made before.
    pub fn declare_valid_through(
        &self,
        table: &str,
        partitions: &Partitions,
        time: SystemTime,
    ) -> Result<()> {
        self.writer()?.drain()?;
        let end = self.memtable.refresh(&self.catalog)?.end;
        self.catalog.storage.sync(LOG)?;
        let declare = |manifest: &mut Manifest| {
            // Which makes a reader of this version read the log that far.
            manifest.log_end = manifest.log_end.max(end);
            let stored = manifest.table_mut(table)?;
            let layout = self.catalog.layout(stored)?;
            let region = layout.region_to_store(partitions).map_err(|it| it.in_table(table))?;
            let before = stored.validities.clone();
            stored.declare(&layout, &region, time);
            Ok(before != stored.validities)
        };
        self.catalog.versions.commit(&format!("declare how fresh {table:?} is"), declare).map(drop)
    }
}
