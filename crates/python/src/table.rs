//! `bifolio.Table`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bifolio_store::TableQuery;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::arguments::{self, Any, optional};
use crate::errors::OrRaise;
use crate::filter::filter;
use crate::fork::ProcessOwned;
use crate::interrupt::interruptible;
use crate::place::Place;
use crate::reports::IoStats;
use crate::{partitions, pyarrow, scan};

/// How a store was opened.
pub struct Origin {
    pub place: Place,
    pub mmap: bool,
    pub max_value_bytes: usize,
}

/// A snapshot of a table of a store. It pickles, with the rows that are only in the log.
#[pyclass(frozen, module = "bifolio")]
pub struct Table {
    /// Locked only with the GIL, and so never at a fork.
    snapshot: Mutex<ProcessOwned<bifolio_store::Table>>,
    origin: Arc<Origin>,
}

fn choosing(condition: Any, chosen: Any) -> PyResult<TableQuery> {
    let condition = condition.map(filter).transpose()?;
    let query = condition.into_iter().fold(TableQuery::new(), TableQuery::filter);
    Ok(chosen.map(partitions::chosen).transpose()?.into_iter().fold(query, TableQuery::partitions))
}

impl Table {
    pub fn new(snapshot: bifolio_store::Table, origin: Arc<Origin>) -> Self {
        Self { snapshot: Mutex::new(ProcessOwned::new(snapshot)), origin }
    }

    fn lock(&self, _: Python) -> MutexGuard<'_, ProcessOwned<bifolio_store::Table>> {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The snapshot for what is known of it without a lock or a request. It may be that of a parent process.
    fn facts(&self, py: Python) -> bifolio_store::Table {
        self.lock(py).peek().clone()
    }

    /// The snapshot for this process. The child of a fork makes its own, as if it had been sent a pickle.
    fn snapshot(&self, py: Python) -> PyResult<bifolio_store::Table> {
        if let Some(own) = self.lock(py).own() {
            return Ok(own.clone());
        }
        let (unpickle, arguments) = self.__reduce__(py)?;
        let own = unpickle.call1(arguments)?.cast::<Self>()?.get().facts(py);
        *self.lock(py) = ProcessOwned::new(own.clone());
        Ok(own)
    }
}

#[pymethods]
impl Table {
    /// The table's name.
    #[getter]
    fn name(&self, py: Python) -> String {
        self.facts(py).name().into()
    }

    /// The version of the store that its files are of.
    #[getter]
    fn version(&self, py: Python) -> u64 {
        self.facts(py).version()
    }

    /// The union of the schemas that were appended.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        pyarrow::export_schema(py, &self.facts(py).schema())
    }

    /// The number of rows, in files and in the log.
    #[getter]
    fn num_rows(&self, py: Python) -> u64 {
        self.facts(py).num_rows()
    }

    /// The number of files.
    #[getter]
    fn num_files(&self, py: Python) -> usize {
        self.facts(py).num_files()
    }

    /// The size of those in bytes.
    #[getter]
    fn size(&self, py: Python) -> u64 {
        self.facts(py).size()
    }

    /// The partition columns and their kinds, as `Store.create_table` takes them.
    #[getter]
    fn partition_by<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        partitions::kinds(py, &self.facts(py).partition_by())
    }

    /// The partition columns that a read has to constrain.
    #[getter]
    fn required(&self, py: Python) -> Vec<String> {
        partitions::required_names(self.facts(py).partition_by())
    }

    /// The partitions that have rows, in order.
    fn partitions<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        partitions::list(py, &self.snapshot(py)?)
    }

    /// Which partitions are present, and how fresh they are.
    fn availability<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let table = self.snapshot(py)?;
        partitions::availability(py, &interruptible(py, || table.availability().or_raise())?)
    }

    /// Read some columns of the rows that pass a filter, as a `pyarrow.Table`. See `File.read`.
    ///
    /// `partitions` gives some partition columns each a value, a `range`, a `Between` or a list of those.
    #[pyo3(signature = (columns=None, filter=None, *, partitions=None, limit=None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        partitions: Any,
        limit: Any,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.scan(py, columns, filter, partitions, None, limit)?.call_method0("read_all")
    }

    /// Stream what `read` would return, as a `pyarrow.RecordBatchReader`, in bounded memory.
    #[pyo3(signature = (columns=None, filter=None, *, partitions=None, batch_size=None, limit=None))]
    fn scan<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        partitions: Any,
        batch_size: Any,
        limit: Any,
    ) -> PyResult<Bound<'py, PyAny>> {
        let query = choosing(filter, partitions)?;
        let columns = columns.map(arguments::columns).transpose()?;
        let query = columns.into_iter().fold(query, TableQuery::columns);
        let query =
            optional("batch_size", batch_size)?.into_iter().fold(query, TableQuery::batch_size);
        let query = optional("limit", limit)?.into_iter().fold(query, TableQuery::limit);
        let table = self.snapshot(py)?;
        let batches = interruptible(py, || table.scan(query).or_raise())?;
        let schema = pyarrow::export_schema(py, &batches.schema())?;
        scan::reader(batches, &schema)
    }

    /// A `pyarrow.dataset.Dataset`, of which DuckDB and pyarrow read only what a query needs.
    #[pyo3(signature = (*, partitions=None))]
    fn to_dataset<'py>(
        this: &Bound<'py, Self>,
        partitions: Any<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._dataset")?.call_method1("Dataset", (this, partitions))
    }

    /// A `polars.LazyFrame` that reads only what a query needs.
    #[pyo3(signature = (*, partitions=None))]
    fn to_polars<'py>(
        this: &Bound<'py, Self>,
        partitions: Any<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._polars")?.call_method1("lazy_frame", (this, partitions))
    }

    /// The requests and bytes that this snapshot's scans have read of its files.
    fn io_stats(&self, py: Python) -> PyResult<IoStats> {
        let stats = self.snapshot(py)?.io_stats();
        Ok(IoStats { requests: stats.requests, bytes: stats.bytes })
    }

    /// At most `count` snapshots that between them have each row once that the query may return.
    fn _splits(
        &self,
        py: Python,
        filter: Any,
        partitions: Any,
        count: usize,
    ) -> PyResult<Vec<Self>> {
        let query = choosing(filter, partitions)?;
        let table = self.snapshot(py)?;
        let splits = interruptible(py, || table.splits(&query, count).or_raise())?;
        Ok(splits.into_iter().map(|table| Self::new(table, self.origin.clone())).collect())
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyTuple>)> {
        let Origin { place, mmap, max_value_bytes } = &*self.origin;
        let table = self.facts(py);
        let snapshot = PyBytes::new(py, &py.detach(|| table.to_bytes()));
        let arguments =
            (place.path.clone(), place.options_dict(py)?, *mmap, snapshot, *max_value_bytes);
        Ok((py.import("bifolio._store")?.getattr("unpickle_table")?, arguments.into_pyobject(py)?))
    }

    fn __repr__(&self, py: Python) -> String {
        let table = self.facts(py);
        let rows = table.num_rows();
        format!("<bifolio.Table {:?}: {rows} rows, version {}>", table.name(), table.version())
    }
}
