//! `bifolio.File`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_schema::SchemaRef;
use bifolio::{Batches, FileReader, Query, ReaderOptions};
use pyo3::prelude::*;
use pyo3::types::PyRange;

use crate::arguments;
use crate::errors::OrRaise;
use crate::pyarrow::{self, Exported};

type Any<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// An open file.
#[pyclass(frozen, module = "bifolio")]
pub struct File {
    reader: FileReader,
    /// The last result's schema in both forms. Converting it costs as much as a lookup.
    last_schema: Mutex<Option<(SchemaRef, Py<PyAny>)>>,
}

/// What has been read from a file since it was opened.
#[pyclass(frozen, get_all, module = "bifolio")]
pub struct IoStats {
    pub requests: u64,
    pub bytes: u64,
}

#[pymethods]
impl IoStats {
    fn __repr__(&self) -> String {
        format!("IoStats(requests={}, bytes={})", self.requests, self.bytes)
    }
}

/// A part of a file that is damaged.
#[pyclass(frozen, module = "bifolio")]
pub struct Damage(bifolio::Damage);

#[pymethods]
impl Damage {
    /// The position of the column, unless the damage lies outside all of them.
    #[getter]
    fn column(&self) -> Option<usize> {
        self.0.column
    }

    /// The column's name, unless that is lost too.
    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// The range of rows that need the damaged bytes.
    #[getter]
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyRange>> {
        PyRange::new(py, self.0.rows.start as isize, self.0.rows.end as isize)
    }

    fn __repr__(&self) -> String {
        format!("<Damage: {}>", self.0)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

fn query(
    columns: Any,
    filter: Any,
    rows: Any,
    limit: Option<u64>,
    strings: Option<&str>,
) -> PyResult<Query> {
    let mut query = Query::new();
    if let Some(columns) = columns {
        query = query.columns(arguments::columns(columns)?);
    }
    if let Some(filter) = filter {
        query = query.filter(arguments::filter(filter)?);
    }
    if let Some(rows) = rows {
        query = query.rows(arguments::rows(rows)?);
    }
    if let Some(strings) = strings {
        query = query.strings(arguments::strings(strings)?);
    }
    Ok(limit.into_iter().fold(query, Query::limit))
}

impl File {
    fn export_schema<'py>(
        &self,
        py: Python<'py>,
        schema: SchemaRef,
    ) -> PyResult<Bound<'py, PyAny>> {
        // Never held while Python runs, which could wait for a thread that waits for it.
        let last = || self.last_schema.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, exported)) =
            last().as_ref().filter(|(known, _)| Arc::ptr_eq(known, &schema))
        {
            return Ok(exported.bind(py).clone());
        }
        let exported = pyarrow::export_schema(py, &schema)?;
        let replaced = last().replace((schema, exported.clone().unbind()));
        drop(replaced);
        Ok(exported)
    }

    fn table<'py>(&self, py: Python<'py>, query: Query) -> PyResult<Bound<'py, PyAny>> {
        let start = || -> bifolio::Result<_> {
            let mut batches = self.reader.scan(query)?;
            Ok((next_two(&mut batches)?, batches))
        };
        let (mut next, mut batches) = py.detach(start).or_raise()?;
        let (schema, mut imported) = (self.export_schema(py, batches.schema())?, Vec::new());
        loop {
            let is_last = next.len() < 2;
            for batch in next {
                imported.push(batch.into_batch(&schema)?);
            }
            if is_last {
                return pyarrow::table(imported, &schema);
            }
            py.check_signals()?;
            next = py.detach(|| next_two(&mut batches)).or_raise()?;
        }
    }
}

/// Two, so that a lookup gets its batch and learns that there are no more while the GIL is released once.
fn next_two(batches: &mut Batches) -> bifolio::Result<Vec<Exported>> {
    batches.take(2).map(|batch| batch.map(Exported::from)).collect()
}

#[pymethods]
impl File {
    #[new]
    #[pyo3(signature = (path, mmap=false, threads=None, storage_options=None, *, memory_budget=bifolio::DEFAULT_MEMORY_BUDGET, max_value_bytes=None))]
    fn new(
        py: Python,
        path: PathBuf,
        mmap: bool,
        threads: Option<usize>,
        storage_options: Option<HashMap<String, Bound<PyAny>>>,
        memory_budget: usize,
        max_value_bytes: Option<usize>,
    ) -> PyResult<Self> {
        let options = ReaderOptions::default().mmap(mmap).memory_budget(memory_budget);
        let options = threads.into_iter().fold(options, ReaderOptions::threads);
        let options = max_value_bytes.into_iter().fold(options, ReaderOptions::max_value_bytes);
        let location = arguments::location(path, storage_options)?;
        let reader = py.detach(|| FileReader::open(location, options)).or_raise()?;
        Ok(Self { reader, last_schema: Mutex::new(None) })
    }

    /// The schema that was written.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.export_schema(py, py.detach(|| self.reader.schema()).or_raise()?)
    }

    /// The number of rows.
    #[getter]
    fn num_rows(&self) -> u64 {
        self.reader.num_rows()
    }

    /// Read some columns of the rows in a range that pass a filter, as a `pyarrow.Table`.
    #[pyo3(signature = (columns=None, filter=None, rows=None, *, limit=None, strings=None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        rows: Any,
        limit: Option<u64>,
        strings: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.table(py, query(columns, filter, rows, limit, strings)?)
    }

    /// Stream what `read` would return, as a `pyarrow.RecordBatchReader`.
    #[pyo3(signature = (columns=None, filter=None, rows=None, batch_size=None, *, limit=None, strings=None))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn scan<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        rows: Any,
        batch_size: Option<usize>,
        limit: Option<u64>,
        strings: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let query = batch_size
            .into_iter()
            .fold(query(columns, filter, rows, limit, strings)?, Query::batch_size);
        let batches = py.detach(|| self.reader.scan(query)).or_raise()?;
        let schema = self.export_schema(py, batches.schema())?;
        pyarrow::reader(batches.map(OrRaise::or_raise), &schema)
    }

    /// Fetch rows by number, in any order and with repeats, as a `pyarrow.Table`.
    #[pyo3(signature = (indices, columns=None, *, strings=None))]
    fn take<'py>(
        &self,
        indices: &Bound<'py, PyAny>,
        columns: Any,
        strings: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.table(
            indices.py(),
            query(columns, None, None, None, strings)?.take(arguments::indices(indices)?),
        )
    }

    /// Check every byte and value, and list the columns and rows that are damaged.
    fn verify(&self, py: Python) -> PyResult<Vec<Damage>> {
        Ok(py.detach(|| self.reader.verify()).or_raise()?.into_iter().map(Damage).collect())
    }

    /// The requests and bytes that have been read since the file was opened.
    fn io_stats(&self) -> IoStats {
        let stats = self.reader.io_stats();
        IoStats { requests: stats.requests, bytes: stats.bytes }
    }
}
