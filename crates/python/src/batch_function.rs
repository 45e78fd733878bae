//! Lets the store call a Python function from one batch to another.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Schema};
use pyo3::prelude::*;

use crate::errors::invalid;
use crate::pyarrow::{Exported, Imported, export_schema};
use bifolio_ffi::Validator;

pub fn import_batch(batch: &Bound<PyAny>) -> PyResult<RecordBatch> {
    let imported = Imported::new(batch, &Arc::new(Schema::empty()))?;
    imported.into_batch(&mut Validator::default()).map_err(invalid)
}

pub struct BatchFunction {
    function: Py<PyAny>,
    /// What it has raised, for its caller to raise in place of the store's error.
    pub exception: Option<PyErr>,
}

impl BatchFunction {
    pub fn new(function: Py<PyAny>) -> Self {
        Self { function, exception: None }
    }

    pub fn call(&mut self, rows: &RecordBatch) -> Result<RecordBatch, ArrowError> {
        let exported = Exported::from(rows.clone());
        let result = Python::attach(|py| {
            let rows = exported.into_batch(&export_schema(py, rows.schema_ref())?)?;
            import_batch(&self.function.bind(py).call1((rows,))?)
        });
        result.map_err(|exception| {
            self.exception = Some(exception);
            ArrowError::ExternalError("the function has failed".into())
        })
    }
}
