//! `bifolio.Table`.

use std::sync::Arc;

use bifolio_store::TableQuery;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::arguments::{self, Any, optional};
use crate::errors::OrRaise;
use crate::filter::filter;
use crate::fork::Process;
use crate::interrupt::{interruptible, is_long_to_search};
use crate::place::Place;
use crate::reports::IoStats;
use crate::{partitions, pyarrow, scan};

/// How a store was opened, and by whom.
pub struct Origin {
    pub place: Place,
    pub mmap: bool,
    pub is_remote: bool,
    pub process: Process,
}

/// A snapshot of a table of a store. It pickles, with the rows that are only in the log.
#[pyclass(frozen, module = "bifolio")]
pub struct Table {
    pub table: bifolio_store::Table,
    pub origin: Arc<Origin>,
}

fn choosing(condition: Any, chosen: Any) -> PyResult<TableQuery> {
    let condition = condition.map(filter).transpose()?;
    let query = condition.into_iter().fold(TableQuery::new(), TableQuery::filter);
    Ok(chosen.map(partitions::chosen).transpose()?.into_iter().fold(query, TableQuery::partitions))
}

impl Table {
    /// A bucket's connections belong to the process that made them.
    fn check_connected(&self) -> PyResult<()> {
        match *self.origin {
            Origin { is_remote: true, process, .. } => process.must_be_current("a bucket's table"),
            _ => Ok(()),
        }
    }
}

#[pymethods]
impl Table {
    /// The table's name.
    #[getter]
    fn name(&self) -> &str {
        self.table.name()
    }

    /// The version of the store that its files are of.
    #[getter]
    fn version(&self) -> u64 {
        self.table.version()
    }

    /// The union of the schemas that were appended.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        pyarrow::export_schema(py, &self.table.schema())
    }

    /// The number of rows, in files and in the log.
    #[getter]
    fn num_rows(&self) -> u64 {
        self.table.num_rows()
    }

    /// The number of files.
    #[getter]
    fn num_files(&self) -> usize {
        self.table.num_files()
    }

    /// The size of those in bytes.
    #[getter]
    fn size(&self) -> u64 {
        self.table.size()
    }

    /// The partition columns and their kinds, as `Store.create_table` takes them.
    #[getter]
    fn partition_by<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        partitions::kinds(py, &self.table.partition_by())
    }

    /// The partition columns that a read has to constrain.
    #[getter]
    fn required(&self) -> Vec<String> {
        partitions::required_names(self.table.partition_by())
    }

    /// The partitions that have rows, in order.
    fn partitions<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        partitions::list(py, &self.table)
    }

    /// Which partitions are present, and how fresh they are.
    fn availability<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.check_connected()?;
        let table = self.table.clone();
        let found = interruptible(py, self.origin.is_remote, move || table.availability())?;
        partitions::availability(py, &found.or_raise()?)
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
        self.check_connected()?;
        let (table, query) = (&self.table, choosing(filter, partitions)?);
        let columns = columns.map(arguments::columns).transpose()?;
        let query = columns.into_iter().fold(query, TableQuery::columns);
        let query =
            optional("batch_size", batch_size)?.into_iter().fold(query, TableQuery::batch_size);
        let query = optional("limit", limit)?.into_iter().fold(query, TableQuery::limit);
        let may_be_long = self.origin.is_remote
            || (filter.is_some() && is_long_to_search(table.num_rows(), table.size()));
        let batches = py.detach(|| table.scan(query)).or_raise()?;
        let schema = pyarrow::export_schema(py, &batches.schema())?;
        scan::reader(batches, &schema, may_be_long)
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
    fn io_stats(&self) -> IoStats {
        let stats = self.table.io_stats();
        IoStats { requests: stats.requests, bytes: stats.bytes }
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
        let splits = py.detach(|| self.table.splits(&query, count)).or_raise()?;
        Ok(splits.into_iter().map(|table| Self { table, origin: self.origin.clone() }).collect())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        let Origin { place, mmap, .. } = &*self.origin;
        let snapshot = PyBytes::new(py, &py.detach(|| self.table.to_bytes()));
        let arguments = (place.path.clone(), place.options_dict(py)?, *mmap, snapshot);
        Ok((py.import("bifolio._store")?.getattr("unpickle_table")?, arguments))
    }

    fn __repr__(&self) -> String {
        let (name, rows, version) = (self.name(), self.num_rows(), self.version());
        format!("<bifolio.Table {name:?}: {rows} rows, version {version}>")
    }
}
