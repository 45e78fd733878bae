//! The public readers, blocking and async, over one open file.

use std::fmt;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};

use super::fetch::Scheduler;
use super::open::{Caches, OpenFile};
use super::scan::{self, Scan};
use super::{Damage, LeafLayout, Query, ReaderOptions, batch, describe, verify};
use crate::io::{Counters, Source};
use crate::pool::{Caller, JobQueue, block_on};
use crate::{Error, Explanation, FileStatistics, Filter, IoStats, Location, Result};

const IN_MEMORY: &str = "bytes in memory";

impl OpenFile {
    async fn at(location: Location, options: ReaderOptions) -> Result<Arc<Self>> {
        let caches = Caches::new(options.budget);
        Self::sharing(location, options, caches, None).await
    }

    async fn sharing(
        location: Location,
        mut options: ReaderOptions,
        caches: Caches,
        counters: Option<Arc<Counters>>,
    ) -> Result<Arc<Self>> {
        let name = options.name.take().unwrap_or_else(|| location.to_string());
        let opening = async {
            let mut source = Source::open(location, options.mmap, counters).await?;
            source.name.clone_from(&name);
            Self::open(source, options, caches).await
        };
        opening.await.map(Arc::new).map_err(|error| error.within(&name))
    }

    fn scheduler(self: &Arc<Self>, caller: Caller) -> Scheduler {
        Scheduler::new(self.clone(), Arc::new(JobQueue::new(self.options.threads, caller)))
    }

    fn locate(&self, error: Error) -> Error {
        error.within(&self.source.name)
    }
}

impl fmt::Debug for OpenFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.name.fmt(f)
    }
}

/// An open file. It needs no async runtime, any number of threads may use it, and clones are cheap.
///
/// Opening reads only the footer and the column directory. All else is read, and checked, when a query
/// needs it.
///
/// ```
#[doc = include_str!("../doc_setup.txt")]
/// use bifolio::{FileReader, Query, ReaderOptions};
///
/// let file = FileReader::from_bytes(bytes, ReaderOptions::default())?;
/// let mut rows = 0;
/// for batch in file.scan(Query::new())? {
///     rows += batch?.num_rows() as u64;
/// }
/// assert_eq!(rows, file.num_rows());
/// assert!(file.verify()?.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct FileReader(pub(super) Arc<OpenFile>);

impl FileReader {
    /// Opens a local file or an object in a store.
    pub fn open(location: impl Into<Location>, options: ReaderOptions) -> Result<Self> {
        block_on(OpenFile::at(location.into(), options)).map(Self)
    }

    /// Opens a file that is in memory.
    pub fn from_bytes(bytes: impl Into<Bytes>, options: ReaderOptions) -> Result<Self> {
        Self::open(Location::from_bytes(IN_MEMORY, bytes), options)
    }

    pub(super) fn run<T>(&self, work: impl AsyncFnOnce(Scheduler) -> Result<T>) -> Result<T> {
        let scheduler = self.0.scheduler(Caller::Blocking);
        scheduler.jobs.clone().block_on(work(scheduler)).map_err(|error| self.0.locate(error))
    }

    /// The number of rows.
    pub fn num_rows(&self) -> u64 {
        self.0.rows()
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.0.source.len
    }

    /// The checksum that all others hang from. It tells a file from one that has taken its place.
    pub fn checksum(&self) -> u64 {
        self.0.checksum
    }

    /// The schema that was written, which takes reading every column's metadata.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.run(describe::schema)
    }

    /// Starts a query.
    pub fn scan(&self, query: Query) -> Result<Batches> {
        self.run(async |scheduler| {
            let jobs = scheduler.jobs.clone();
            Ok(Batches { stream: BatchStream::start(scheduler, query).await?, jobs })
        })
    }

    /// Runs a query to its end.
    pub fn read(&self, query: Query) -> Result<Vec<RecordBatch>> {
        self.scan(query)?.collect()
    }

    /// What a filter skips, which takes reading the page headers of its columns.
    pub fn explain(&self, filter: &Filter) -> Result<Explanation> {
        self.explain_rows(filter, 0..self.num_rows())
    }

    pub(crate) fn explain_rows(&self, filter: &Filter, rows: Range<u64>) -> Result<Explanation> {
        self.run(async |scheduler| scan::explain(scheduler, filter, rows).await)
    }

    /// How each leaf is stored, which takes reading every page's header.
    pub fn layout(&self) -> Result<Vec<LeafLayout>> {
        self.run(describe::layout)
    }

    /// A summary of the file, by which a [`Pruner`](crate::Pruner) can rule it out unopened.
    pub fn statistics(&self) -> Result<FileStatistics> {
        self.run(describe::statistics)
    }

    /// Checks every byte, value and statistic, which takes reading the file twice, and lists the damage
    /// by column and row. An error means that the check itself couldn't go on.
    pub fn verify(&self) -> Result<Vec<Damage>> {
        self.run(verify::verify)
    }

    /// What this reader and its clones have read.
    pub fn io_stats(&self) -> IoStats {
        self.0.source.counters.stats()
    }
}

/// For a dataset, whose files share their caches and whose calls each have one queue for all of them.
impl FileReader {
    pub(crate) async fn open_shared(
        location: Location,
        options: ReaderOptions,
        caches: Caches,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        OpenFile::sharing(location, options, caches, Some(counters)).await.map(Self)
    }

