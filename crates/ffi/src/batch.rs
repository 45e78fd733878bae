//! Batches to and from the structs that the C interface passes them as.

use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::{RecordBatch, RecordBatchOptions, StructArray};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, SchemaRef};

use crate::Validator;

/// Hands a batch's buffers over without copying them.
pub fn export_batch(batch: RecordBatch) -> FFI_ArrowArray {
    FFI_ArrowArray::new(&ArrayData::from(StructArray::from(batch)))
}

/// Checks an imported struct of the schema's columns, and makes it a batch.
pub fn import_batch(
    data: ArrayData,
    schema: SchemaRef,
    validator: &mut Validator,
) -> Result<RecordBatch, ArrowError> {
    validator.check(schema.fields(), &data).map_err(ArrowError::InvalidArgumentError)?;
    let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
    let (_, columns, _) = StructArray::from(data).into_parts();
    RecordBatch::try_new_with_options(schema, columns, &options)
}
