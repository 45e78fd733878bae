//! The batches of a caller's `ArrowArrayStream`. Arrow's own reader doesn't check them.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_schema::{DataType, SchemaRef};
use bifolio_ffi::{Validator, import_batch, import_schema};

use crate::error::{BifolioStatus, Error, Result};

pub struct Input {
    stream: FFI_ArrowArrayStream,
    pub schema: SchemaRef,
    validator: Validator,
}

impl Input {
    pub fn new(mut stream: FFI_ArrowArrayStream) -> Result<Self> {
        if stream.release().is_none() {
            return Err(Error::invalid("the stream has been released"));
        }
        let get_schema = stream.get_schema().ok_or_else(|| lacks("get_schema"))?;
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: it is the callback of this stream, which isn't released.
        let code = unsafe { get_schema(&raw mut stream, &raw mut schema) };
        check(&mut stream, code)?;
        if schema.release().is_none() {
            return Err(Error::invalid("the stream gave no schema"));
        }
        let schema = Arc::new(import_schema(&schema)?);
        Ok(Self { stream, schema, validator: Validator::default() })
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let get_next = self.stream.get_next().ok_or_else(|| lacks("get_next"))?;
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: it is the callback of this stream, which isn't released.
        let code = unsafe { get_next(&raw mut self.stream, &raw mut array) };
        check(&mut self.stream, code)?;
        if array.is_released() {
            return Ok(None);
        }
        let columns = self.schema.fields();
        if array.num_children() != columns.len() {
            let counts =
                format!("{} columns, and the schema {}", array.num_children(), columns.len());
            return Err(Error::invalid(format!("a batch of the stream has {counts}")));
        }
        // SAFETY: the interface requires a stream's arrays to be of its schema.
        let data = unsafe { from_ffi_and_data_type(array, DataType::Struct(columns.clone())) }?;
        data.validate()?;
        if data.null_count() > 0 {
            return Err(Error::invalid("a batch of the stream has a row that is null as a whole"));
        }
        Ok(Some(import_batch(data, self.schema.clone(), &mut self.validator)?))
    }
}

fn lacks(callback: &str) -> Error {
    Error::invalid(format!("the stream's {callback} is NULL"))
}

/// Fails with the stream's own message, unless the code is zero.
fn check(stream: &mut FFI_ArrowArrayStream, code: c_int) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    // SAFETY: it is the callback of this stream, whose last call failed.
    let message = stream.get_last_error().map(|get_last_error| unsafe { get_last_error(stream) });
    let message = match message.filter(|message| !message.is_null()) {
        // SAFETY: the string lasts until the next call on the stream.
        Some(message) => unsafe { CStr::from_ptr(message) }.to_string_lossy(),
        None => "it gave no reason".into(),
    };
    Err(Error::new(BifolioStatus::Io, format!("the stream failed with code {code}: {message}")))
}
