//! What `bifolio.FileWriter` is built on.

use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatchReader;
use bifolio::{ColumnOptions, Encoding, FileWriter, Profile, WriterOptions};
use pyo3::prelude::*;

use crate::arguments::{self, Any, entries, optional, required};
use crate::errors::{OrRaise, invalid};
use crate::fork::Process;
use crate::place::Place;
use crate::{pyarrow, source};

#[pyclass(frozen)]
pub struct Writer {
    writer: Mutex<Option<FileWriter>>,
    /// The path or the URL, without secrets.
    #[pyo3(get)]
    name: String,
    process: Process,
}

impl Writer {
    /// Call this without the GIL, as another thread may hold the lock for long.
    fn lock(&self) -> MutexGuard<'_, Option<FileWriter>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn closed() -> PyErr {
    invalid("the writer is closed")
}

#[pymethods]
impl Writer {
    /// Takes the schema from `empty`, a reader without batches.
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        empty: &Bound<PyAny>,
        path: &Bound<PyAny>,
        profile: &Bound<PyAny>,
        memory_budget: &Bound<PyAny>,
        threads: Any,
        storage_options: Any,
        encodings: Any,
        chunk_bytes: Any,
    ) -> PyResult<Self> {
        let options = WriterOptions::default()
            .profile(required::<&str>("profile", profile)?.parse::<Profile>().or_raise()?)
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
        let schema = pyarrow::import_stream(empty)?.schema();
        let location = Place::new(path, storage_options)?.location()?;
        let name = location.to_string();
        let writer =
            empty.py().detach(|| FileWriter::create(location, schema, options)).or_raise()?;
        Ok(Self { writer: Mutex::new(Some(writer)), name, process: Process::current() })
    }

    fn write(&self, reader: &Bound<PyAny>) -> PyResult<()> {
        self.process.must_be_current("a writer")?;
        source::consume(reader, |batches| {
            for batch in batches {
                // Some of the source's rows may be in the file, which must then never appear.
                let batch = batch.inspect_err(|_| *self.lock() = None).map_err(invalid)?;
                self.lock().as_mut().ok_or_else(closed)?.write(&batch).or_raise()?;
            }
            Ok(())
        })
    }

    fn finish(&self, py: Python) -> PyResult<()> {
        self.process.must_be_current("a writer")?;
        py.detach(|| self.lock().take().ok_or_else(closed)?.finish().or_raise().map(drop))
    }

    fn abort(&self, py: Python) {
        // In a child, a thread of the parent may hold the lock for good.
        if self.process == Process::current() {
            py.detach(|| *self.lock() = None);
        }
    }
}
