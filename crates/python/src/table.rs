//! `bifolio.Table`.

use bifolio_store::TableQuery;
use pyo3::prelude::*;

use crate::arguments::{self, Any, optional};
use crate::errors::OrRaise;
use crate::filter::filter;
use crate::fork::Process;
use crate::interrupt::is_long_to_search;
use crate::reports::IoStats;
use crate::{pyarrow, scan};

/// A snapshot of a table of a store.
#[pyclass(frozen, module = "bifolio")]
pub struct Table {
    pub table: bifolio_store::Table,
    /// For a table in a bucket: the process that its connections belong to.
    pub connected: Option<Process>,
}

fn query(columns: Any, condition: Any, batch_size: Any, limit: Any) -> PyResult<TableQuery> {
    let columns = columns.map(arguments::columns).transpose()?;
    let query = columns.into_iter().fold(TableQuery::new(), TableQuery::columns);
    let query = condition.map(filter).transpose()?.into_iter().fold(query, TableQuery::filter);
    let query = optional("batch_size", batch_size)?.into_iter().fold(query, TableQuery::batch_size);
    Ok(optional("limit", limit)?.into_iter().fold(query, TableQuery::limit))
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

    /// Read some columns of the rows that pass a filter, as a `pyarrow.Table`. See `File.read`.
    #[pyo3(signature = (columns=None, filter=None, *, limit=None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        limit: Any,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.scan(py, columns, filter, None, limit)?.call_method0("read_all")
    }

    /// Stream what `read` would return, as a `pyarrow.RecordBatchReader`, in bounded memory.
    #[pyo3(signature = (columns=None, filter=None, *, batch_size=None, limit=None))]
    fn scan<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        batch_size: Any,
        limit: Any,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Some(process) = self.connected {
            process.must_be_current("a table in a bucket")?;
        }
        let (table, query) = (&self.table, query(columns, filter, batch_size, limit)?);
        let may_be_long = self.connected.is_some()
            || (filter.is_some() && is_long_to_search(table.num_rows(), table.size()));
        let batches = py.detach(|| table.scan(query)).or_raise()?;
        let schema = pyarrow::export_schema(py, &batches.schema())?;
        scan::reader(batches, &schema, may_be_long)
    }

    /// A `pyarrow.dataset.Dataset`, of which DuckDB and pyarrow read only what a query needs.
    fn to_dataset<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._dataset")?.call_method1("Dataset", (this,))
    }

    /// A `polars.LazyFrame` that reads only what a query needs.
    fn to_polars<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._polars")?.call_method1("lazy_frame", (this,))
    }

    /// The requests and bytes that this snapshot's scans have read of its files.
    fn io_stats(&self) -> IoStats {
        let stats = self.table.io_stats();
        IoStats { requests: stats.requests, bytes: stats.bytes }
    }

    fn __repr__(&self) -> String {
        let (name, rows, version) = (self.name(), self.num_rows(), self.version());
        format!("<bifolio.Table {name:?}: {rows} rows, version {version}>")
    }
}
