//! `bifolio.Table`.

use std::sync::Arc;

use bifolio_store::TableQuery;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::arguments::Any;
use crate::errors::OrRaise;
use crate::filter::filter;
use crate::handle::{Origin, TableHandle};
use crate::interrupt::interruptible;
use crate::partitions;
use crate::readable::{Readable, Request};
use crate::reader::Data;

/// A snapshot of a table of a store. It pickles, with the rows that are only in the log.
#[pyclass(frozen, extends = Readable, module = "bifolio")]
pub struct Table(Arc<TableHandle>);

impl Table {
    pub fn of(
        py: Python<'_>,
        snapshot: bifolio_store::Table,
        origin: Arc<Origin>,
    ) -> PyResult<Bound<'_, Self>> {
        let handle = Arc::new(TableHandle::new(snapshot, origin));
        let readable = PyClassInitializer::from(Readable::new(Data::Table(handle.clone()), None));
        Bound::new(py, readable.add_subclass(Self(handle)))
    }

    pub fn snapshot(&self, py: Python) -> PyResult<bifolio_store::Table> {
        self.0.snapshot(py)
    }
}

#[pymethods]
impl Table {
    /// The table's name.
    #[getter]
    fn name(&self, py: Python) -> String {
        self.0.facts(py).name().into()
    }

    /// The version of the store that its files are of, as a `bifolio.Version`, which gives these very rows again.
    #[getter]
    fn version<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let table = self.0.facts(py);
        let arguments = (table.version(), table.exact_version().to_string());
        py.import("bifolio._reports")?.call_method1("Version", arguments)
    }

    /// The columns that its files get a key index for.
    #[getter]
    fn index(&self, py: Python) -> Vec<String> {
        self.0.facts(py).index().to_vec()
    }

    /// The number of files.
    #[getter]
    fn num_files(&self, py: Python) -> usize {
        self.0.facts(py).num_files()
    }

    /// The size of those in bytes.
    #[getter]
    fn size(&self, py: Python) -> u64 {
        self.0.facts(py).size()
    }

    /// The partition columns and their kinds, as `Store.create_table` takes them.
    #[getter]
    fn partition_by<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        partitions::kinds(py, &self.0.facts(py).partition_by())
    }

    /// The partition columns that a read has to constrain.
    #[getter]
    fn required(&self, py: Python) -> Vec<String> {
        partitions::required_names(self.0.facts(py).partition_by())
    }

    /// The partitions that have rows, in order.
    fn partitions<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        partitions::list(py, &self.0.snapshot(py)?)
    }

    /// Which partitions are present, and how fresh they are.
    fn availability<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let table = self.0.snapshot(py)?;
        partitions::availability(py, &interruptible(py, || table.availability().or_raise())?)
    }

    /// Read some columns of the rows that pass a filter, as a `pyarrow.Table`. See `File.read`.
    ///
    /// `partitions` gives some partition columns each a value, a `range`, a `Between` or a list of those.
    #[pyo3(
        signature = (columns=None, filter=None, rows=None, *, limit=None, strings=None, row_numbers=None, partitions=None),
        text_signature = "($self, columns=None, filter=None, rows=None, *, limit=None, strings=None, row_numbers=False, partitions=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn read<'py>(
        this: &Bound<'py, Self>,
        columns: Any<'_, 'py>,
        filter: Any<'_, 'py>,
        rows: Any<'_, 'py>,
        limit: Any<'_, 'py>,
        strings: Any<'_, 'py>,
        row_numbers: Any<'_, 'py>,
        partitions: Any<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let request = Request {
            columns,
            filter,
            rows,
            batch_size: None,
            limit,
            strings,
            row_numbers,
            partitions,
        };
        this.as_super().get().read_all(this.py(), request)
    }

    /// Stream what `read` would return, as a `pyarrow.RecordBatchReader`, in bounded memory.
    #[pyo3(
        signature = (columns=None, filter=None, rows=None, batch_size=None, *, limit=None, strings=None, row_numbers=None, partitions=None),
        text_signature = "($self, columns=None, filter=None, rows=None, batch_size=None, *, limit=None, strings=None, row_numbers=False, partitions=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn scan<'py>(
        this: &Bound<'py, Self>,
        columns: Any<'_, 'py>,
        filter: Any<'_, 'py>,
        rows: Any<'_, 'py>,
        batch_size: Any<'_, 'py>,
        limit: Any<'_, 'py>,
        strings: Any<'_, 'py>,
        row_numbers: Any<'_, 'py>,
        partitions: Any<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let request =
            Request { columns, filter, rows, batch_size, limit, strings, row_numbers, partitions };
        this.as_super().get().stream(this.py(), request)
    }

    /// The same snapshot with only these columns.
    fn select<'py>(this: &Bound<'py, Self>, columns: &Bound<PyAny>) -> PyResult<Bound<'py, Self>> {
        let selected = PyClassInitializer::from(this.as_super().get().selected(columns)?);
        Bound::new(this.py(), selected.add_subclass(Self(this.get().0.clone())))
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

    /// At most `count` snapshots that between them have each row once that the query may return.
    fn _splits<'py>(
        &self,
        py: Python<'py>,
        condition: Any,
        chosen: Any,
        count: usize,
    ) -> PyResult<Vec<Bound<'py, Self>>> {
        let query = condition
            .map(filter)
            .transpose()?
            .into_iter()
            .fold(TableQuery::new(), TableQuery::filter);
        let query = chosen
            .map(partitions::chosen)
            .transpose()?
            .into_iter()
            .fold(query, TableQuery::partitions);
        let table = self.0.snapshot(py)?;
        let splits = interruptible(py, || table.splits(&query, count).or_raise())?;
        splits.into_iter().map(|table| Self::of(py, table, self.0.origin.clone())).collect()
    }

    /// A table is true even without rows.
    fn __bool__(&self) -> bool {
        true
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let py = this.py();
        let Origin { place, mmap, max_value_bytes, .. } = &*this.get().0.origin;
        let table = this.get().0.facts(py);
        let snapshot = PyBytes::new(py, &py.detach(|| table.to_bytes()));
        let arguments =
            (place.path.clone(), place.options_dict(py)?, *mmap, snapshot, *max_value_bytes);
        let reduced = (py.import("bifolio._store")?.getattr("unpickle_table")?, arguments);
        this.as_super().get().reduce(reduced.into_pyobject(py)?)
    }

    fn __repr__(&self, py: Python) -> String {
        let table = self.0.facts(py);
        let rows = table.num_rows();
        format!("<bifolio.Table {:?}: {rows} rows, version {}>", table.name(), table.version())
    }
}
