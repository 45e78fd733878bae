//! DuckDB's C API in Rust's terms.
//!
//! Every handle here is either owned, or lent by DuckDB to the callback that is running. A lent handle is
//! never stored, so each call is made on a live one.
#![allow(unsafe_code, reason = "it calls DuckDB")]

mod call;
mod context;
mod export;
mod expression;
mod import;
mod owned;
mod state;
mod value;

pub use call::{ErrorSlot, checked, report, text_of, view};
pub(crate) use call::{call, get};
pub use context::Context;
pub use export::{Column, Exporter};
pub use expression::Expression;
pub use import::Importer;
pub use owned::Owned;
pub use state::{lock, opaque, state};
pub use value::Value;
