//! The public writers, blocking and async, over one pipeline.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use self::sealed::Put;
use super::WriterOptions;
use super::pipeline::Pipeline;
use crate::pool::{Caller, Crew};
use crate::schema::Conformer;
use crate::{Destination, Error, Location, Result};

mod sealed {
    #[derive(Debug)]
    pub struct Blocking;
    #[derive(Debug)]
    pub struct Async;

    /// `Kind` lets a type be a sink in both ways.
    pub trait Put<Kind>: Send {
        /// Writes `parts`. After the last call, which says so, all must have arrived.
        fn put(
            &mut self,
            parts: Vec<bytes::Bytes>,
            is_last: bool,
        ) -> impl Future<Output = crate::Result<()>> + Send;
    }
}

/// What a [`FileWriter`] can write to: any [`Write`], or a [`Destination`].
pub trait Sink: Put<sealed::Blocking> {}
impl<T: Put<sealed::Blocking>> Sink for T {}

/// What an [`AsyncFileWriter`] can write to: any [`AsyncWrite`], or a [`Destination`].
pub trait AsyncSink: Put<sealed::Async> {}
impl<T: Put<sealed::Async>> AsyncSink for T {}

impl<W: Write + Send> Put<sealed::Blocking> for W {
    async fn put(&mut self, parts: Vec<Bytes>, is_last: bool) -> Result<()> {
        parts.iter().try_for_each(|part| self.write_all(part))?;
        if is_last {
            self.flush()?;
        }
        Ok(())
    }
}

impl<W: AsyncWrite + Unpin + Send> Put<sealed::Async> for W {
    async fn put(&mut self, parts: Vec<Bytes>, is_last: bool) -> Result<()> {
        for part in parts {
            self.write_all(&part).await?;
        }
        if is_last {
            self.flush().await?;
        }
        Ok(())
    }
}

impl Put<sealed::Blocking> for Destination {
    async fn put(&mut self, parts: Vec<Bytes>, is_last: bool) -> Result<()> {
        self.append(parts, is_last).await
    }
}

impl Put<sealed::Async> for Destination {
    async fn put(&mut self, parts: Vec<Bytes>, is_last: bool) -> Result<()> {
        self.append(parts, is_last).await
    }
}

struct Core<W> {
    conformer: Conformer,
    pipeline: Pipeline,
    sink: W,
    /// Set while a call is under way and after one that failed, which may have left part of a batch.
    failure: Option<Failure>,
}

enum Failure {
    Interrupted,
    Error(Error),
}

impl<W> Core<W> {
    fn new(
        sink: W,
        schema: SchemaRef,
        options: WriterOptions,
        caller: Caller,
    ) -> Result<(Self, Arc<Crew>)> {
        let crew = Arc::new(Crew::new(options.threads, caller));
        let conformer =
            Conformer::new(schema.clone()).check_category_order(options.check_category_order);
        let pipeline = Pipeline::new(schema, options, crew.clone())?;
        Ok((Self { conformer, pipeline, sink, failure: None }, crew))
    }

    /// A null that no column allows is a fault of the data and not of its schema, so it fails the writer.
    fn conform(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let conformed = self.conformer.conform(batch);
        if let Err(error) = &conformed {
            let has_null =
                |name: &str| batch.column_by_name(name).is_some_and(|it| it.null_count() > 0);
            let mut fields = self.pipeline.schema().fields().iter();
            if fields.any(|field| !field.is_nullable() && has_null(field.name())) {
                self.failure = Some(Failure::Error(error.clone()));
            }
        }
        conformed
    }

    /// Writes a batch, or with none the end of the file.
    async fn advance<Kind>(&mut self, batch: Option<&RecordBatch>) -> Result<()>
    where
        W: Put<Kind>,
    {
        match &self.failure {
            Some(Failure::Error(error)) => {
                return Err(error.clone().within("the writer has failed"));
            }
            Some(Failure::Interrupted) => {
                return Err(Error::invalid("an earlier write was interrupted"));
            }
            None => {}
        }
        let batch = batch.map(|batch| self.conform(batch)).transpose()?;
        self.failure = Some(Failure::Interrupted);
        let result = async {
            match &batch {
                Some(batch) => self.pipeline.load(batch)?,
                None => self.pipeline.close(self.conformer.schema()),
            }
            while let Some(parts) = self.pipeline.next_output().await? {
                self.sink.put(parts, false).await?;
            }
            if batch.is_none() { self.sink.put(Vec::new(), true).await } else { Ok(()) }
        }
        .await;
        self.failure = result.clone().err().map(Failure::Error);
        result
    }
}