    pub(crate) fn memory_size(&self) -> usize {
        self.0.memory_size()
    }

    pub(crate) async fn describe_on(
        &self,
        jobs: &Arc<JobQueue>,
    ) -> Result<(SchemaRef, FileStatistics)> {
        let scheduler = Scheduler::new(self.0.clone(), jobs.clone());
        let both = async {
            Ok((
                describe::schema(scheduler.sibling()).await?,
                describe::statistics(scheduler).await?,
            ))
        };
        both.await.map_err(|error| self.0.locate(error))
    }

    pub(crate) async fn scan_on(
        &self,
        jobs: Arc<JobQueue>,
        query: Query,
        decodes_in_place: bool,
    ) -> Result<BatchStream> {
        let scheduler = Scheduler { decodes_in_place, ..Scheduler::new(self.0.clone(), jobs) };
        let started = BatchStream::start(scheduler, query).await;
        started.map_err(|error| self.0.locate(error))
    }
}

/// [`FileReader`] for async code, on any executor. Decoding runs on this crate's own threads.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
#[doc = include_str!("../doc_setup.txt")]
/// use bifolio::{AsyncFileReader, Query, ReaderOptions};
/// use futures::TryStreamExt;
///
/// let file = AsyncFileReader::from_bytes(bytes, ReaderOptions::default()).await?;
/// let mut batches = file.scan(Query::new().batch_size(2)).await?;
/// while let Some(batch) = batches.try_next().await? {
///     assert!(batch.num_rows() <= 2);
/// }
/// assert_eq!(file.read(Query::new().take([2])).await?, [batch.slice(2, 1)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct AsyncFileReader(Arc<OpenFile>);

impl AsyncFileReader {
    /// Opens a local file or an object in a store.
    pub async fn open(location: impl Into<Location>, options: ReaderOptions) -> Result<Self> {
        OpenFile::at(location.into(), options).await.map(Self)
    }

    /// Opens a file that is in memory.
    pub async fn from_bytes(bytes: impl Into<Bytes>, options: ReaderOptions) -> Result<Self> {
        Self::open(Location::from_bytes(IN_MEMORY, bytes), options).await
    }

    async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        work: impl FnOnce(Scheduler) -> F,
    ) -> Result<T> {
        work(self.0.scheduler(Caller::Async)).await.map_err(|error| self.0.locate(error))
    }

    /// The number of rows.
    pub fn num_rows(&self) -> u64 {
        self.0.rows()
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.0.source.len
    }

    /// See [`FileReader::checksum`].
    pub fn checksum(&self) -> u64 {
        self.0.checksum
    }

    /// The schema that was written, which takes reading every column's metadata.
    pub async fn schema(&self) -> Result<SchemaRef> {
        self.run(describe::schema).await
    }

    /// Starts a query.
    pub async fn scan(&self, query: Query) -> Result<BatchStream> {
        self.run(|scheduler| BatchStream::start(scheduler, query)).await
    }

    /// Runs a query to its end.
    pub async fn read(&self, query: Query) -> Result<Vec<RecordBatch>> {
        self.scan(query).await?.try_collect().await
    }

    /// How each leaf is stored, which takes reading every page's header.
    pub async fn layout(&self) -> Result<Vec<LeafLayout>> {
        self.run(describe::layout).await
    }

    /// See [`FileReader::statistics`].
    pub async fn statistics(&self) -> Result<FileStatistics> {
        self.run(describe::statistics).await
    }

    /// See [`FileReader::verify`].
    pub async fn verify(&self) -> Result<Vec<Damage>> {
        self.run(verify::verify).await
    }

    /// What this reader and its clones have read.
    pub fn io_stats(&self) -> IoStats {
        self.0.source.counters.stats()
    }
}

/// The result of a query, in order. It ends after an error. Dropping it cancels its work.
pub struct BatchStream {
    schema: SchemaRef,
    batches: Option<batch::Stream>,
    pub(crate) mean_row_size: u64,
    file: Arc<OpenFile>,
}

impl BatchStream {
    async fn start(scheduler: Scheduler, query: Query) -> Result<Self> {
        let file = scheduler.file.clone();
        let Scan { schema, batches, mean_row_size } = scan::start(scheduler, query).await?;
        Ok(Self { schema, batches: Some(batches), mean_row_size, file })
    }

    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl fmt::Debug for BatchStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchStream").field("file", &self.file).finish_non_exhaustive()
    }
}

impl Stream for BatchStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let Some(batches) = &mut self.batches else { return Poll::Ready(None) };
        let next = ready!(batches.poll_next_unpin(context));
        if !matches!(next, Some(Ok(_))) {
            self.batches = None;
        }
        Poll::Ready(next.map(|batch| batch.map_err(|error| self.file.locate(error))))
    }
}

/// The result of a query, in order. It ends after an error. Dropping it cancels its work.
pub struct Batches {
    stream: BatchStream,
    jobs: Arc<JobQueue>,
}

impl Batches {
    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.stream.schema()
    }

    /// The same batches, for code that takes Arrow's own reader.
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let schema = self.schema();
        RecordBatchIterator::new(self.map(|batch| batch.map_err(Into::into)), schema)
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("file", &self.stream.file).finish_non_exhaustive()
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.stream.batches.as_ref()?;
        let next = self.jobs.block_on(self.stream.try_next());
        if next.is_err() {
            self.stream.batches = None;
        }
        next.transpose()
    }
}
