//! Swaps the rows of some partitions for others in one commit, and declares how fresh they are.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use arrow_array::RecordBatchReader;
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;

use crate::commit::{StagedFiles, Swap, stage_for};
use crate::partition::{Key, Partitions, Point, Region};
use crate::read::{Snapshot, State};
use crate::record::FORMAT_2;
use crate::record::proto::{self, Manifest, Overwrite};
use crate::rows::{Contents, Intake, Schemas};
use crate::storage::LOG;
use crate::{Error, Result, Store, Table, Trigger};

/// What [`Store::replace`] records.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReplaceOptions {
    valid_through: Option<SystemTime>,
    trigger: Trigger,
    has_new_schema: bool,
    expected: Option<Expected>,
}

/// What a snapshot had, without its rows.
#[derive(Clone, Debug)]
struct Expected {
    store_id: Bytes,
    table: String,
    reshaped: u64,
    /// The fingerprint of each partition that had rows, or why that can't be told.
    partitions: Result<Vec<(Key, u64)>>,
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

    /// Whether the table takes the schema of the new rows in place of its own. They have to replace all others.
    pub fn new_schema(self, has_new_schema: bool) -> Self {
        Self { has_new_schema, ..self }
    }

    /// Fails with [`ErrorKind::Conflict`](crate::ErrorKind::Conflict) unless the partitions that are replaced
    /// still have the rows that they have in this snapshot. So no append or edit since is lost.
    pub fn if_unchanged(self, snapshot: &Table) -> Self {
        let expected = Expected {
            store_id: snapshot.0.store_id.clone(),
            table: snapshot.name().into(),
            reshaped: snapshot.0.stored.reshaped,
            partitions: fingerprints(&snapshot.0),
        };
        Self { expected: Some(expected), ..self }
    }
}

fn fingerprints(snapshot: &Snapshot) -> Result<Vec<(Key, u64)>> {
    let partitions = snapshot.partitions().iter().enumerate();
    partitions.map(|(at, it)| Ok((it.key.clone(), snapshot.fingerprint([at])?))).collect()
}

/// One replace of some partitions of a table.
pub struct Replace<'a> {
    pub store: &'a Store,
    pub table: &'a str,
    pub partitions: &'a Partitions,
    pub options: ReplaceOptions,
}

