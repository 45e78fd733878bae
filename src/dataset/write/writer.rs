//! The public writer of datasets.

use std::sync::Arc;
use std::{fmt, io};

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::existing;
use super::options::{DatasetWriterOptions, WriteMode};
use super::shards::ShardWriter;
use super::split::{Part, by_partition, partition_columns, rows_within};
use super::waiting::Waiting;
use crate::budget::DatasetBudget;
use crate::dataset::listing::Listing;
use crate::io::Entry;
use crate::schema::{CategoryOrders, Conformer, RangeIndex};
use crate::{Error, FileWriter, Location, Result};

/// Writes record batches of any size to a folder of shards. [`Dataset`](crate::Dataset) has an example.
///
/// Each shard appears whole or not at all, and the rows of a partition keep their order. Dropping the writer
/// before [`finish`](Self::finish) deletes the shards that it has written. After an error, all later calls fail.
pub struct DatasetWriter {
    folder: Location,
    conformer: Conformer,
    partition_columns: Vec<usize>,
    budget: DatasetBudget,
    shards: ShardWriter,
    waiting: Waiting,
    /// Whether the open partition has had rows since the waiting ones last filled their memory.
    is_active: bool,
    /// The shards that were there before, which go at the end unless it appends.
    existing: Vec<Entry>,
    /// Their order of categories, if it appends rows that have one.
    old_categories: Option<CategoryOrders>,
    mode: WriteMode,
    failure: Option<Error>,
}

impl DatasetWriter {
    /// Starts to write to a folder or under a prefix, which is created if need be.
    pub fn create(
        folder: impl Into<Location>,
        schema: SchemaRef,
        mut options: DatasetWriterOptions,
    ) -> Result<Self> {
        let folder = folder.into();
        if options.file_rows == 0 || options.file_bytes == 0 {
            return Err(Error::invalid("a shard needs at least one row and one byte"));
        }
        let schema = without_index(&schema)?;
        let partition_columns = partition_columns(&options.partition_by, &schema)?;
        // This refuses options that don't suit the schema before anything is created.
        FileWriter::try_new(io::sink(), schema.clone(), options.writing.clone())?;
        let existing = Listing::of_folder(&folder)?.entries;
        let old_categories = existing::check(&folder, &existing, &schema, options.mode)?;
        let budget = DatasetBudget(options.writing.budget.0);
        if !partition_columns.is_empty() {
            options.writing.budget = budget.open_shard();
        }
        let checks_order =
            std::mem::take(&mut options.writing.check_category_order) || old_categories.is_some();
        Ok(Self {
            conformer: Conformer::new(schema.clone()).check_category_order(checks_order),
            waiting: Waiting::new(schema.clone(), budget),
            mode: options.mode,
            shards: ShardWriter::new(folder.clone(), schema, options, &existing),
            is_active: false,
            failure: None,
            folder,
            partition_columns,
            budget,
            existing,
            old_categories,
        })
    }

    /// Adds the rows of `batch`. One of another schema is [converted](Conformer) where nothing is lost.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let written = self.write_conformed(batch);
        self.failure = written.clone().err().map(|error| error.within("the writer has failed"));
        written
    }

    fn write_conformed(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut rest = self.conformer.conform(batch)?;
        if let Some(old) = &mut self.old_categories {
            old.unite(&self.conformer.category_orders())?;
        }
        self.shards.schema = self.conformer.schema();
        if self.partition_columns.is_empty() {
            return self.shards.write(&rest);
        }
        while rest.num_rows() > 0 {
            // Each row may be a partition of its own, with arrays of its own.
            let most = rest.num_rows().min(1 << 16);
            let count = rows_within(&rest.slice(0, most), self.budget.slice())?;
            for part in by_partition(&rest.slice(0, count), &self.partition_columns)? {
                self.add(part)?;
            }
            rest = rest.slice(count, rest.num_rows() - count);
        }
        Ok(())
    }

    fn add(&mut self, Part { folder, rows }: Part) -> Result<()> {
        if *self.shards.folder.get_or_insert_with(|| folder.clone()) == folder {
            self.is_active = true;
            return self.shards.write(&rows);
        }
        self.waiting.add(folder.clone(), rows)?;
        if !self.waiting.is_full() {
            return Ok(());
        }
        // Where rows come a partition at a time, the next one takes over and most never go to the disk.
        if !std::mem::take(&mut self.is_active) {
            self.open_partition(folder)?;
            self.is_active = true;
        }
        self.waiting.spill()
    }

    fn open_partition(&mut self, folder: String) -> Result<()> {
        self.shards.move_to(folder.clone())?;
        self.waiting.drain(&folder, |rows| self.shards.write(rows))
    }

    /// Completes the dataset, and returns where its new shards are.
    pub fn finish(mut self) -> Result<Vec<Location>> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        while let Some(folder) = self.waiting.first_folder() {
            self.open_partition(folder)?;
        }
        self.shards.close()?;
        if self.shards.written.is_empty()
            && (self.mode != WriteMode::Append || self.existing.is_empty())
        {
            self.shards.start_empty()?;
            self.shards.close()?;
        }
        let mut written = std::mem::take(&mut self.shards.written);
        if self.mode == WriteMode::Overwrite {
            let deleting =
                || self.existing.iter().try_for_each(|old| self.folder.delete(&old.name));
            // Stopping now would leave some rows there twice.
            let deleted = crate::interruptible(|| false, deleting);
            deleted.map_err(|error| {
                error.within("the new shards are complete, but an old one is left")
            })?;
        }
        written.sort_unstable();
        Ok(written.iter().map(|name| self.folder.join(name)).collect())
    }
}

impl fmt::Debug for DatasetWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DatasetWriter").field("folder", &self.folder).finish_non_exhaustive()
    }
}

/// A pandas `RangeIndex` is that of all the rows, and so of no shard.
fn without_index(schema: &SchemaRef) -> Result<SchemaRef> {
    let Some(index) = RangeIndex::of(schema.metadata()) else { return Ok(schema.clone()) };
    if index.is_named() {
        return Err(index.would_be_lost());
    }
    let mut schema = Schema::clone(schema);
    RangeIndex::store(None, &mut schema.metadata);
    Ok(Arc::new(schema))
}
