//! The public face of a dataset.

use std::fmt;
use std::io;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::columns::Columns;
use super::listing::{EXTENSION, list};
use super::open_files::OpenFiles;
use super::plan::{Plan, Step};
use super::scan::{DatasetBatches, Scan};
use super::shard::{Shard, ShardSummary, cut_evenly};
use super::shards::Shards;
use super::take::Take;
use super::transfer;
use crate::pool::{Caller, JobQueue};
use crate::read::Rows;
use crate::{
    Explanation, FileReader, FileStatistics, Filter, IoStats, Location, Query, ReaderOptions,
    Result,
};

/// Many files as one table. Any number of threads may use it, and clones are cheap.
///
/// Opening it only lists the files. Each is opened when a call needs it, and all share one memory budget and
/// a quarter of the process's descriptors. Folders such as `year=2024` stand for columns, and a filter skips
/// their files unopened. Schemas that differ are [united](crate::schema::unite).
///
/// ```
#[doc = include_str!("../doc_setup.txt")]
/// use bifolio::{Dataset, DatasetWriter, DatasetWriterOptions, Query, ReaderOptions, column};
///
/// let trees = path.with_file_name("trees");
/// let options = DatasetWriterOptions::default().partition_by(["name"]);
/// let mut writer = DatasetWriter::create(&trees, batch.schema(), options)?;
/// writer.write(&batch)?;
/// writer.finish()?;
///
/// let dataset = Dataset::open(&trees, ReaderOptions::default())?;
/// assert_eq!(dataset.read(Query::new().filter(column("name").eq("elm")))?, [batch.slice(1, 1)]);
/// assert_eq!(dataset.io_stats().files, 1);
/// assert_eq!(dataset.read(Query::new().take([2]))?, [batch.slice(2, 1)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Dataset {
    shards: Arc<Shards>,
    /// The paths, folders and globs that it was opened by.
    roots: Arc<[Location]>,
}

impl Dataset {
    /// Lists the `.bfo` files under a folder at any depth, or those that match a glob, in the order of their
    /// names. It may also be one file.
    ///
    /// A name that starts with `.` or `_` is hidden. In a glob, `*`, `?` and `[a-z]` match within a name, and
    /// `**` matches any folders. What exists under the very name is never taken for a glob.
    pub fn open(location: impl Into<Location>, options: ReaderOptions) -> Result<Self> {
        Self::open_all(vec![location.into()], options)
    }

    /// The same for several, whose shards come in this order.
    pub fn open_all(locations: Vec<Location>, options: ReaderOptions) -> Result<Self> {
        let roots = Arc::<[Location]>::from(locations);
        let dataset = Self::new(list(&roots, &[])?, roots, Arc::new(OpenFiles::new(options)), None);
        if dataset.shards().is_empty() {
            let message = format!("there are no {EXTENSION} files in {}", dataset.shards.name);
            return Err(io::Error::new(io::ErrorKind::NotFound, message).into());
        }
        Ok(dataset)
    }

    /// Shards that are listed elsewhere, as a store's are, and a schema that [holds](crate::schema::widen) them all.
    #[doc(hidden)]
    pub fn from_shards(schema: SchemaRef, shards: Vec<Shard>, options: ReaderOptions) -> Self {
        Self::new(shards, Arc::default(), Arc::new(OpenFiles::new(options)), Some(schema))
    }

    fn new(
        shards: Vec<Shard>,
        roots: Arc<[Location]>,
        files: Arc<OpenFiles>,
        schema: Option<SchemaRef>,
    ) -> Self {
        let name = files.options.name.clone().unwrap_or_else(|| match &*roots {
            [root] => root.to_string(),
            _ => "the dataset".into(),
        });
        Self { shards: Arc::new(Shards::new(name, shards, files, schema)), roots }
    }

    fn with_shards(&self, shards: Shards) -> Self {
        Self { shards: Arc::new(shards), roots: self.roots.clone() }
    }

    /// The files that are at its paths now, read with this schema. What it knows of those that are
    /// unchanged is kept.
    #[doc(hidden)]
    pub fn relisted(&self, schema: SchemaRef) -> Result<Self> {
        let shards = list(&self.roots, self.shards())?;
        Ok(Self::new(shards, self.roots.clone(), self.shards.files.clone(), Some(schema)))
    }