impl Replace<'_> {
    /// Waits for this process's appends, and refuses options that don't fit.
    fn prepare(&self) -> Result<()> {
        self.store.writer()?.drain()?;
        let store_id = &self.store.catalog.versions.known().store_id;
        let is_foreign = |it: &Expected| it.table != self.table || it.store_id != store_id;
        let problem = if self.options.expected.as_ref().is_some_and(is_foreign) {
            "the snapshot that it is to be unchanged since is of another table"
        } else if self.options.has_new_schema && *self.partitions != Partitions::all() {
            "only a replace of all of it can give it a new schema"
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem).in_table(self.table))
    }

    /// Stages the new rows, and refuses the first of a partition that isn't chosen.
    fn stage(&self, rows: &mut Intake) -> Result<StagedFiles> {
        let catalog = &self.store.catalog;
        let mut emptied = Manifest::clone(&*catalog.versions.latest()?);
        self.forget_contents(&mut emptied, &[rows.bare_schema()])?;
        let mut widened = emptied.clone();
        widened.admit(catalog, self.table, &rows.first_contents()?)?;
        let swap = self.empty_swap(&widened)?;
        let check = |key: &[Point]| swap.check(key).map_err(|it| it.in_table(self.table));
        stage_for(catalog, &emptied, self.table, rows, check)
    }

    pub fn commit(&self, staged: &[StagedFiles]) -> Result<u64> {
        let Store { catalog, memtable, writer, .. } = self.store;
        let mut manifest = Manifest::clone(&*catalog.versions.latest()?);
        self.admit(&mut manifest, staged)?;
        let mut swap = self.empty_swap(&manifest)?;
        let mut names = HashSet::new();
        swap.files = staged.iter().map(StagedFiles::files).collect::<Result<Vec<_>>>()?.concat();
        swap.files.retain(|file| names.insert(file.entry.name.clone()));
        for file in &swap.files {
            swap.check(&file.entry.partition).map_err(|error| error.in_table(self.table))?;
        }
        if self.options.has_new_schema {
            self.store.prepare_barrier(self.table)?;
        }

        let region = swap.overwrites[0].region();
        let operation = format!("replace {} of {:?}", swap.layout.partitions(region), self.table);
        writer.streams.forget();
        swap.commit(&operation, self.options.trigger, |manifest| {
            let before = manifest.tables.get(self.table).cloned();
            self.admit(manifest, staged)?;
            if self.options.has_new_schema || self.clears_categories(manifest, before.as_ref()) {
                manifest.bar_log(catalog)?;
            }
            let base = manifest.base();
            let stamp = manifest.stamp();
            let logged =
                memtable.drop_rows(catalog, manifest, self.table, |it| region.contains(it))?;
            self.check_unchanged(base.version, before, &logged, region)?;
            let table = manifest.table_mut(self.table)?;
            table.edited = stamp;
            if let Some(time) = self.options.valid_through {
                table.declare(&swap.layout, region, time);
            }
            let partitions = logged.into_iter().map(|part| part.partition).collect();
            swap.apply(base, table, partitions).map(|()| true)
        })
    }

    /// Whether the streaming writer has to check its categories anew, and the store's format has barriers for that.
    fn clears_categories(&self, manifest: &Manifest, table: Option<&proto::Table>) -> bool {
        let observed = table.and_then(|table| table.observed.as_ref());
        let has_categories = observed.is_some_and(|observed| !observed.categories.is_empty());
        has_categories && *self.partitions == Partitions::all() && manifest.format >= FORMAT_2
    }

    /// `table` is as that version has it, and `logged` are its rows in the log that the replace drops.
    fn check_unchanged(
        &self,
        version: u64,
        table: Option<proto::Table>,
        logged: &[proto::Part],
        region: &Region,
    ) -> Result<()> {
        let Some(expected) = &self.options.expected else { return Ok(()) };
        let changed = || {
            Error::conflict("it has changed since the snapshot, so nothing was replaced")
                .in_table(self.table)
        };
        let table = table.filter(|it| it.reshaped == expected.reshaped).ok_or_else(changed)?;
        let state = State::new(&self.store.catalog, version, &table)?.with_log(logged.to_vec());
        let now = fingerprints(&state.into_snapshot(&self.store.catalog, self.table)?)?;
        let is_replaced = |partition: &&(Key, u64)| region.contains(&partition.0);
        let then = expected.partitions.as_ref().map_err(Error::clone)?;
        let is_same = then.iter().filter(is_replaced).eq(now.iter().filter(is_replaced));
        if is_same { Ok(()) } else { Err(changed()) }
    }

    fn admit(&self, manifest: &mut Manifest, staged: &[StagedFiles]) -> Result<()> {
        let schemas = staged.iter().map(|files| self.store.catalog.schemas.decode(&files.0.schema));
        self.forget_contents(manifest, &schemas.collect::<Result<Vec<_>>>()?)?;
        for files in staged {
            let table = &files.0.table;
            if table != self.table {
                return Err(Error::invalid(format!("the files were staged for {table:?}")));
            }
            files.admit(&self.store.catalog, manifest)?;
        }
        manifest.check_writable(self.table)
    }

    /// Rows that take the place of all others may have their categories in any order, or a new schema.
    fn forget_contents(&self, manifest: &mut Manifest, new: &[SchemaRef]) -> Result<()> {
        let version = manifest.version;
        let table = manifest.tables.get_mut(self.table);
        let Some(table) = table.filter(|_| *self.partitions == Partitions::all()) else {
            return Ok(());
        };
        if self.options.has_new_schema {
            table.schema = Schemas::encode(&Arc::new(Schema::empty()))?;
            table.observed = None;
            table.reshaped = version;
            // A partition column may get another type, and its points another meaning.
            table.overwrites = None;
            table.overwrite_tiers = None;
            table.validities.clear();
        } else {
            let contents = self.store.catalog.contents(table)?;
            let categories = contents.categories_without(new.iter().flat_map(|it| it.fields()));
            table.observed = Contents { categories, ..contents }.observed();
        }
        Ok(())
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
        let replace = Replace { store: self, table, partitions, options };
        replace.prepare()?;
        let staged = replace.stage(&mut Intake::new(batches))?;
        replace.commit(&[staged])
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
        let replace = Replace { store: self, table, partitions, options };
        replace.prepare()?;
        replace.commit(staged)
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
