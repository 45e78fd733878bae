//! `bifolio.File`.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{Any, required};
use crate::errors::OrRaise;
use crate::file_object;
use crate::handle::{FileHandle, FileSource, Settings};
use crate::interrupt::interruptible;
use crate::place::Place;
use crate::readable::Readable;
use crate::reader::Data;
use crate::reports::Damage;

/// An open file. Any number of threads may use it, it pickles, and it works after a fork.
///
/// Args:
///     path: A local path, an `s3://`, `gs://`, `az://`, `https://` or `file://` URL, or a binary file
///         object that can seek.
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
#[pyclass(frozen, extends = Readable, module = "bifolio")]
pub struct File(Arc<FileHandle>);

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
    ) -> PyResult<PyClassInitializer<Self>> {
        let settings = Settings::new(mmap, threads, memory_budget, max_value_bytes)?;
        let source = match file_object::is_one(path, "read")? {
            true => FileSource::Object(path.clone().unbind()),
            false => FileSource::Path(Place::new(path, storage_options)?),
        };
        let handle = Arc::new(FileHandle::open(path.py(), source, settings)?);
        Ok(PyClassInitializer::from(Readable::new(Data::File(handle.clone()), None))
            .add_subclass(Self(handle)))
    }

    /// The file's size in bytes.
    #[getter]
    fn size(&self) -> u64 {
        self.0.size
    }

    /// The same file with only these columns.
    fn select<'py>(this: &Bound<'py, Self>, columns: &Bound<PyAny>) -> PyResult<Bound<'py, Self>> {
        let selected = PyClassInitializer::from(this.as_super().get().selected(columns)?);
        Bound::new(this.py(), selected.add_subclass(Self(this.get().0.clone())))
    }

    /// Check every byte and value, and list the columns and rows that are damaged.
    fn verify(&self, py: Python) -> PyResult<Vec<Damage>> {
        let reader = self.0.reader(py)?;
        let damage = interruptible(py, || reader.verify().or_raise())?;
        Ok(damage.into_iter().map(Damage).collect())
    }

    /// Let go of the file now, or when the scans under way end. Dropping it does the same.
    fn close(&self, py: Python) {
        self.0.close(py);
    }

    fn __enter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) {
        self.close(py);
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let py = this.py();
        let FileHandle { source, settings, checksum, .. } = &*this.get().0;
        let keywords = settings.keywords(py)?;
        let path = match source {
            FileSource::Object(object) => object.bind(py).clone(),
            FileSource::Path(place) => {
                keywords.set_item("storage_options", place.options_dict(py)?)?;
                (&place.path).into_pyobject(py)?.into_any()
            }
        };
        let construct = py.import("copyreg")?.getattr("__newobj_ex__")?;
        let reduced = (construct, (this.get_type(), (path,), keywords), checksum);
        this.as_super().get().reduce(reduced.into_pyobject(py)?)
    }

    fn __setstate__(&self, state: &Bound<PyAny>) -> PyResult<()> {
        self.0.must_be(required("state", state)?)
    }

    fn __repr__(&self) -> String {
        let FileHandle { name, num_rows, size, .. } = &*self.0;
        format!("<bifolio.File {name:?}: {num_rows} rows, {size} bytes>")
    }
}
