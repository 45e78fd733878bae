//! The public writers, blocking and async, over one pipeline.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::WriterOptions;
use super::pipeline::Pipeline;
use super::sink::{AsyncSink, Put, Sink};
use crate::io::Then;
use crate::pool::{Caller, JobQueue};
use crate::schema::Conformer;
use crate::{Destination, Error, Location, Result};

struct Core<W> {
    conformer: Conformer,
    pipeline: Pipeline,
    sink: W,
    /// What all later calls return. It is set while a call is under way and after one that failed, which
    /// may have left part of a batch.
    failure: Option<Error>,
}

/// What a writer can be asked to do.
enum Call<'a> {
    Write(&'a RecordBatch),
    Checkpoint,
    Finish,
}

impl<W> Core<W> {
    fn new(sink: W, schema: SchemaRef, options: WriterOptions, caller: Caller) -> Result<Self> {
        let conformer =
            Conformer::new(schema.clone()).check_category_order(options.check_category_order);
        let pipeline = Pipeline::new(schema, options, caller)?;
        Ok(Self { conformer, pipeline, sink, failure: None })
    }

    /// A null that no column allows is a fault of the data and not of its schema, so it fails the writer.
    fn conform(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let conformed = self.conformer.conform(batch);
        if let Err(error) = &conformed {
            let has_null =
                |name: &str| batch.column_by_name(name).is_some_and(|it| it.null_count() > 0);
            let mut fields = self.pipeline.schema.fields().iter();
            if fields.any(|field| !field.is_nullable() && has_null(field.name())) {
                self.failure = Some(after_failure(error));
            }
        }
        conformed
    }

    async fn run<Kind>(&mut self, call: Call<'_>) -> Result<()>
    where
        W: Put<Kind>,
    {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let interrupted = Some(Error::invalid("an earlier write was interrupted"));
        let result = match call {
            Call::Write(batch) => {
                let batch = self.conform(batch)?;
                self.failure = interrupted;
                self.pipeline.write(&batch, &self.conformer, &mut self.sink).await
            }
            Call::Checkpoint => {
                self.failure = interrupted;
                self.pipeline.checkpoint(&self.conformer, &mut self.sink, Then::Keep).await
            }
            Call::Finish => self.pipeline.finish(&self.conformer, &mut self.sink).await,
        };
        self.failure = result.as_ref().err().map(after_failure);
        result
    }
}

fn after_failure(error: &Error) -> Error {
    error.clone().within("the writer has failed")
}

/// Writes record batches of any size to a file. It needs no async runtime.
///
/// A batch of another schema is [converted](Conformer) where nothing is lost, and else refused. After any
/// other error, all later calls fail. Nothing is complete until [`finish`](Self::finish); dropping the
/// writer abandons the file.
///
/// ```
#[doc = include_str!("../doc_setup.txt")]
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
    jobs: Arc<JobQueue>,
}

impl<W: Sink> fmt::Debug for FileWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileWriter")
            .field("schema", &self.core.pipeline.schema)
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
        let core = Core::new(sink, schema, options, Caller::Blocking)?;
        Ok(Self { jobs: core.pipeline.jobs.clone(), core })
    }

    /// Adds the rows of `batch`, and waits if the memory budget is full.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.jobs.block_on(self.core.run(Call::Write(batch)))
    }

    /// Writes out all the rows so far, so that a [`Recovery`](crate::Recovery) gets them back if the file
    /// is never finished or loses its end. It flushes the sink, and syncs a local file. From then on,
    /// that stays under its hidden name even if the writer fails or is dropped.
    ///
    /// Each one ends a page of every leaf. The writer also makes [its own](WriterOptions::checkpoint_bytes).
    pub fn checkpoint(&mut self) -> Result<()> {
        self.jobs.block_on(self.core.run(Call::Checkpoint))
    }

    /// Encodes all the rows so far, and returns about the size that the file would have with those.
    pub(crate) fn settled_size(&mut self) -> Result<u64> {
        let Core { pipeline, sink, .. } = &mut self.core;
        self.jobs.block_on(pipeline.drain(sink))?;
        Ok(pipeline.encoded_bytes())
    }

    /// Completes the file, and gives the sink back.
    pub fn finish(mut self) -> Result<W> {
        self.jobs.block_on(self.core.run(Call::Finish)).map(|()| self.core.sink)
    }
}

/// [`FileWriter`] for async code, on any executor. A `write` that is dropped halfway fails the writer.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
#[doc = include_str!("../doc_setup.txt")]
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
            .field("schema", &self.0.pipeline.schema)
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
        Core::new(sink, schema, options, Caller::Async).map(Self)
    }

    /// Adds the rows of `batch`, and waits if the memory budget is full.
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.run(Call::Write(batch)).await
    }

    /// See [`FileWriter::checkpoint`].
    pub async fn checkpoint(&mut self) -> Result<()> {
        self.0.run(Call::Checkpoint).await
    }

    /// Completes the file, and gives the sink back.
    pub async fn finish(mut self) -> Result<W> {
        self.0.run(Call::Finish).await.map(|()| self.0.sink)
    }
}
