//! Text with delimiters.

mod escapes;
mod header;
mod syntax;
mod table;
mod titles;

pub use header::{Dialect, Header, length_of_lines};
pub use table::Table;