/// Writes record batches of any size to a file. It needs no async runtime.
///
/// A batch of another schema is [converted](Conformer) where nothing is lost, and else refused. After any
/// other error, all later calls fail. Nothing is complete until [`finish`](Self::finish); dropping the
/// writer abandons the file.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
/// # let batch = RecordBatch::try_from_iter([
/// #     ("name", Arc::new(StringArray::from(vec!["ash", "elm", "yew"])) as ArrayRef),
/// #     ("height", Arc::new(Int64Array::from(vec![35, 40, 20]))),
/// # ])?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("trees.bfo");
/// use bifolio::{FileWriter, Profile, WriterOptions};
///
/// let options = WriterOptions::default().profile(Profile::Compact);
/// let mut writer = FileWriter::create(&path, batch.schema(), options)?;
/// writer.write(&batch)?;
/// assert!(!path.exists());
/// writer.finish()?;
/// assert!(path.exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct FileWriter<W: Sink = Destination> {
    core: Core<W>,
    crew: Arc<Crew>,
}

impl<W: Sink> fmt::Debug for FileWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileWriter")
            .field("schema", self.core.pipeline.schema())
            .finish_non_exhaustive()
    }
}

impl FileWriter {
    /// Starts a file that will appear at `location` whole, or not at all.
    pub fn create(
        location: impl Into<Location>,
        schema: SchemaRef,
        options: WriterOptions,
    ) -> Result<Self> {
        Self::try_new(Destination::create(location.into(), Caller::Blocking)?, schema, options)
    }
}

impl<W: Sink> FileWriter<W> {
    /// Starts a file in `sink`.
    pub fn try_new(sink: W, schema: SchemaRef, options: WriterOptions) -> Result<Self> {
        Core::new(sink, schema, options, Caller::Blocking).map(|(core, crew)| Self { core, crew })
    }

    /// Adds the rows of `batch`, and waits if the memory budget is full.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.crew.block_on(self.core.advance(Some(batch)))
    }

    /// Completes the file, and gives the sink back.
    pub fn finish(mut self) -> Result<W> {
        self.crew.block_on(self.core.advance(None)).map(|()| self.core.sink)
    }
}

/// [`FileWriter`] for async code, on any executor. A `write` that is dropped halfway fails the writer.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
/// # let batch = RecordBatch::try_from_iter([
/// #     ("name", Arc::new(StringArray::from(vec!["ash", "elm", "yew"])) as ArrayRef),
/// #     ("height", Arc::new(Int64Array::from(vec![35, 40, 20]))),
/// # ])?;
/// use bifolio::{AsyncFileWriter, WriterOptions};
///
/// let mut writer = AsyncFileWriter::try_new(Vec::new(), batch.schema(), WriterOptions::default())?;
/// writer.write(&batch).await?;
/// let bytes: Vec<u8> = writer.finish().await?;
/// assert!(bytes.starts_with(b"BFO"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
pub struct AsyncFileWriter<W: AsyncSink = Destination>(Core<W>);

impl<W: AsyncSink> fmt::Debug for AsyncFileWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncFileWriter")
            .field("schema", self.0.pipeline.schema())
            .finish_non_exhaustive()
    }
}

impl AsyncFileWriter {
    /// Starts a file that will appear at `location` whole, or not at all.
    pub fn create(
        location: impl Into<Location>,
        schema: SchemaRef,
        options: WriterOptions,
    ) -> Result<Self> {
        Self::try_new(Destination::create(location.into(), Caller::Async)?, schema, options)
    }
}

impl<W: AsyncSink> AsyncFileWriter<W> {
    /// Starts a file in `sink`.
    pub fn try_new(sink: W, schema: SchemaRef, options: WriterOptions) -> Result<Self> {
        Core::new(sink, schema, options, Caller::Async).map(|(core, _)| Self(core))
    }

    /// Adds the rows of `batch`, and waits if the memory budget is full.
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.advance(Some(batch)).await
    }

    /// Completes the file, and gives the sink back.
    pub async fn finish(mut self) -> Result<W> {
        self.0.advance(None).await.map(|()| self.0.sink)
    }
}
