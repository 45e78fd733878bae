//! A query's batches as an `ArrowArrayStream`. With arrow's own, a panic or a zero byte in a message would
//! end the process.

use std::ffi::{c_char, c_int};
use std::ptr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use bifolio::DatasetBatches;
use bifolio_ffi::{catch_panic, export_batch, export_schema};

use crate::arguments::output;
use crate::error::{BifolioStatus, Error, Result, guarded};

// The interface reports failures by `errno`'s codes, and these two are the same on every system.
const EIO: c_int = 5;
const EINVAL: c_int = 22;

struct State {
    batches: DatasetBatches,
    /// Every later call repeats it, so that a stream that failed never seems to have ended.
    failure: Option<Error>,
}

pub fn stream(batches: DatasetBatches) -> FFI_ArrowArrayStream {
    let state = Box::into_raw(Box::new(State { batches, failure: None }));
    // SAFETY: the callbacks follow the interface, and take the private data for a `State`.
    unsafe {
        FFI_ArrowArrayStream::new_unchecked(
            Some(get_schema),
            Some(get_next),
            Some(get_last_error),
            Some(release),
            state.cast(),
        )
    }
}

/// # Safety
///
/// `stream` was made by [`stream`] and isn't released, and no other thread uses it.
unsafe fn state<'a>(stream: *mut FFI_ArrowArrayStream) -> &'a mut State {
    // SAFETY: the caller's promise.
    unsafe { &mut *(*stream).private_data().cast() }
}

impl State {
    fn run(&mut self, work: impl FnOnce(&mut DatasetBatches) -> Result<()>) -> c_int {
        if self.failure.is_none() {
            self.failure = guarded(|| work(&mut self.batches)).err();
        }
        match &self.failure {
            None => 0,
            Some(Error { status: BifolioStatus::InvalidInput, .. }) => EINVAL,
            Some(_) => EIO,
        }
    }
}

unsafe extern "C" fn get_schema(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowSchema,
) -> c_int {
    // SAFETY: the interface passes the stream itself, and room for the result.
    let (state, out) = unsafe { (state(stream), output(out)) };
    state.run(|batches| {
        out?.write(export_schema(&batches.schema())?);
        Ok(())
    })
}

unsafe extern "C" fn get_next(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowArray,
) -> c_int {
    // SAFETY: the interface passes the stream itself, and room for the result.
    let (state, out) = unsafe { (state(stream), output(out)) };
    state.run(|batches| {
        let batch = batches.next().transpose()?;
        out?.write(batch.map_or_else(FFI_ArrowArray::empty, export_batch));
        Ok(())
    })
}

unsafe extern "C" fn get_last_error(stream: *mut FFI_ArrowArrayStream) -> *const c_char {
    // SAFETY: the interface passes the stream itself.
    let state = unsafe { state(stream) };
    state.failure.as_ref().map_or(ptr::null(), |error| error.message.as_ptr())
}

unsafe extern "C" fn release(stream: *mut FFI_ArrowArrayStream) {
    // SAFETY: the interface passes the stream itself, once.
    let state = unsafe { Box::from_raw((*stream).private_data().cast::<State>()) };
    // SAFETY: the same. Unlike an assignment, this doesn't release the old value again.
    unsafe { stream.write(FFI_ArrowArrayStream::empty()) };
    _ = catch_panic(|| drop(state));
}
