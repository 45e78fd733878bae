//! The public readers, blocking and async, over one open file.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};

use super::file::OpenFile;
use super::scheduler::Scheduler;
use super::{Damage, LeafLayout, Query, ReaderOptions, layout, scan, verify};
use crate::io::Source;
use crate::pool::{Caller, Crew};
use crate::{Error, FileStatistics, IoStats, Location, Result};

/// What both readers do, each in its caller's way.
#[derive(Clone)]
struct Handle {
    file: Arc<OpenFile>,
    caller: Caller,
}

impl Handle {
    async fn open(location: Location, options: ReaderOptions, caller: Caller) -> Result<Self> {
        let source = Source::open(location.clone(), options.mmap).await;
        let blame = |error: Error| match &options.name {
            Some(name) => error.within(name),
            None => error.within(&location),
        };
        Self::new(source.map_err(blame)?, options, caller).await
    }

    async fn new(mut source: Source, mut options: ReaderOptions, caller: Caller) -> Result<Self> {
        source.name = options.name.take().unwrap_or(source.name);
        let name = source.name.clone();
        let file = OpenFile::open(source, options).await.map_err(|error| error.within(name))?;
        Ok(Self { file: Arc::new(file), caller })
    }

    fn scheduler(&self) -> Scheduler {
        Scheduler::new(
            self.file.clone(),
            Arc::new(Crew::new(self.file.options.threads, self.caller)),
        )
    }

    fn blame(&self, error: Error) -> Error {
        error.within(&self.file.source.name)
    }

    async fn schema(&self, scheduler: Scheduler) -> Result<SchemaRef> {
        let (file, all) = (&self.file, 0..self.file.directory.len());
        file.open_columns(all.clone().collect(), &scheduler)
            .await
            .map_err(|error| self.blame(error))?;
        let fields: Vec<_> = all
            .filter_map(|at| file.column(at))
            .map(|column| column.shape.trees[0].field.clone())
            .collect();
        Ok(Arc::new(Schema::new_with_metadata(fields, file.directory.table.metadata.clone())))
    }

    async fn scan(&self, scheduler: Scheduler, query: Query) -> Result<BatchStream> {
        let (schema, batches) =
            scan::start(scheduler, query).await.map_err(|error| self.blame(error))?;
        Ok(BatchStream { schema, batches: Some(batches), handle: self.clone() })
    }

    async fn layout(&self, scheduler: Scheduler) -> Result<Vec<LeafLayout>> {
        layout::layout(&scheduler).await.map_err(|error| self.blame(error))
    }

    async fn statistics(&self, scheduler: Scheduler) -> Result<FileStatistics> {
        layout::statistics(&scheduler).await.map_err(|error| self.blame(error))
    }

    async fn verify(&self, scheduler: Scheduler) -> Result<Vec<Damage>> {
        verify::verify(&scheduler).await.map_err(|error| self.blame(error))
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.source.name.fmt(f)
    }
}

/// An open file. It needs no async runtime, any number of threads may use it, and clones are cheap.
///
/// Opening reads only the footer and the column directory. All else is read, and checked, when a query
/// needs it.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
/// # let batch = RecordBatch::try_from_iter([
/// #     ("name", Arc::new(StringArray::from(vec!["ash", "elm", "yew"])) as ArrayRef),
/// #     ("height", Arc::new(Int64Array::from(vec![35, 40, 20]))),
/// # ])?;
/// # let mut writer = bifolio::FileWriter::try_new(Vec::new(), batch.schema(), Default::default())?;
/// # writer.write(&batch)?;
/// # let bytes = writer.finish()?;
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
pub struct FileReader(Handle);

impl FileReader {
    /// Opens a local file or an object in a store.
    pub fn open(location: impl Into<Location>, options: ReaderOptions) -> Result<Self> {
        Crew::new(Some(1), Caller::Blocking)
            .block_on(Handle::open(location.into(), options, Caller::Blocking))
            .map(Self)
    }

    /// Opens a file that is in memory.
    pub fn from_bytes(bytes: impl Into<Bytes>, options: ReaderOptions) -> Result<Self> {
        Crew::new(Some(1), Caller::Blocking)
            .block_on(Handle::new(Source::from_bytes(bytes.into())?, options, Caller::Blocking))
            .map(Self)
    }

    fn run<T, F>(&self, work: impl FnOnce(Scheduler) -> F) -> (Result<T>, Arc<Crew>)
    where
        F: Future<Output = Result<T>>,
    {
        let scheduler = self.0.scheduler();
        let crew = scheduler.crew.clone();
        (crew.block_on(work(scheduler)), crew)
    }

    /// The number of rows.
    pub fn num_rows(&self) -> u64 {
        self.0.file.rows()
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.0.file.source.len
    }

    /// The checksum that all others hang from. It tells a file from one that has taken its place.
    pub fn checksum(&self) -> u64 {
        self.0.file.checksum
    }

