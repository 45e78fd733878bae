//! What `bifolio.FileWriter` is built on.

use bifolio::{ColumnOptions, Compatibility, Encoding, FileWriter, Profile, WriterOptions};
use pyo3::prelude::*;

use crate::arguments::{self, Any, entries, optional, required};
use crate::errors::{OrRaise, invalid};
use crate::exclusive::Exclusive;
use crate::interrupt::interruptible;
use crate::place::Place;
use crate::{pyarrow, source};

pub fn compatibility(release: Option<&str>) -> PyResult<Compatibility> {
    match release {
        Some(release) => release.parse().or_raise(),
        None => Ok(Compatibility::default()),
    }
}

#[pyclass(frozen)]
pub struct Writer {
    /// `None` once the file is complete.
    writer: Exclusive<Option<FileWriter>>,
    /// The path or the URL, without secrets.
    #[pyo3(get)]
    name: String,
}

impl Writer {
    fn in_turn(&self, work: impl FnOnce(&mut Option<FileWriter>) -> PyResult<()>) -> PyResult<()> {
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
        check_category_order: bool,
    ) -> PyResult<Self> {
        let options = WriterOptions::default()
            .compatibility(self::compatibility(optional("compatibility", compatibility)?)?)
            .profile(required::<&str>("profile", profile)?.parse::<Profile>().or_raise()?)
            .check_category_order(check_category_order)
            .memory_budget(required("memory_budget", memory_budget)?);
        let mut options =
            optional("threads", threads)?.into_iter().fold(options, WriterOptions::threads);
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
        let location = Place::new(path, storage_options)?.location()?;
        let name = location.to_string();
        let writer =
            path.py().detach(|| FileWriter::create(location, schema, options)).or_raise()?;
        Ok(Self { writer: Exclusive::new("a writer", Some(writer)), name })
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

    /// Does nothing if the file is complete.
    fn finish(&self, py: Python) -> PyResult<()> {
        let finish = |writer: &mut Option<FileWriter>| {
            let finished = writer.take().map(FileWriter::finish).transpose();
            finished.map(drop).or_raise().inspect_err(|_| self.writer.discard())
        };
        interruptible(py, || self.in_turn(finish))
    }

    fn abort(&self, py: Python) {
        py.detach(|| self.writer.discard());
    }
}
