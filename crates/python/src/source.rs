//! Takes in the rows that are to be written.
//!
//! A C stream has one schema for all of its batches, and pyarrow doesn't hold them to it. So each batch
//! crosses by itself, with its own schema, and whoever writes it conforms it to the declared one.

use std::collections::VecDeque;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use bifolio_ffi::Validator;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList};

use crate::errors::invalid;
use crate::interrupt::interruptible;
use crate::pyarrow::{self, Imported};

/// A larger batch is sliced, so that Ctrl-C doesn't have to wait for all of it.
const SLICE_BYTES: u64 = 32 << 20;
const SLICE_ROWS: usize = 1 << 22;

/// A stream of Python's, which fails when that raises or is interrupted.
pub struct Source {
    declared: SchemaRef,
    /// That of the last batch, which the next shares if it has the same.
    latest: SchemaRef,
    /// Those that have crossed, and where any more come from.
    imported: VecDeque<Imported>,
    more: Option<Py<PyIterator>>,
    validator: Validator,
    /// What is left of a batch, and the rows in a slice of it.
    rest: Option<RecordBatch>,
    slice_rows: usize,
    exception: Option<PyErr>,
}

/// Runs `consume` on a `Stream` of `bifolio/_sources.py`, without the GIL.
pub fn consume<T: Send>(
    stream: &Bound<PyAny>,
    consume: impl FnOnce(&mut Source) -> PyResult<T> + Send,
) -> PyResult<T> {
    let declared = pyarrow::import_schema(&stream.getattr("schema")?)?;
    let mut source = Source {
        latest: declared.clone(),
        declared,
        imported: VecDeque::new(),
        more: None,
        validator: Validator::default(),
        rest: None,
        slice_rows: 0,
        exception: None,
    };
    let batches = stream.getattr("batches")?;
    if batches.is_instance_of::<PyList>() {
        // Getting the GIL back can take long, so batches that are in memory cross at once.
        for batch in batches.try_iter()? {
            stream.py().check_signals()?;
            source.import(&batch?)?;
        }
    } else {
        source.more = Some(batches.try_iter()?.unbind());
    }
    let result = interruptible(stream.py(), || consume(&mut source));
    source.exception.map_or(result, Err)
}

fn rows_in_slice(batch: &RecordBatch) -> usize {
    // Rows without columns take no time, and there can be 2^56 of them.
    if batch.num_columns() == 0 {
        return batch.num_rows();
    }
    let is_small = batch.get_array_memory_size() as u64 <= SLICE_BYTES;
    let bytes = if is_small { 0 } else { bifolio::logical_size(batch).unwrap_or(0) };
    batch.num_rows().div_ceil(1 + (bytes / SLICE_BYTES) as usize).min(SLICE_ROWS)
}

impl Source {
    fn import(&mut self, batch: &Bound<PyAny>) -> PyResult<()> {
        let imported = Imported::new(batch, &self.latest)?;
        self.latest = imported.schema.clone();
        self.imported.push_back(imported);
        Ok(())
    }

    fn next_batch(&mut self) -> PyResult<Option<RecordBatch>> {
        if let Some(more) = self.more.take() {
            Python::attach(|py| {
                let mut more = more.into_bound(py);
                let Some(batch) = more.next() else { return Ok(()) };
                self.more = Some(more.unbind());
                self.import(&batch?)
            })?;
        }
        let next = self.imported.pop_front();
        next.map(|imported| imported.into_batch(&mut self.validator).map_err(invalid)).transpose()
    }

    fn next_slice(&mut self) -> PyResult<Option<RecordBatch>> {
        let batch = match self.rest.take() {
            Some(rest) => rest,
            None => {
                let Some(batch) = self.next_batch()? else { return Ok(None) };
                self.slice_rows = rows_in_slice(&batch);
                batch
            }
        };
        let rows = self.slice_rows;
        if batch.num_rows() <= rows {
            return Ok(Some(batch));
        }
        self.rest = Some(batch.slice(rows, batch.num_rows() - rows));
        Ok(Some(batch.slice(0, rows)))
    }
}

impl Iterator for Source {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Err(error) = bifolio::check_interrupt() {
            return Some(Err(error.into()));
        }
        if self.exception.is_none() {
            match self.next_slice() {
                Ok(slice) => return slice.map(Ok),
                Err(exception) => self.exception = Some(exception),
            }
        }
        // `consume` raises the exception in place of what becomes of this.
        Some(Err(ArrowError::ExternalError("the source has failed".into())))
    }
}

impl RecordBatchReader for &mut Source {
    fn schema(&self) -> SchemaRef {
        self.declared.clone()
    }
}
