//! `bifolio.File`.

use std::ffi::OsStr;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_schema::SchemaRef;
use bifolio::Query;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arguments::{self, Any, optional, required};
use crate::errors::OrRaise;
use crate::filter::filter;
use crate::handle::{Handle, Settings};
use crate::interrupt::{interruptible, yield_to_python};
use crate::place::Place;
use crate::pyarrow::{self, Exported};
use crate::reports::{Damage, IoStats};
use crate::scan;

/// An open file. Any number of threads may use it, it pickles, and it works after a fork.
///
/// Args:
///     path: A local path, or an `s3://`, `gs://`, `az://` or `https://` URL.
///     mmap: Map a local file into memory. Nobody may then change it in place.
///     threads: The most threads that work for one call. The default is one a core.
///     storage_options: Settings for the object store, such as `aws_endpoint`.
///     memory_budget: The bytes that a scan keeps to. The default is 256 MiB.
///     max_value_bytes: The most that one row may decode to. The default is 1 GiB.
///
/// ```python
/// >>> trips = pyarrow.table({"km": [3, 12, 25], "to": ["Port", "Zoo", "Airport"]})
/// >>> bifolio.write(trips, "trips.bfo")
/// >>> file = bifolio.open("trips.bfo")
/// >>> file.read(["to"], filter="km > 10").to_pydict()
/// {'to': ['Zoo', 'Airport']}
/// >>> file.take([2, 0, 2], ["km"]).to_pydict()
/// {'km': [25, 3, 25]}
/// >>> [len(batch) for batch in file.scan(batch_size=2)]
/// [2, 1]
/// >>> file[-1]
/// {'km': 25, 'to': 'Airport'}
/// >>> file.to_dataset().count_rows(pyarrow.compute.field("km") > 10)
/// 2
///
/// ```
#[pyclass(frozen, module = "bifolio")]
pub struct File {
    handle: Handle,
    /// The last result's schema in both forms. Converting it costs as much as a lookup.
    last_schema: Mutex<Option<(SchemaRef, Py<PyAny>)>>,
}

fn query(columns: Any, condition: Any, rows: Any, limit: Any, strings: Any) -> PyResult<Query> {
    let mut query = Query::new();
    if let Some(columns) = columns {
        query = query.columns(arguments::columns(columns)?);
    }
    if let Some(condition) = condition {
        query = query.filter(filter(condition)?);
    }
    if let Some(rows) = rows {
        query = query.rows(arguments::rows(rows)?);
    }
    if let Some(strings) = strings {
        query = query.strings(arguments::strings(strings)?);
    }
    Ok(optional("limit", limit)?.into_iter().fold(query, Query::limit))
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
        let reader = self.handle.reader(py)?;
        let (schema, batches) = interruptible(py, || {
            let batches = reader.scan(query).or_raise()?;
            let schema = batches.schema();
            let exported = batches.map(|batch| batch.map(Exported::from));
            Ok((schema, exported.collect::<bifolio::Result<Vec<_>>>().or_raise()?))
        })?;
        let schema = self.export_schema(py, schema)?;
        let imported = batches.into_iter().enumerate().map(|(at, batch)| {
            yield_to_python(py, at)?;
            batch.into_batch(&schema)
        });
        pyarrow::table(imported.collect::<PyResult<_>>()?, &schema)
    }

    fn dicts<'py>(&self, py: Python<'py>, rows: Vec<u64>) -> PyResult<Bound<'py, PyAny>> {
        self.table(py, Query::new().take(rows))?.call_method0("to_pylist")
    }
}

