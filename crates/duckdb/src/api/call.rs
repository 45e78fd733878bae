//! Calls to DuckDB and from it, and how errors and text pass with them.

use std::{ptr, slice};

use bifolio_ffi::catch_panic;
use libduckdb_sys::v2::{self as sys, DUCKDB_V2_ERROR as Code};

use crate::error::{Error, Result};

pub type ErrorSlot = *mut sys::duckdb_v2_error_info_handle;

/// Calls a function of DuckDB's, and adds its last argument, the slot for an error.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::api::checked(|error| {
            #[allow(unsafe_code, reason = "it calls DuckDB")]
            // SAFETY: handles are live, as the doc of `api` says, and other pointers are to the caller's values.
            unsafe { libduckdb_sys::v2::$function($($argument,)* error) }
        })
    };
}

/// As [`call`], and adds the argument before the last too, which is the place for the result.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = std::mem::MaybeUninit::zeroed();
        $crate::api::call!($function($($argument,)* result.as_mut_ptr())).map(|()| {
            #[allow(unsafe_code, reason = "it calls DuckDB")]
            // SAFETY: a call that succeeds has filled it in.
            unsafe { result.assume_init() }
        })
    }};
}
pub(crate) use {call, get};

pub fn checked(call: impl FnOnce(ErrorSlot) -> Code) -> Result<()> {
    let mut error = ptr::null_mut();
    let code = call(&raw mut error);
    if code == Code::DUCKDB_V2_ERROR_NONE {
        return Ok(());
    }
    let mut text = view("");
    // SAFETY: the error is ours, and its text is copied before it is destroyed.
    let message = unsafe {
        sys::duckdb_v2_error_info_get_raw_text(error, &raw mut text);
        if text.len == 0 {
            sys::duckdb_v2_error_info_get_text(error, &raw mut text);
        }
        let message = text_of(text);
        sys::duckdb_v2_error_info_destroy(&raw mut error);
        message
    };
    Err(Error { code, message })
}

/// Runs the body of a callback, and gives DuckDB its error or its panic.
pub fn report(slot: ErrorSlot, work: impl FnOnce() -> Result<()>) {
    // After an error of the internal class, DuckDB would refuse to use its database again.
    let outcome = catch_panic(work).unwrap_or_else(|message| Err(Error::invalid(message)));
    if let Err(Error { code, message }) = outcome {
        // SAFETY: DuckDB gives each callback a live slot, and copies the text.
        unsafe {
            sys::duckdb_v2_error_info_set_code(*slot, code);
            sys::duckdb_v2_error_info_set_text(*slot, &view(&message));
        }
    }
}

/// Lends text to DuckDB.
pub fn view(text: &str) -> sys::duckdb_v2_str {
    sys::duckdb_v2_str { ptr: text.as_ptr().cast(), len: text.len() as u64 }
}

/// Copies bytes that DuckDB has just lent.
pub fn bytes_of(view: sys::duckdb_v2_str) -> Vec<u8> {
    if view.len == 0 {
        return Vec::new();
    }
    // SAFETY: the view lasts as long as the handle that it came from.
    unsafe { slice::from_raw_parts(view.ptr.cast(), view.len as usize) }.to_vec()
}

/// Copies text that DuckDB has just lent.
pub fn text_of(view: sys::duckdb_v2_str) -> String {
    String::from_utf8_lossy(&bytes_of(view)).into_owned()
}
