//! Passes Arrow data to and from pyarrow, by the C data interface and without copying.
//!
//! It uses the methods that take addresses, since they take a schema that pyarrow already has. Passing
//! it again with each batch, as capsules do, would double the time of a lookup.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};
use bifolio_ffi::Validator;
use once_cell::race::OnceBox;
use pyo3::prelude::*;

use crate::errors::invalid;

/// A method of one of pyarrow's classes, which is looked up once, without a lock that a fork could leave held.
macro_rules! method {
    ($py:expr, $class:literal, $name:literal) => {{
        static METHOD: OnceBox<Py<PyAny>> = OnceBox::new();
        let find = || $py.import("pyarrow")?.getattr($class)?.getattr($name).map(Bound::unbind);
        METHOD.get_or_try_init(|| find().map(Box::new))?.bind($py)
    }};
}

/// Where pyarrow is to move a struct from, or into.
fn address<T>(place: &mut T) -> usize {
    std::ptr::from_mut(place).expose_provenance()
}

pub fn export_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyAny>> {
    let mut exported = bifolio_ffi::export_schema(schema).map_err(invalid)?;
    method!(py, "Schema", "_import_from_c").call1((address(&mut exported),))
}

/// A batch that is ready for pyarrow. Making one needs no GIL.
pub struct Exported(FFI_ArrowArray);

impl From<RecordBatch> for Exported {
    fn from(batch: RecordBatch) -> Self {
        Self(bifolio_ffi::export_batch(batch))
    }
}

impl Exported {
    pub fn into_batch<'py>(mut self, schema: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        method!(schema.py(), "RecordBatch", "_import_from_c").call1((address(&mut self.0), schema))
    }
}

pub fn table<'py>(
    batches: Vec<Bound<'py, PyAny>>,
    schema: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    method!(schema.py(), "Table", "from_batches").call1((batches, schema))
}

/// A `pyarrow.RecordBatchReader` of what an iterator yields.
pub fn reader<'py>(
    batches: impl IntoPyObject<'py>,
    schema: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    method!(schema.py(), "RecordBatchReader", "from_batches").call1((schema, batches))
}

pub fn import_schema(schema: &Bound<PyAny>) -> PyResult<SchemaRef> {
    let mut exported = FFI_ArrowSchema::empty();
    method!(schema.py(), "Schema", "_export_to_c").call1((schema, address(&mut exported)))?;
    bifolio_ffi::import_schema(&exported).map(Arc::new).map_err(invalid)
}

/// A batch of pyarrow's, with its own schema. Making it one of ours needs no GIL.
pub struct Imported {
    array: FFI_ArrowArray,
    pub schema: SchemaRef,
}

impl Imported {
    /// It shares the `likely` schema if that is its own.
    pub fn new(batch: &Bound<PyAny>, likely: &SchemaRef) -> PyResult<Self> {
        let mut array = FFI_ArrowArray::empty();
        let mut schema = FFI_ArrowSchema::empty();
        let export = method!(batch.py(), "RecordBatch", "_export_to_c");
        export.call1((batch, address(&mut array), address(&mut schema)))?;
        let schema = bifolio_ffi::import_schema(&schema).map_err(invalid)?;
        Ok(Self { array, schema: if schema == **likely { likely.clone() } else { schema.into() } })
    }

    #[expect(unsafe_code, reason = "the C interface has no safe import")]
    pub fn into_batch(self, validator: &mut Validator) -> Result<RecordBatch, ArrowError> {
        let fields = self.schema.fields();
        // SAFETY: pyarrow has exported the array together with this type.
        let data = unsafe { from_ffi_and_data_type(self.array, DataType::Struct(fields.clone())) }?;
        bifolio_ffi::import_batch(data, self.schema, validator)
    }
}

/// Takes over a `pyarrow.RecordBatchReader` of our own batches. Nothing holds them to its schema.
pub fn import_stream(reader: &Bound<PyAny>) -> PyResult<RecordBatchStreamReader> {
    let mut stream = FFI_ArrowArrayStream::empty();
    method!(reader.py(), "RecordBatchReader", "_export_to_c")
        .call1((reader, address(&mut stream)))?;
    RecordBatchStreamReader::try_new(stream).map_err(invalid)
}