#[pymethods]
impl File {
    #[new]
    #[pyo3(
        signature = (path, mmap=None, threads=None, storage_options=None, *, memory_budget=None, max_value_bytes=None),
        text_signature = "(path, mmap=False, threads=None, storage_options=None, *, memory_budget=None, max_value_bytes=None)"
    )]
    fn new(
        path: &Bound<PyAny>,
        mmap: Any,
        threads: Any,
        storage_options: Any,
        memory_budget: Any,
        max_value_bytes: Any,
    ) -> PyResult<Self> {
        let settings = Settings {
            mmap: optional("mmap", mmap)?.unwrap_or(false),
            threads: optional("threads", threads)?,
            memory_budget: optional("memory_budget", memory_budget)?,
            max_value_bytes: optional("max_value_bytes", max_value_bytes)?,
        };
        let handle = Handle::open(path.py(), Place::new(path, storage_options)?, settings)?;
        Ok(Self { handle, last_schema: Mutex::new(None) })
    }

    /// The schema that was written.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let reader = self.handle.reader(py)?;
        let schema = interruptible(py, || reader.schema().or_raise())?;
        self.export_schema(py, schema)
    }

    /// The number of rows.
    #[getter]
    fn num_rows(&self) -> u64 {
        self.handle.num_rows
    }

    /// The file's size in bytes.
    #[getter]
    fn size(&self) -> u64 {
        self.handle.size
    }

    /// Read some columns of the rows in a range that pass a filter, as a `pyarrow.Table`.
    ///
    /// Args:
    ///     columns: Names, dotted paths, positions, or tuples of names and positions.
    ///     filter: SQL such as "a > 3 AND b IN ('x', 'y')", or tuples such as [("a", ">", 3)].
    ///     rows: A `range` of the file's rows.
    ///     limit: The most rows in the result.
    ///     strings: "view" or "dictionary", for strings and binary values in that layout.
    #[pyo3(signature = (columns=None, filter=None, rows=None, *, limit=None, strings=None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        rows: Any,
        limit: Any,
        strings: Any,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.table(py, query(columns, filter, rows, limit, strings)?)
    }

    /// Stream what `read` would return, as a `pyarrow.RecordBatchReader`, in bounded memory.
    #[pyo3(signature = (columns=None, filter=None, rows=None, batch_size=None, *, limit=None, strings=None))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn scan<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        rows: Any,
        batch_size: Any,
        limit: Any,
        strings: Any,
    ) -> PyResult<Bound<'py, PyAny>> {
        let query = optional("batch_size", batch_size)?
            .into_iter()
            .fold(query(columns, filter, rows, limit, strings)?, Query::batch_size);
        let reader = self.handle.reader(py)?;
        let batches = interruptible(py, || reader.scan(query).or_raise())?;
        let schema = self.export_schema(py, batches.schema())?;
        scan::reader(batches.map(|batch| Ok(batch?)), &schema)
    }

    /// Fetch rows by number, in any order and with repeats, as a `pyarrow.Table`.
    #[pyo3(signature = (indices, columns=None, *, strings=None))]
    fn take<'py>(
        &self,
        indices: &Bound<'py, PyAny>,
        columns: Any,
        strings: Any,
    ) -> PyResult<Bound<'py, PyAny>> {
        let query = query(columns, None, None, None, strings)?.take(arguments::indices(indices)?);
        self.table(indices.py(), query)
    }

    /// A `pyarrow.dataset.Dataset`, of which DuckDB and pyarrow read only what a query needs.
    fn to_dataset<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._dataset")?.call_method1("Dataset", (this,))
    }

    /// A `polars.LazyFrame` that reads only what a query needs.
    fn to_polars<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._polars")?.call_method1("lazy_frame", (this,))
    }

    /// Check every byte and value, and list the columns and rows that are damaged.
    fn verify(&self, py: Python) -> PyResult<Vec<Damage>> {
        let reader = self.handle.reader(py)?;
        let damage = interruptible(py, || reader.verify().or_raise())?;
        Ok(damage.into_iter().map(Damage).collect())
    }

    /// The requests and bytes that have been read since the file was opened.
    fn io_stats(&self, py: Python) -> PyResult<IoStats> {
        let stats = self.handle.reader(py)?.io_stats();
        Ok(IoStats { requests: stats.requests, bytes: stats.bytes })
    }

    /// Let go of the file now, or when the scans under way end. Dropping it does the same.
    fn close(&self, py: Python) {
        self.handle.close(py);
    }

    fn __enter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) {
        self.close(py);
    }

    fn __len__(&self) -> usize {
        usize::try_from(self.num_rows()).unwrap_or(usize::MAX)
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.dicts(index.py(), vec![arguments::row(index, self.num_rows())?])?.get_item(0)
    }

    /// `[file[index] for index in indices]` in one lookup, as PyTorch's `DataLoader` asks for a batch.
    fn __getitems__<'py>(&self, indices: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let rows = arguments::each_row(indices, |index| arguments::row(index, self.num_rows()))?;
        self.dicts(indices.py(), rows)
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<((&OsStr,), Bound<'py, PyDict>)> {
        let Handle { place, settings, .. } = &self.handle;
        let keywords = PyDict::new(py);
        keywords.set_item("storage_options", place.options_dict(py)?)?;
        keywords.set_item("mmap", settings.mmap)?;
        keywords.set_item("threads", settings.threads)?;
        keywords.set_item("memory_budget", settings.memory_budget)?;
        keywords.set_item("max_value_bytes", settings.max_value_bytes)?;
        Ok(((&place.path,), keywords))
    }

    fn __getstate__(&self) -> u64 {
        self.handle.checksum
    }

    fn __setstate__(&self, state: &Bound<PyAny>) -> PyResult<()> {
        self.handle.must_be(required("state", state)?)
    }

    fn __repr__(&self) -> String {
        let Handle { name, num_rows, size, .. } = &self.handle;
        format!("<bifolio.File {name:?}: {num_rows} rows, {size} bytes>")
    }
}
