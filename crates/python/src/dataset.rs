//! `bifolio.Dataset`.

use std::sync::Arc;

use bifolio::{Query, Shard};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyTuple};

use crate::arguments::Any;
use crate::errors::OrRaise;
use crate::filter::filter;
use crate::handle::{DatasetHandle, Settings};
use crate::interrupt::interruptible;
use crate::place::Places;
use crate::readable::Readable;
use crate::reader::Data;

/// Many files as one table. Any number of threads may use it, it pickles, and it works after a fork.
///
/// Opening it only lists the files. Folders such as `year=2024` become columns, and a filter skips their
/// files unopened. See `File` for the other arguments, which hold for all the files together.
///
/// Args:
///     source: A folder, a glob such as "logs/2024-*.bfo", a file, or a list of those, local or by URL.
///
/// ```python
/// >>> sales = pyarrow.table({"year": [2023, 2024, 2024], "total": [5, 7, 9]})
/// >>> bifolio.write_dataset(sales, "sales", partition_by=["year"])
/// >>> dataset = bifolio.dataset("sales")
/// >>> dataset.read(filter="year = 2024").to_pydict()
/// {'year': [2024, 2024], 'total': [7, 9]}
/// >>> len(dataset), dataset.select(["total"])[0]
/// (3, {'total': 5})
///
/// ```
#[pyclass(frozen, extends = Readable, module = "bifolio")]
pub struct Dataset(Arc<DatasetHandle>);

impl Dataset {
    fn of(handle: DatasetHandle) -> PyClassInitializer<Self> {
        let handle = Arc::new(handle);
        PyClassInitializer::from(Readable::new(Data::Dataset(handle.clone()), None))
            .add_subclass(Self(handle))
    }

    fn parts<'py>(
        &self,
        py: Python<'py>,
        divide: impl FnOnce(bifolio::Dataset) -> bifolio::Result<Vec<bifolio::Dataset>> + Send,
    ) -> PyResult<Vec<Bound<'py, Self>>> {
        let whole = self.0.dataset(py)?;
        let part = |part| {
            Bound::new(
                py,
                Self::of(DatasetHandle::new(part, self.0.places.clone(), self.0.settings)),
            )
        };
        interruptible(py, || divide(whole).or_raise())?.into_iter().map(part).collect()
    }
}

#[pymethods]
impl Dataset {
    #[new]
    #[pyo3(
        signature = (source, *, mmap=None, threads=None, storage_options=None, memory_budget=None, max_value_bytes=None),
        text_signature = "(source, *, mmap=False, threads=None, storage_options=None, memory_budget=None, max_value_bytes=None)"
    )]
    fn new(
        source: &Bound<PyAny>,
        mmap: Any,
        threads: Any,
        storage_options: Any,
        memory_budget: Any,
        max_value_bytes: Any,
    ) -> PyResult<PyClassInitializer<Self>> {
        let settings = Settings::new(mmap, threads, memory_budget, max_value_bytes)?;
        let places = Places::new(source, storage_options)?;
        DatasetHandle::open(source.py(), places, settings, None).map(Self::of)
    }

    /// `state` is what the dataset knew of its files.
    #[staticmethod]
    #[pyo3(signature = (source, state, *, mmap, threads, storage_options, memory_budget, max_value_bytes))]
    fn _unpickle<'py>(
        source: &Bound<'py, PyAny>,
        state: &[u8],
        mmap: Any,
        threads: Any,
        storage_options: Any,
        memory_budget: Any,
        max_value_bytes: Any,
    ) -> PyResult<Bound<'py, Self>> {
        let settings = Settings::new(mmap, threads, memory_budget, max_value_bytes)?;
        let places = Places::new(source, storage_options)?;
        let handle = DatasetHandle::open(source.py(), places, settings, Some(state))?;
        Bound::new(source.py(), Self::of(handle))
    }

    /// The paths or URLs of its files, in the order of their rows.
    #[getter]
    fn files(&self, py: Python) -> Vec<String> {
        self.0.facts(py).files().map(ToString::to_string).collect()
    }

    /// The number of files.
    #[getter]
    fn num_files(&self, py: Python) -> usize {
        self.0.facts(py).files().len()
    }

    /// The size of those in bytes. It opens them all for that.
    #[getter]
    fn size(&self, py: Python) -> PyResult<u64> {
        let dataset = self.0.dataset(py)?;
        interruptible(py, || dataset.num_rows().or_raise())?;
        Ok(dataset.shards().iter().filter_map(Shard::summary).map(|summary| summary.size).sum())
    }

    /// The same dataset with only these columns.
    fn select<'py>(this: &Bound<'py, Self>, columns: &Bound<PyAny>) -> PyResult<Bound<'py, Self>> {
        let selected = PyClassInitializer::from(this.as_super().get().selected(columns)?);
        Bound::new(this.py(), selected.add_subclass(Self(this.get().0.clone())))
    }

    /// Each file by itself, with its own columns and those of its folders.
    fn _each_shard<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, Self>>> {
        self.parts(py, |whole| whole.each_shard())
    }

    /// At most `count` datasets that between them have each row once that the filter may pass.
    fn _splits<'py>(
        &self,
        py: Python<'py>,
        condition: Any,
        count: usize,
    ) -> PyResult<Vec<Bound<'py, Self>>> {
        let query =
            condition.map(filter).transpose()?.into_iter().fold(Query::new(), Query::filter);
        self.parts(py, |whole| whole.splits(&query, count))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let py = this.py();
        let handle = &this.get().0;
        let dataset = handle.facts(py);
        let keywords = handle.settings.keywords(py)?;
        keywords
            .set_item("storage_options", handle.places.storage_options.iter().into_py_dict(py)?)?;
        let state = PyBytes::new(py, &py.detach(|| dataset.to_bytes()).or_raise()?);
        let partial = py.import("functools")?.getattr("partial")?;
        let construct = partial.call((this.get_type().getattr("_unpickle")?,), Some(&keywords))?;
        let reduced = (construct, (&handle.places.paths, state));
        this.as_super().get().reduce(reduced.into_pyobject(py)?)
    }

    fn __repr__(&self, py: Python) -> String {
        format!("<bifolio.Dataset {:?}: {} files>", self.0.facts(py).name(), self.num_files(py))
    }
}
