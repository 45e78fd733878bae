//! The function that writes.

use std::ffi::c_char;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use bifolio::FileWriter;

use crate::arguments::{null_argument, text, texts};
use crate::error::{BifolioStatus, status_of};
use crate::input::Input;
use crate::options;

/// Writes a stream of struct arrays to a file, which appears whole or not at all. The stream is released,
/// whether or not the call succeeds.
///
/// # Safety
///
/// `batches` follows the Arrow C stream interface, and `options` is as for `bifolio_open`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bifolio_write(
    path: *const c_char,
    options: *const *const c_char,
    batches: *mut FFI_ArrowArrayStream,
) -> BifolioStatus {
    status_of(|| {
        if batches.is_null() {
            return Err(null_argument("batches"));
        }
        // SAFETY: the caller's promise. Taking it first releases it after any failure.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(batches) };
        // SAFETY: the caller's promise.
        let (path, options) = unsafe { (text("path", path)?, texts("options", options)?) };
        let (location, options) = options::for_writing(path, &options.unwrap_or_default())?;
        let mut input = Input::new(stream)?;
        let mut writer = FileWriter::create(location, input.schema.clone(), options)?;
        while let Some(batch) = input.next_batch()? {
            writer.write(&batch)?;
        }
        writer.finish()?;
        Ok(())
    })
}
