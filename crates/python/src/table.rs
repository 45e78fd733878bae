//! `bifolio.Table`.

use bifolio_store::TableQuery;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::file::IoStats;
use crate::{arguments, pyarrow};

type Any<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// A snapshot of a table of a store.
#[pyclass(frozen, module = "bifolio")]
pub struct Table(pub bifolio_store::Table);

#[pymethods]
impl Table {
    /// The table's name.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The version of the store that its files are of.
    #[getter]
    fn version(&self) -> u64 {
        self.0.version()
    }

    /// The union of the schemas that were appended.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        pyarrow::export_schema(py, &self.0.schema())
    }

    /// The number of rows, in files and in the log.
    #[getter]
    fn num_rows(&self) -> u64 {
        self.0.num_rows()
    }

    /// The number of files.
    #[getter]
    fn num_files(&self) -> usize {
        self.0.num_files()
    }

    /// Read some columns of the rows that pass a filter, as a `pyarrow.Table`.
    #[pyo3(signature = (columns=None, filter=None, *, limit=None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        limit: Option<u64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.scan(py, columns, filter, None, limit)?.call_method0("read_all")
    }

    /// Stream what `read` would return, as a `pyarrow.RecordBatchReader`.
    #[pyo3(signature = (columns=None, filter=None, *, batch_size=None, limit=None))]
    fn scan<'py>(
        &self,
        py: Python<'py>,
        columns: Any,
        filter: Any,
        batch_size: Option<usize>,
        limit: Option<u64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let columns = columns.map(arguments::columns).transpose()?;
        let query = columns.into_iter().fold(TableQuery::new(), TableQuery::columns);
        let query =
            filter.map(arguments::filter).transpose()?.into_iter().fold(query, TableQuery::filter);
        let query = batch_size.into_iter().fold(query, TableQuery::batch_size);
        let query = limit.into_iter().fold(query, TableQuery::limit);
        let batches = py.detach(|| self.0.scan(query)).or_raise()?;
        let schema = pyarrow::export_schema(py, &batches.schema())?;
        pyarrow::reader(batches.map(OrRaise::or_raise), &schema)
    }

    /// The requests and bytes that this snapshot's scans have read of its files.
    fn io_stats(&self) -> IoStats {
        let stats = self.0.io_stats();
        IoStats { requests: stats.requests, bytes: stats.bytes }
    }

    fn __repr__(&self) -> String {
        format!("<Table {:?}: {} rows, version {}>", self.name(), self.num_rows(), self.version())
    }
}