    /// The same, with at most that many threads for each call.
    #[must_use]
    #[doc(hidden)]
    pub fn with_threads(&self, threads: usize) -> Self {
        let mut shards =
            self.shards.subset(self.shards().to_vec(), self.shards.columns.get().cloned());
        shards.threads = Some(threads);
        self.with_shards(shards)
    }

    /// What errors call it, which has no secret in it.
    pub fn name(&self) -> &str {
        &self.shards.name
    }

    /// Where its shards are, in order.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &Location> {
        self.shards().iter().map(Shard::location)
    }

    /// Its shards, in order.
    #[doc(hidden)]
    pub fn shards(&self) -> &[Shard] {
        &self.shards.list
    }

    /// Each shard by itself, with its own columns and those of its folders. This opens them all.
    #[doc(hidden)]
    pub fn each_shard(&self) -> Result<Vec<Self>> {
        self.shards.summarize(0..self.shards().len())?;
        let alone = |shard: &Shard| self.with_shards(self.shards.subset(vec![shard.clone()], None));
        Ok(self.shards().iter().map(alone).collect())
    }

    /// The file of one of its shards.
    #[doc(hidden)]
    pub fn open_shard(&self, shard: &Shard) -> Result<FileReader> {
        let jobs = Arc::new(JobQueue::new(Some(1), Caller::Blocking));
        jobs.block_on(self.shards.files.open(shard, &jobs)).map(Arc::unwrap_or_clone)
    }

    /// The union of the shards' schemas, and then the columns that only folders have. This opens them all.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.shards.columns()?.schema.clone())
    }

    /// The number of rows. This opens all the shards.
    pub fn num_rows(&self) -> Result<u64> {
        self.shards.num_rows()
    }

    /// Starts a query. Rows are numbered through the shards in their order.
    ///
    /// Until [`schema`](Self::schema) is known, a filter that rules out partitions gives the columns that the
    /// others have. The rows of [`Query::take`] are all read before this returns.
    pub fn scan(&self, query: Query) -> Result<DatasetBatches> {
        self.scan_shards(query, &|_| true)
    }

    /// [`scan`](Self::scan) without the rows of some shards. The others keep their numbers.
    #[doc(hidden)]
    pub fn scan_shards(
        &self,
        mut query: Query,
        is_wanted: &dyn Fn(&Shard) -> bool,
    ) -> Result<DatasetBatches> {
        let columns = self.shards.columns_for(&query)?;
        let mut schema = columns.project(&query)?;
        if let Some(rows) = &query.rows {
            rows.check(self.num_rows()?, "it").map_err(|error| error.within(&self.shards.name))?;
        }
        if let Some(index) = &columns.range_index {
            let count = if query.filter.is_some() { 0 } else { self.num_rows()? };
            let consecutive = query.consecutive_rows(count);
            if consecutive != Some(0..count) {
                schema = index.schema_of_result(&schema, count, consecutive);
            }
        }
        if let Some(Rows::List(rows)) = query.rows.take_if(|rows| matches!(rows, Rows::List(_))) {
            let take = Take { shards: &self.shards, columns, schema: schema.clone() };
            return Ok(DatasetBatches::new(
                schema,
                take.run(query, rows, is_wanted)?.into_iter().map(Ok),
            ));
        }
        let limit = query.limit;
        let plan = Plan::new(self.shards.clone(), columns, schema.clone(), query, is_wanted)?;
        Ok(DatasetBatches::new(schema, Scan::new(plan, limit)))
    }

    /// Runs a query to its end.
    pub fn read(&self, query: Query) -> Result<Vec<RecordBatch>> {
        self.scan(query)?.collect()
    }

    /// What a filter skips.
    pub fn explain(&self, filter: &Filter) -> Result<Explanation> {
        self.explain_shards(&Query::new().filter(filter.clone()), &|_| true)
    }

    /// The same of a query's filter, where unwanted shards count as skipped by their partitions.
    #[doc(hidden)]
    pub fn explain_shards(
        &self,
        query: &Query,
        is_wanted: &dyn Fn(&Shard) -> bool,
    ) -> Result<Explanation> {
        let plan = self.plan_of_all_rows(query, is_wanted)?;
        let candidates = plan.candidates();
        let mut explanation = Explanation::default();
        for step in plan {
            let Step { shard, query, layers, .. } = step?;
            let mut filter = query.filter.unwrap_or_else(|| Filter::all([]));
            let mut file = &shard;
            if let Some(layers) = layers {
                let tested = layers.first_tested(&filter);
                filter = layers.filter_in(tested, &filter);
                file = shard.layers().nth(tested).unwrap_or(file);
            }
            let rows = shard.rows().unwrap_or_default();
            explanation.add(self.open_shard(file)?.explain_rows(&filter, rows)?);
        }
        explanation.files_skipped_by_partition = (self.shards().len() - candidates) as u64;
        explanation.files_skipped_by_statistics =
            (candidates - explanation.files_searched.len()) as u64;
        Ok(explanation)
    }

    /// Fails unless it could still be read with one more shard, of that schema.
    pub(super) fn check_with(&self, schema: &SchemaRef) -> Result<()> {
        // This opens the shards side by side.
        self.num_rows()?;
        let unknown = FileStatistics(Default::default());
        let summary = ShardSummary::new(schema.clone(), 1, 0, unknown, None);
        let new = Shard::new(Location::from_bytes("the new rows", Vec::new()), Some(summary));
        let all = Vec::from_iter(self.shards().iter().chain([&new]));
        let columns = Columns::of_shards(&all, &self.shards.partitions, &self.shards.name)?;
        for shard in self.shards() {
            columns.partition_values.constants(shard, &shard.known_summary()?.schema)?;
        }
        Ok(())
    }

    fn plan_of_all_rows(&self, query: &Query, is_wanted: &dyn Fn(&Shard) -> bool) -> Result<Plan> {
        let query = Query { rows: None, row_numbers: false, ..query.clone() };
        let columns = self.shards.columns_for(&query)?;
        let schema = columns.project(&query)?;
        Plan::new(self.shards.clone(), columns, schema, query, is_wanted)
    }

    /// At most `count` datasets of about equal rows, which between them have each row once that the query's
    /// filter may pass, in order. Run the query on each.
    pub fn splits(&self, query: &Query, count: usize) -> Result<Vec<Self>> {
        self.splits_of_shards(query, count, &|_| true)
    }

    /// The same without the rows of some shards.
    #[doc(hidden)]
    pub fn splits_of_shards(
        &self,
        query: &Query,
        count: usize,
        is_wanted: &dyn Fn(&Shard) -> bool,
    ) -> Result<Vec<Self>> {
        let plan = self.plan_of_all_rows(query, is_wanted)?;
        let columns = plan.columns.clone();
        let shards = plan.map(|step| step.map(|step| step.shard)).collect::<Result<Vec<_>>>()?;
        let split = |shards| self.with_shards(self.shards.subset(shards, Some(columns.clone())));
        Ok(cut_evenly(shards, count).into_iter().map(split).collect())
    }

    /// What it, its clones and its splits have read.
    pub fn io_stats(&self) -> IoStats {
        self.shards.files.counters.stats()
    }

    /// Its shards and what it knows of them, for [`from_bytes`](Self::from_bytes) in another process.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> Result<Bytes> {
        transfer::encode(self.shards(), self.shards.columns.get().map(|columns| &columns.schema))
    }

    /// The dataset that gave these bytes, which was opened by these locations. Nothing is listed again.
    #[doc(hidden)]
    pub fn from_bytes(
        bytes: &[u8],
        locations: Vec<Location>,
        options: ReaderOptions,
    ) -> Result<Self> {
        let roots = Arc::<[Location]>::from(locations);
        let transfer::Received { shards, schema } = transfer::decode(bytes, &roots)?;
        Ok(Self::new(shards, roots, Arc::new(OpenFiles::new(options)), schema))
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset")
            .field("name", &self.shards.name)
            .field("shards", &self.shards().len())
            .finish()
    }
}
