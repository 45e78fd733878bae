//! A table as it was at one moment.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{FieldRef, Schema, SchemaRef};
use bifolio::schema::enum_values;
use bifolio::schema::new_name;
use bifolio::{Dataset, Explanation, FileStatistics, Filter};

use super::part::Part;
use super::snapshot::{Snapshot, TableIoStats};
use super::{TableBatches, TableQuery};
use crate::data_file::DataFile;
use crate::record::proto::Categories;
use crate::rows::{Unrecorded, in_order_of_categories};
use crate::{PartitionColumn, PartitionValue, Result, Version};

/// A snapshot of a table: each row once, whether it is in a file or still in the log. Clones are cheap.
///
/// It can be read until a vacuum removes its version. It keeps its rows from the log in memory.
#[derive(Clone)]
pub struct Table(pub(crate) Arc<Snapshot>);

/// A partition that has rows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// One for each partition column.
    pub values: Vec<PartitionValue>,
    /// How many rows it has.
    pub rows: u64,
}

impl Table {
    /// The table's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The version of the store that its files are of.
    pub fn version(&self) -> u64 {
        if self.0.stored.tagged > 0 { self.0.stored.tagged } else { self.0.version }
    }

    /// What gives these very rows [again](crate::Store::table_as_of), with those that are only in the log.
    pub fn exact_version(&self) -> Version {
        self.0.exact_version.clone()
    }

    /// The columns that its files get a key index for.
    pub fn index(&self) -> &[String] {
        &self.0.stored.index
    }

    /// The union of the schemas that were appended.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    /// The columns that it is partitioned by.
    pub fn partition_by(&self) -> Vec<PartitionColumn> {
        self.0.layout.columns.iter().map(|column| column.declared.clone()).collect()
    }

    /// The partitions that have rows, in order.
    pub fn partitions(&self) -> Vec<Partition> {
        let Snapshot { layout, .. } = &*self.0;
        let partitions = self.0.partitions().iter();
        partitions.map(|it| Partition { values: layout.values(&it.key), rows: it.rows }).collect()
    }

    /// The number of rows.
    pub fn num_rows(&self) -> u64 {
        self.0.parts.iter().map(Part::len).fold(0, u64::saturating_add)
    }

    /// How many of those are only in the log so far.
    pub fn num_logged_rows(&self) -> u64 {
        let logged = self.0.parts.iter().filter(|part| part.file().is_none());
        logged.map(Part::len).fold(0, u64::saturating_add)
    }

    /// The number of files.
    pub fn num_files(&self) -> usize {
        self.0.parts.iter().filter_map(Part::file).count()
    }

    /// The size of those in bytes.
    pub fn size(&self) -> u64 {
        let files = self.0.parts.iter().filter_map(Part::file);
        files.map(DataFile::size).fold(0, u64::saturating_add)
    }

    /// The schema and the statistics of each file, for a query planner. They include rows that have been deleted
    /// since, and leave out columns that have been added. One that has been dropped has a name that no other has.
    pub fn file_statistics(&self) -> Result<Vec<(SchemaRef, FileStatistics)>> {
        let each = self.0.parts.iter().filter_map(Part::file).map(|file| {
            let statistics = FileStatistics::from_bytes(file.entry.statistics.clone())?;
            Ok((self.schema_now(file)?, statistics))
        });
        each.collect()
    }

    fn schema_now(&self, file: &DataFile) -> Result<SchemaRef> {
        let written = self.0.catalog.schemas.decode(&file.schema)?;
        let names = self.0.stored.names_since(file.entry.naming);
        if names.is_empty() {
            return Ok(written);
        }
        let longest = self.0.schema.fields().iter().map(|field| field.name().len()).max();
        let unused = "?".repeat(longest.unwrap_or(0) + 1);
        let renamed = |field: &FieldRef| {
            let name = new_name(&names, field.name()).unwrap_or_else(|| unused.clone());
            field.as_ref().clone().with_name(name)
        };
        Ok(Arc::new(Schema::new(Vec::from_iter(written.fields().iter().map(renamed)))))
    }

    /// A number that changes when the rows do in any partition that a query would read. Flushes and
    /// compactions leave it alone.
    pub fn fingerprint(&self, query: &TableQuery) -> Result<u64> {
        self.0.fingerprint(self.0.chosen(query)?)
    }

    /// Starts a query. Appends of one schema and partition keep their order; bulk commits have none.
    pub fn scan(&self, query: TableQuery) -> Result<TableBatches> {
        TableBatches::new(self.0.clone(), query)
    }

    /// Runs a query to its end.
    pub fn read(&self, query: TableQuery) -> Result<Vec<RecordBatch>> {
        self.scan(query)?.collect()
    }

    /// What a filter skips. The rows in the log count as files too.
    pub fn explain(&self, filter: &Filter) -> Result<Explanation> {
        let query = TableQuery::new().filter(filter.clone());
        let explanation =
            self.0.dataset()?.explain_shards(&query.query, &self.0.wanted_shards(&query)?);
        explanation.map_err(|error| self.0.explain(error))
    }

    /// Gives rows from SQL its order of categories.
    #[doc(hidden)]
    pub fn in_order_of_categories(&self, rows: RecordBatch) -> Result<RecordBatch> {
        let mut observed = self.0.stored.observed.clone().unwrap_or_default();
        for field in rows.schema_ref().fields() {
            let declared =
                enum_values(field).map(|names| Categories { path: field.name().clone(), names });
            observed.categories.extend(declared);
        }
        in_order_of_categories(rows, Some(&observed), Unrecorded::GoLast)
    }

    /// What this snapshot, its clones and its splits have read.
    pub fn io_stats(&self) -> TableIoStats {
        let stats = self.0.dataset.get().map(Dataset::io_stats).unwrap_or_default();
        TableIoStats { files: stats.files, requests: stats.requests, bytes: stats.bytes }
    }
}
