//! What `bifolio.FileWriter` is built on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatchReader;
use bifolio::{ColumnOptions, FileWriter, WriterOptions};
use pyo3::prelude::*;

use crate::errors::{OrRaise, invalid};
use crate::{arguments, pyarrow};

/// A column, and the name of an encoding and a chunk size for it.
type Override<'py> = (Bound<'py, PyAny>, Option<String>, Option<usize>);

#[pyclass(frozen)]
pub struct Writer(Mutex<Option<FileWriter>>);

impl Writer {
    /// Call this without the GIL, as another thread may hold the lock for long.
    fn lock(&self) -> MutexGuard<'_, Option<FileWriter>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn closed() -> PyErr {
    invalid("the writer is closed")
}

#[pymethods]
impl Writer {
    /// Takes the schema from `empty`, a reader without batches.
    #[new]
    fn new(
        empty: &Bound<PyAny>,
        path: PathBuf,
        profile: &str,
        memory_budget: usize,
        threads: Option<usize>,
        storage_options: Option<HashMap<String, Bound<PyAny>>>,
        overrides: Vec<Override>,
    ) -> PyResult<Self> {
        let profile = profile.parse::<bifolio::Profile>().or_raise()?;
        let options = WriterOptions::default().profile(profile).memory_budget(memory_budget);
        let mut options = threads.into_iter().fold(options, WriterOptions::threads);
        for (column, encoding, chunk_bytes) in overrides {
            let encoding =
                encoding.map(|name| name.parse::<bifolio::Encoding>()).transpose().or_raise()?;
            let settings =
                encoding.into_iter().fold(ColumnOptions::default(), ColumnOptions::encoding);
            options = options.column(
                arguments::path(&column)?,
                chunk_bytes.into_iter().fold(settings, ColumnOptions::chunk_bytes),
            );
        }
        let (schema, location) =
            (pyarrow::import_stream(empty)?.schema(), arguments::location(path, storage_options)?);
        let writer =
            empty.py().detach(|| FileWriter::create(location, schema, options)).or_raise()?;
        Ok(Self(Mutex::new(Some(writer))))
    }

    fn write(&self, py: Python, reader: &Bound<PyAny>) -> PyResult<()> {
        let mut batches = pyarrow::import_stream(reader)?;
        let mut write_next = || -> PyResult<bool> {
            let Some(batch) = batches.next().transpose().map_err(invalid)? else {
                return Ok(false);
            };
            self.lock().as_mut().ok_or_else(closed)?.write(&batch).or_raise().map(|()| true)
        };
        while py.detach(&mut write_next)? {
            py.check_signals()?;
        }
        Ok(())
    }

    fn finish(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.lock().take().ok_or_else(closed)?.finish().or_raise().map(drop))
    }

    fn abort(&self, py: Python) {
        py.detach(|| drop(self.lock().take()));
    }
}