    /// The schema that was written, which takes reading every column's metadata.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.run(|scheduler| self.0.schema(scheduler)).0
    }

    /// Starts a query.
    pub fn scan(&self, query: Query) -> Result<Batches> {
        let (stream, crew) = self.run(|scheduler| self.0.scan(scheduler, query));
        Ok(Batches { stream: stream?, crew })
    }

    /// Runs a query to its end.
    pub fn read(&self, query: Query) -> Result<Vec<RecordBatch>> {
        self.scan(query)?.collect()
    }

    /// How each leaf is stored, which takes reading every page's header.
    pub fn layout(&self) -> Result<Vec<LeafLayout>> {
        self.run(|scheduler| self.0.layout(scheduler)).0
    }

    /// A summary of the file, by which a [`Pruner`](crate::Pruner) can rule it out unopened.
    pub fn statistics(&self) -> Result<FileStatistics> {
        self.run(|scheduler| self.0.statistics(scheduler)).0
    }

    /// Checks every byte, value and statistic, which takes reading the file twice, and lists the damage
    /// by column and row. An error means that the check itself couldn't go on.
    pub fn verify(&self) -> Result<Vec<Damage>> {
        self.run(|scheduler| self.0.verify(scheduler)).0
    }

    /// What this reader and its clones have read.
    pub fn io_stats(&self) -> IoStats {
        self.0.file.source.stats()
    }
}

/// [`FileReader`] for async code, on any executor. Decoding runs on this crate's own threads.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
/// # let batch = RecordBatch::try_from_iter([
/// #     ("name", Arc::new(StringArray::from(vec!["ash", "elm", "yew"])) as ArrayRef),
/// #     ("height", Arc::new(Int64Array::from(vec![35, 40, 20]))),
/// # ])?;
/// # let mut writer = bifolio::FileWriter::try_new(Vec::new(), batch.schema(), Default::default())?;
/// # writer.write(&batch)?;
/// # let bytes = writer.finish()?;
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
pub struct AsyncFileReader(Handle);

impl AsyncFileReader {
    /// Opens a local file or an object in a store.
    pub async fn open(location: impl Into<Location>, options: ReaderOptions) -> Result<Self> {
        Handle::open(location.into(), options, Caller::Async).await.map(Self)
    }

    /// Opens a file that is in memory.
    pub async fn from_bytes(bytes: impl Into<Bytes>, options: ReaderOptions) -> Result<Self> {
        Handle::new(Source::from_bytes(bytes.into())?, options, Caller::Async).await.map(Self)
    }

    /// The number of rows.
    pub fn num_rows(&self) -> u64 {
        self.0.file.rows()
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.0.file.source.len
    }

    /// See [`FileReader::checksum`].
    pub fn checksum(&self) -> u64 {
        self.0.file.checksum
    }

    /// The schema that was written, which takes reading every column's metadata.
    pub async fn schema(&self) -> Result<SchemaRef> {
        self.0.schema(self.0.scheduler()).await
    }

    /// Starts a query.
    pub async fn scan(&self, query: Query) -> Result<BatchStream> {
        self.0.scan(self.0.scheduler(), query).await
    }

    /// Runs a query to its end.
    pub async fn read(&self, query: Query) -> Result<Vec<RecordBatch>> {
        self.scan(query).await?.try_collect().await
    }

    /// How each leaf is stored, which takes reading every page's header.
    pub async fn layout(&self) -> Result<Vec<LeafLayout>> {
        self.0.layout(self.0.scheduler()).await
    }

    /// See [`FileReader::statistics`].
    pub async fn statistics(&self) -> Result<FileStatistics> {
        self.0.statistics(self.0.scheduler()).await
    }

    /// See [`FileReader::verify`].
    pub async fn verify(&self) -> Result<Vec<Damage>> {
        self.0.verify(self.0.scheduler()).await
    }

    /// What this reader and its clones have read.
    pub fn io_stats(&self) -> IoStats {
        self.0.file.source.stats()
    }
}

/// The result of a query, in order. It ends after an error. Dropping it cancels its work.
pub struct BatchStream {
    schema: SchemaRef,
    batches: Option<scan::Stream>,
    handle: Handle,
}

impl BatchStream {
    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl fmt::Debug for BatchStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchStream").field("file", &self.handle).finish_non_exhaustive()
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
        Poll::Ready(next.map(|batch| batch.map_err(|error| self.handle.blame(error))))
    }
}

/// The result of a query, in order. It ends after an error. Dropping it cancels its work.
pub struct Batches {
    stream: BatchStream,
    crew: Arc<Crew>,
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
        f.debug_struct("Batches").field("file", &self.stream.handle).finish_non_exhaustive()
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.stream.batches.as_ref()?;
        let next = self.crew.block_on(self.stream.try_next());
        if next.is_err() {
            self.stream.batches = None;
        }
        next.transpose()
    }
}
