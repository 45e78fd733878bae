//! Fills PyO3's caches when the module is imported.
//!
//! PyO3 fills each on first use, under a lock, and lets go of the GIL while it holds that. A fork at that
//! moment would leave the child waiting for the lock for good.

use std::time::SystemTime;

use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyRange, PySequence};

use crate::scan::Scan;
use crate::{arguments, errors};

/// Uses each type and conversion that has a cache.
pub fn preload(py: Python) -> PyResult<()> {
    errors::preload(py);
    py.get_type::<PanicException>();
    py.get_type::<PyMapping>();
    py.get_type::<PySequence>();
    py.get_type::<Scan>().fully_qualified_name()?;
    py.get_type::<Scan>().module()?;
    arguments::rows(PyRange::new(py, 0, 0)?.as_any())?;
    SystemTime::now().into_pyobject(py)?.extract::<SystemTime>()?;
    Ok(())
}
