//! Text with delimiters.

mod escapes;
mod header;
mod syntax;
mod table;
mod titles;

pub use header::{Dialect, Header};
pub use table::Table;
