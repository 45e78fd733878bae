//! Pointers from C as Rust's values. Each error names the argument.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::error::{Error, Result};

pub fn null_argument(name: &str) -> Error {
    Error::invalid(format!("the argument {name} is NULL"))
}

/// # Safety
///
/// `pointer` is null, or points to a `T` that outlives `'a`.
pub unsafe fn borrowed<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_ref() }.ok_or_else(|| null_argument(name))
}

/// # Safety
///
/// `pointer` is null, or points to room for a `T` that outlives `'a`.
pub unsafe fn output<'a, T>(pointer: *mut T) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the caller's promise.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| null_argument("out"))
}

/// # Safety
///
/// `pointer` is null, or points to a string that outlives `'a`.
pub unsafe fn optional_text<'a>(name: &str, pointer: *const c_char) -> Result<Option<&'a str>> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map(Some).map_err(|error| Error::invalid(format!("the argument {name} has {error}")))
}

/// # Safety
///
/// As for [`optional_text`].
pub unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    unsafe { optional_text(name, pointer) }?.ok_or_else(|| null_argument(name))
}

/// # Safety
///
/// `list` is null, or points to strings that outlive `'a` and then to a null pointer.
pub unsafe fn texts<'a>(name: &str, list: *const *const c_char) -> Result<Option<Vec<&'a str>>> {
    if list.is_null() {
        return Ok(None);
    }
    let mut texts = Vec::new();
    // SAFETY: nothing after the null pointer is read.
    while let Some(text) = unsafe { optional_text(name, *list.add(texts.len())) }? {
        texts.push(text);
    }
    Ok(Some(texts))
}
