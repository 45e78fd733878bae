//! Streams batches to Python.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use pyo3::prelude::*;

use crate::errors::{OrRaise, invalid};
use crate::fork::Process;
use crate::interrupt::interruptible;
use crate::pyarrow::{self, Exported};

type Batches = dyn Iterator<Item = bifolio_store::Result<RecordBatch>> + Send;

/// An iterator keeps the types of our exceptions; a C stream wouldn't.
#[pyclass(frozen)]
struct Scan {
    batches: Arc<Mutex<Batches>>,
    schema: Py<PyAny>,
    process: Process,
    may_be_long: bool,
    /// An abandoned step takes its batch with it.
    was_interrupted: AtomicBool,
}

/// A `pyarrow.RecordBatchReader` whose batches are made without the GIL.
pub fn reader<'py>(
    batches: impl Iterator<Item = bifolio_store::Result<RecordBatch>> + Send + 'static,
    schema: &Bound<'py, PyAny>,
    may_be_long: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let scan = Scan {
        batches: Arc::new(Mutex::new(batches)),
        schema: schema.clone().unbind(),
        process: Process::current(),
        may_be_long,
        was_interrupted: AtomicBool::new(false),
    };
    pyarrow::reader(scan, schema)
}

#[pymethods]
impl Scan {
    fn __iter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.process.must_be_current("a scan")?;
        if self.was_interrupted.load(Ordering::Relaxed) {
            return Err(invalid("the scan was interrupted: start another"));
        }
        py.check_signals()?;
        let batches = self.batches.clone();
        let next = move || {
            let next = batches.lock().unwrap_or_else(PoisonError::into_inner).next();
            next.map(|batch| batch.map(Exported::from)).transpose()
        };
        let batch = interruptible(py, self.may_be_long, next)
            .inspect_err(|_| self.was_interrupted.store(true, Ordering::Relaxed))?;
        batch.or_raise()?.map(|batch| batch.into_batch(self.schema.bind(py))).transpose()
    }
}
