//! Text with delimiters.

mod header;
mod syntax;
mod table;

pub use header::{Dialect, Header, length_of_lines};
pub use table::Table;
