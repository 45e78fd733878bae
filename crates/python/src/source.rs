//! Takes in the rows that are to be written.

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;

use crate::interrupt::interruptible;
use crate::pyarrow;

/// A larger batch is sliced, so that Ctrl-C doesn't have to wait for all of it.
const SLICE_BYTES: u64 = 32 << 20;
const SLICE_ROWS: usize = 1 << 22;

/// A stream of Python's, which fails when it is interrupted.
pub struct Source {
    batches: RecordBatchStreamReader,
    /// What is left of a batch, and the rows in a slice of it.
    rest: Option<(RecordBatch, usize)>,
}

/// Runs `consume` on a `pyarrow.RecordBatchReader`, without the GIL.
pub fn consume<T: Send>(
    reader: &Bound<PyAny>,
    consume: impl FnOnce(&mut Source) -> PyResult<T> + Send,
) -> PyResult<T> {
    let batches = pyarrow::import_stream(reader)?;
    let mut source = Source { batches, rest: None };
    interruptible(reader.py(), || consume(&mut source))
}

fn rows_in_slice(batch: &RecordBatch) -> usize {
    let is_small = batch.get_array_memory_size() as u64 <= SLICE_BYTES;
    let bytes = if is_small { 0 } else { bifolio::logical_size(batch).unwrap_or(0) };
    batch.num_rows().div_ceil(1 + (bytes / SLICE_BYTES) as usize).min(SLICE_ROWS)
}

impl Iterator for Source {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Err(error) = bifolio::check_interrupt() {
            return Some(Err(error.into()));
        }
        let (batch, rows) = match self.rest.take() {
            Some(rest) => rest,
            None => match self.batches.next()? {
                Ok(batch) => (batch.clone(), rows_in_slice(&batch)),
                failure => return Some(failure),
            },
        };
        if batch.num_rows() <= rows {
            return Some(Ok(batch));
        }
        self.rest = Some((batch.slice(rows, batch.num_rows() - rows), rows));
        Some(Ok(batch.slice(0, rows)))
    }
}

impl RecordBatchReader for &mut Source {
    fn schema(&self) -> SchemaRef {
        self.batches.schema()
    }
}
