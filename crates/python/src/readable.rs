//! What `File`, `Dataset` and `Table` have in common.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_schema::SchemaRef;
use bifolio::{Filter, Query};
use bifolio_store::Partitions;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arguments::{self, Any, optional};
use crate::errors::OrRaise;
use crate::filter::filter;
use crate::interrupt::{interruptible, yield_to_python};
use crate::pyarrow::{self, Exported};
use crate::reader::{Data, Scanned};
use crate::reports::IoStats;
use crate::selection::Selection;
use crate::{partitions, scan};

/// Rows that can be read: a `File`, a `Dataset` or a store's `Table`.
#[pyclass(frozen, subclass, module = "bifolio")]
pub struct Readable {
    pub data: Data,
    /// The columns that `select` has left.
    pub selection: Option<Selection>,
    /// The last result's schema in both forms. Converting it costs as much as a lookup.
    last_schema: Mutex<Option<(SchemaRef, Py<PyAny>)>>,
}

/// The arguments of `read` and `scan`.
#[derive(Default)]
pub struct Request<'a, 'py> {
    pub columns: Any<'a, 'py>,
    pub filter: Any<'a, 'py>,
    pub rows: Any<'a, 'py>,
    pub batch_size: Any<'a, 'py>,
    pub limit: Any<'a, 'py>,
    pub strings: Any<'a, 'py>,
    pub row_numbers: Any<'a, 'py>,
    /// Only a table takes these.
    pub partitions: Any<'a, 'py>,
}

impl Readable {
    pub fn new(data: Data, selection: Option<Selection>) -> Self {
        Self { data, selection, last_schema: Mutex::new(None) }
    }

    fn condition(&self, given: &Bound<PyAny>) -> PyResult<Filter> {
        let condition = filter(given)?;
        Ok(self
            .selection
            .as_ref()
            .map(|selection| selection.filter(&condition))
            .unwrap_or(condition))
    }

    fn query(&self, request: &Request) -> PyResult<Query> {
        let mut columns = request.columns.map(arguments::columns).transpose()?;
        let condition = request.filter.map(|given| self.condition(given)).transpose()?;
        if let Some(selection) = &self.selection {
            columns = Some(selection.paths(columns.as_deref()).or_raise()?);
        }
        let mut query = columns.into_iter().fold(Query::new(), Query::columns);
        query = condition.into_iter().fold(query, Query::filter);
        query = request.rows.map(arguments::rows).transpose()?.into_iter().fold(query, Query::rows);
        query = request
            .strings
            .map(arguments::strings)
            .transpose()?
            .into_iter()
            .fold(query, Query::strings);
        query =
            optional("batch_size", request.batch_size)?.into_iter().fold(query, Query::batch_size);
        query = optional("row_numbers", request.row_numbers)?
            .into_iter()
            .fold(query, Query::row_numbers);
        Ok(optional("limit", request.limit)?.into_iter().fold(query, Query::limit))
    }

