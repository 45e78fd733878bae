//! What the Python module, the C library and the DuckDB extension share of Arrow's C data interface.

mod batch;
mod panics;
mod schema;
mod validate;

pub use batch::{export_batch, import_batch};
pub use panics::catch_panic;
pub use schema::{export_schema, import_schema};
pub use validate::Validator;
