//! What `io_stats` and `verify` return.

use pyo3::prelude::*;
use pyo3::types::PyRange;

/// What has been read from a file, a dataset or a table since it was opened.
#[pyclass(frozen, get_all, module = "bifolio")]
pub struct IoStats {
    /// How often a file was opened.
    pub files: u64,
    /// The number of reads.
    pub requests: u64,
    /// Their size in all.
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
pub struct Damage(pub bifolio::Damage);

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