    fn export_schema<'py>(
        &self,
        py: Python<'py>,
        schema: SchemaRef,
    ) -> PyResult<Bound<'py, PyAny>> {
        // Never held while Python runs, which could wait for a thread that waits for it.
        let last = || self.last_schema.lock().unwrap_or_else(PoisonError::into_inner);
        let is_it = |known: &SchemaRef| Arc::ptr_eq(known, &schema) || *known == schema;
        if let Some((_, exported)) = last().as_ref().filter(|(known, _)| is_it(known)) {
            return Ok(exported.bind(py).clone());
        }
        let exported = pyarrow::export_schema(py, &schema)?;
        let replaced = last().replace((schema, exported.clone().unbind()));
        drop(replaced);
        Ok(exported)
    }

    fn table<'py>(
        &self,
        py: Python<'py>,
        query: Query,
        partitions: Option<Partitions>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let reader = self.data.reader(py)?;
        let (schema, batches) = interruptible(py, || {
            let Scanned { schema, batches } = reader.scan(query, partitions).or_raise()?;
            let exported = batches.map(|batch| batch.map(Exported::from));
            Ok((schema, exported.collect::<Result<Vec<_>, _>>().or_raise()?))
        })?;
        let schema = self.export_schema(py, schema)?;
        let imported = batches.into_iter().enumerate().map(|(at, batch)| {
            yield_to_python(py, at)?;
            batch.into_batch(&schema)
        });
        pyarrow::table(imported.collect::<PyResult<_>>()?, &schema)
    }

    pub fn read_all<'py>(&self, py: Python<'py>, request: Request) -> PyResult<Bound<'py, PyAny>> {
        self.table(
            py,
            self.query(&request)?,
            request.partitions.map(partitions::chosen).transpose()?,
        )
    }

    pub fn stream<'py>(&self, py: Python<'py>, request: Request) -> PyResult<Bound<'py, PyAny>> {
        let query = self.query(&request)?;
        let partitions = request.partitions.map(partitions::chosen).transpose()?;
        let reader = self.data.reader(py)?;
        let Scanned { schema, batches } =
            interruptible(py, || reader.scan(query, partitions).or_raise())?;
        scan::reader(batches, &self.export_schema(py, schema)?)
    }

    fn dicts<'py>(&self, py: Python<'py>, rows: Vec<u64>) -> PyResult<Bound<'py, PyAny>> {
        self.table(py, self.query(&Request::default())?.take(rows), None)?.call_method0("to_pylist")
    }

    fn own_schema(&self, py: Python) -> PyResult<SchemaRef> {
        self.selection
            .as_ref()
            .map_or_else(|| self.data.schema(py), |selection| Ok(selection.schema.clone()))
    }

    /// The same with only these columns.
    pub fn selected(&self, columns: &Bound<PyAny>) -> PyResult<Self> {
        let py = columns.py();
        let mut paths = arguments::columns(columns)?;
        if let Some(selection) = &self.selection {
            paths = selection.paths(Some(&paths)).or_raise()?;
        }
        let whole = self.data.schema(py)?;
        let selection = py.detach(|| Selection::new(&whole, &paths)).or_raise()?;
        Ok(Self::new(self.data.clone(), Some(selection)))
    }

    /// What `__reduce__` gives, if `reduced` would give all the columns.
    pub fn reduce<'py>(&self, reduced: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyTuple>> {
        let py = reduced.py();
        let Some(selection) = &self.selection else { return Ok(reduced) };
        let select = py.import("bifolio._selected")?.getattr("unpickle")?;
        (select, (reduced, selection.steps(py)?)).into_pyobject(py)
    }
}

