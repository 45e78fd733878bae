//! What `bifolio.FileWriter` and `write_dataset` are built on.

use std::io::BufWriter;

use arrow_array::RecordBatch;
use bifolio::{
    ColumnOptions, Compatibility, DatasetWriter, DatasetWriterOptions, Encoding, FileWriter,
    Profile, WriterOptions,
};
use pyo3::prelude::*;

use crate::arguments::{self, Any, entries, items, optional, required};
use crate::errors::{OrRaise, invalid};
use crate::exclusive::Exclusive;
use crate::file_object::{self, FileObject};
use crate::interrupt::interruptible;
use crate::place::Place;
use crate::{pyarrow, source};

pub fn compatibility(release: Option<&str>) -> PyResult<Compatibility> {
    match release {
        Some(release) => release.parse().or_raise(),
        None => Ok(Compatibility::default()),
    }
}

enum Output {
    File(Box<FileWriter>),
    Object(Box<FileWriter<BufWriter<FileObject>>>),
    Folder(Box<DatasetWriter>),
}

impl Output {
    fn write(&mut self, batch: &RecordBatch) -> bifolio::Result<()> {
        match self {
            Self::File(writer) => writer.write(batch),
            Self::Object(writer) => writer.write(batch),
            Self::Folder(writer) => writer.write(batch),
        }
    }

    fn checkpoint(&mut self) -> PyResult<()> {
        match self {
            Self::File(writer) => writer.checkpoint().or_raise(),
            Self::Object(writer) => writer.checkpoint().or_raise(),
            Self::Folder(_) => Err(invalid("a folder has no checkpoints")),
        }
    }

    fn finish(self) -> bifolio::Result<()> {
        match self {
            Self::File(writer) => writer.finish().map(drop),
            Self::Object(writer) => writer.finish().map(drop),
            Self::Folder(writer) => writer.finish().map(drop),
        }
    }
}

/// From the arguments that only `write_dataset` has.
fn dataset_options(sharding: &Bound<PyAny>) -> PyResult<DatasetWriterOptions> {
    let given =
        |name: &str| sharding.get_item(name).map(|value| (!value.is_none()).then_some(value));
    let mut options = DatasetWriterOptions::default()
        .file_bytes(required("file_bytes", &sharding.get_item("file_bytes")?)?)
        .mode(required::<&str>("mode", &sharding.get_item("mode")?)?.parse().or_raise()?);
    if let Some(rows) = given("file_rows")? {
        options = options.file_rows(required("file_rows", &rows)?);
    }
    if let Some(columns) = given("partition_by")? {
        let names =
            items("partition_by", &columns)?.map(|name| required::<String>("partition_by", &name?));
        options = options.partition_by(names.collect::<PyResult<Vec<_>>>()?);
    }
    Ok(options)
}

#[pyclass(frozen)]
pub struct Writer {
    /// `None` once the file is complete.
    writer: Exclusive<Option<Output>>,
    /// The path or the URL, without secrets.
    #[pyo3(get)]
    name: String,
}

impl Writer {
    fn in_turn(&self, work: impl FnOnce(&mut Option<Output>) -> PyResult<()>) -> PyResult<()> {
        self.writer.with(work)?.ok_or_else(closed)
    }
}

fn closed() -> PyErr {
    invalid("the writer is closed")
}

#[pymethods]
impl Writer {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        schema: &Bound<PyAny>,
        path: &Bound<PyAny>,
        profile: &Bound<PyAny>,
        memory_budget: &Bound<PyAny>,
        threads: Any,
        storage_options: Any,
        encodings: Any,
        chunk_bytes: Any,
        compatibility: Any,
        index: Any,
        check_category_order: bool,
        sharding: Any,
    ) -> PyResult<Self> {
        let options = WriterOptions::default()
            .compatibility(self::compatibility(optional("compatibility", compatibility)?)?)
            .profile(required::<&str>("profile", profile)?.parse::<Profile>().or_raise()?)
            .check_category_order(check_category_order)
            .memory_budget(required("memory_budget", memory_budget)?);
        let mut options =
            optional("threads", threads)?.into_iter().fold(options, WriterOptions::threads);
        if let Some(index) = index {
            let paths = items("index", index)?.map(|column| arguments::path(&column?));
            options = options.index(paths.collect::<PyResult<Vec<_>>>()?);
        }
        for (column, name) in entries("encodings", encodings)? {
            let encoding = required::<&str>("encodings", &name)?.parse::<Encoding>().or_raise()?;
            let own = ColumnOptions::default().encoding(encoding);
            options = options.column(arguments::path(&column)?, own);
        }
        for (column, bytes) in entries("chunk_bytes", chunk_bytes)? {
            let own = ColumnOptions::default().chunk_bytes(required("chunk_bytes", &bytes)?);
            options = options.column(arguments::path(&column)?, own);
        }
        let schema = pyarrow::import_schema(schema)?;
        let new = |name, output| Self { writer: Exclusive::new("a writer", Some(output)), name };
        if sharding.is_none() && file_object::is_one(path, "write")? {
            let (name, sink) = FileObject::sink(path)?;
            let writer =
                FileWriter::try_new(BufWriter::with_capacity(1 << 20, sink), schema, options);
            return Ok(new(name, Output::Object(writer.or_raise()?.into())));
        }
        let location = Place::new(path, storage_options)?.location()?;
        let name = location.to_string();
        let sharding = sharding.map(dataset_options).transpose()?;
        let output = interruptible(path.py(), || match sharding {
            Some(sharding) => {
                let writer = DatasetWriter::create(location, schema, sharding.writing(options));
                Ok(Output::Folder(writer.or_raise()?.into()))
            }
            None => {
                Ok(Output::File(FileWriter::create(location, schema, options).or_raise()?.into()))
            }
        });
        Ok(new(name, output?))
    }

    fn write(&self, stream: &Bound<PyAny>) -> PyResult<()> {
        source::consume(stream, |batches| {
            // Once some of a stream's rows may be in the file, that must never appear without the rest.
            for (at, batch) in batches.enumerate() {
                let batch = batch.inspect_err(|_| self.writer.discard()).map_err(invalid)?;
                let written = self
                    .in_turn(|writer| writer.as_mut().ok_or_else(closed)?.write(&batch).or_raise());
                if written.is_err() && at > 0 {
                    self.writer.discard();
                }
                written?;
            }
            Ok(())
        })
    }

    fn checkpoint(&self, py: Python) -> PyResult<()> {
        interruptible(py, || {
            self.in_turn(|writer| writer.as_mut().ok_or_else(closed)?.checkpoint())
        })
    }

    /// Does nothing if the file is complete.
    fn finish(&self, py: Python) -> PyResult<()> {
        let finish = |writer: &mut Option<Output>| {
            let finished = writer.take().map(Output::finish).transpose();
            finished.map(drop).or_raise().inspect_err(|_| self.writer.discard())
        };
        interruptible(py, || self.in_turn(finish))
    }

    fn abort(&self, py: Python) {
        py.detach(|| self.writer.discard());
    }
}
