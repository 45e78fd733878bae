//! Bifolio for C, over the Arrow C stream interface. `include/bifolio.h` is generated from this crate by
//! `scripts/generate-header`, so the comments on its public items are written for C programmers.
#![allow(unsafe_code, reason = "every argument is a pointer from C")]

mod arguments;
mod error;
mod input;
mod options;
mod output;
mod read;
mod write;

use std::ffi::c_char;

pub use error::{BifolioStatus, bifolio_last_error};
pub use read::{
    BifolioReader, bifolio_close, bifolio_num_rows, bifolio_open, bifolio_scan, bifolio_schema,
    bifolio_take,
};
pub use write::bifolio_write;

/// The library's version, such as "0.1.0". The text is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn bifolio_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