#[pymethods]
impl Readable {
    /// The columns and their types. A dataset opens all its files for that.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.export_schema(py, self.own_schema(py)?)
    }

    /// The number of rows. A dataset opens all its files for that.
    #[getter]
    fn num_rows(&self, py: Python) -> PyResult<u64> {
        self.data.num_rows(py)
    }

    /// Read some columns of the rows in a range that pass a filter, as a `pyarrow.Table`.
    ///
    /// Args:
    ///     columns: Names, dotted paths, positions, or tuples of names and positions.
    ///     filter: SQL such as "a > 3 AND b IN ('x', 'y')", or tuples such as [("a", ">", 3)].
    ///     rows: A `range` of row numbers.
    ///     limit: The most rows in the result.
    ///     strings: "view" or "dictionary", for strings and binary values in that layout.
    ///     row_numbers: Add a column "_row" with the number of each row, which `take` takes.
    #[pyo3(
        signature = (columns=None, filter=None, rows=None, *, limit=None, strings=None, row_numbers=None),
        text_signature = "($self, columns=None, filter=None, rows=None, *, limit=None, strings=None, row_numbers=False)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn read<'py>(
        &self,
        py: Python<'py>,
        columns: Any<'_, 'py>,
        filter: Any<'_, 'py>,
        rows: Any<'_, 'py>,
        limit: Any<'_, 'py>,
        strings: Any<'_, 'py>,
        row_numbers: Any<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.read_all(
            py,
            Request { columns, filter, rows, limit, strings, row_numbers, ..Request::default() },
        )
    }

    /// Stream what `read` would return, as a `pyarrow.RecordBatchReader`, in bounded memory.
    #[pyo3(
        signature = (columns=None, filter=None, rows=None, batch_size=None, *, limit=None, strings=None, row_numbers=None),
        text_signature = "($self, columns=None, filter=None, rows=None, batch_size=None, *, limit=None, strings=None, row_numbers=False)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn scan<'py>(
        &self,
        py: Python<'py>,
        columns: Any<'_, 'py>,
        filter: Any<'_, 'py>,
        rows: Any<'_, 'py>,
        batch_size: Any<'_, 'py>,
        limit: Any<'_, 'py>,
        strings: Any<'_, 'py>,
        row_numbers: Any<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.stream(
            py,
            Request {
                columns,
                filter,
                rows,
                batch_size,
                limit,
                strings,
                row_numbers,
                partitions: None,
            },
        )
    }

    /// Fetch rows by number, in any order and with repeats, as a `pyarrow.Table`.
    #[pyo3(signature = (indices, columns=None, *, strings=None))]
    fn take<'py>(
        &self,
        indices: &Bound<'py, PyAny>,
        columns: Any<'_, 'py>,
        strings: Any<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let query = self.query(&Request { columns, strings, ..Request::default() })?;
        self.table(indices.py(), query.take(arguments::indices(indices)?), None)
    }

    /// A table, as text, of the files, pages and chunks that a filter skips, and by what.
    fn explain(&self, filter: &Bound<PyAny>) -> PyResult<String> {
        let condition = self.condition(filter)?;
        let reader = self.data.reader(filter.py())?;
        interruptible(filter.py(), || Ok(reader.explain(&condition).or_raise()?.to_string()))
    }

    /// The first rows, as a `pyarrow.Table`.
    #[pyo3(signature = (n=None), text_signature = "($self, n=5)")]
    fn head<'py>(&self, py: Python<'py>, n: Any) -> PyResult<Bound<'py, PyAny>> {
        let rows = self.num_rows(py)?.min(optional("n", n)?.unwrap_or(5));
        self.table(py, self.query(&Request::default())?.rows(0..rows), None)
    }

    /// What `read` returns for the same arguments, as a `pandas.DataFrame`.
    #[pyo3(signature = (*arguments, **keywords))]
    fn to_pandas<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        this.call_method("read", arguments, keywords)?.call_method0("to_pandas")
    }

    /// A `pyarrow.dataset.Dataset`, of which DuckDB and pyarrow read only what a query needs.
    fn to_dataset<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._dataset")?.call_method1("Dataset", (this,))
    }

    /// A `polars.LazyFrame` that reads only what a query needs.
    fn to_polars<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._polars")?.call_method1("lazy_frame", (this,))
    }

    /// Batches for training. See `bifolio.Loader` for the arguments.
    #[pyo3(signature = (*arguments, **keywords))]
    fn loader<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let arguments = Vec::from_iter([this.clone().into_any()].into_iter().chain(arguments));
        this.py().import("bifolio._loader")?.call_method(
            "Loader",
            PyTuple::new(this.py(), arguments)?,
            keywords,
        )
    }

    /// The files, requests and bytes that have been read since it was opened.
    fn io_stats(&self, py: Python) -> PyResult<IoStats> {
        Ok(self.data.reader(py)?.io_stats())
    }

    /// Whether it is in an object store.
    fn _is_remote(&self) -> bool {
        self.data.is_remote()
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Any<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.stream(py, Request::default())?.call_method1("__arrow_c_stream__", (requested_schema,))
    }

    fn _repr_html_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("bifolio._display")?.call_method1("as_html", (this,))
    }

    fn __len__(&self, py: Python) -> PyResult<usize> {
        Ok(usize::try_from(self.num_rows(py)?).unwrap_or(usize::MAX))
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = index.py();
        self.dicts(py, vec![arguments::row(index, self.num_rows(py)?, self.data.noun())?])?
            .get_item(0)
    }

    /// `[self[index] for index in indices]` in one lookup, as PyTorch's `DataLoader` asks for a batch.
    fn __getitems__<'py>(&self, indices: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let count = self.num_rows(indices.py())?;
        self.dicts(
            indices.py(),
            arguments::each_row(indices, |index| arguments::row(index, count, self.data.noun()))?,
        )
    }
}
