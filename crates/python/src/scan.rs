//! Streams batches to Python.

use arrow_array::RecordBatch;
use pyo3::prelude::*;

use crate::errors::{OrRaise, invalid};
use crate::exclusive::Exclusive;
use crate::interrupt::interruptible;
use crate::pyarrow::{self, Exported};

type Batches = dyn Iterator<Item = bifolio_store::Result<RecordBatch>> + Send;

/// An iterator keeps the types of our exceptions; a C stream wouldn't.
#[pyclass(frozen)]
pub struct Scan {
    batches: Exclusive<Box<Batches>>,
    schema: Py<PyAny>,
}

/// A `pyarrow.RecordBatchReader` whose batches are made without the GIL.
pub fn reader<'py>(
    batches: impl Iterator<Item = bifolio_store::Result<RecordBatch>> + Send + 'static,
    schema: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let scan = Scan {
        batches: Exclusive::new("a scan", Box::new(batches)),
        schema: schema.clone().unbind(),
    };
    pyarrow::reader(scan, schema)
}

fn next(batches: &mut Box<Batches>) -> PyResult<Option<Exported>> {
    let batch = batches.next().transpose().or_raise()?;
    // If the work on a later batch was interrupted, this one won't reach the caller either.
    bifolio::check_interrupt().or_raise()?;
    Ok(batch.map(Exported::from))
}

#[pymethods]
impl Scan {
    fn __iter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    /// It takes a reference of its own. pyarrow drops the only other as soon as one thread reaches the end,
    /// while more may still be in here.
    fn __next__(this: Bound<'_, Self>) -> PyResult<Option<Bound<'_, PyAny>>> {
        let py = this.py();
        let Self { batches, schema } = this.get();
        py.check_signals()?;
        let interrupted = || invalid("the scan was interrupted: start another");
        let batch = interruptible(py, || batches.with(next)?.ok_or_else(interrupted))?;
        batch.map(|batch| batch.into_batch(schema.bind(py))).transpose()
    }
}
