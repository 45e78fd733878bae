//! Values that DuckDB keeps from one callback to the next.

use std::any::Any;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bifolio_ffi::catch_panic;
use libduckdb_sys::v2 as sys;

use crate::error::{Error, Result};

type Boxed = Box<dyn Any + Send + Sync>;

/// Hands a value over to DuckDB, which drops it.
pub fn opaque(value: impl Any + Send + Sync) -> sys::duckdb_v2_opaque {
    let boxed: Boxed = Box::new(value);
    let ptr = Box::into_raw(Box::new(boxed)).cast();
    sys::duckdb_v2_opaque { ptr, destroy: Some(destroy), equals: None }
}

unsafe extern "C" fn destroy(pointer: *mut c_void) {
    // SAFETY: `opaque` made it, and DuckDB destroys it once.
    let boxed = unsafe { Box::from_raw(pointer.cast::<Boxed>()) };
    _ = catch_panic(|| drop(boxed));
}

/// The value that DuckDB has lent back to the running callback.
pub fn state<'a, T: Any>(pointer: *mut c_void) -> Result<&'a T> {
    // SAFETY: all that DuckDB keeps for this extension was made by `opaque`.
    let boxed = unsafe { pointer.cast::<Boxed>().as_ref() };
    let missing = || Error::invalid("DuckDB called Bifolio without the state of its statement");
    boxed.and_then(|boxed| boxed.downcast_ref()).ok_or_else(missing)
}

/// A panic fails its whole statement, so nothing relies on what it left behind.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
