//! Turns what DataFusion asks of a table into queries on its files or its snapshot, one a thread.

mod filters;
mod literals;
mod operands;
mod source;
mod splits;
mod statistics;

pub use filters::{Fit, conjunction, translate};
pub use source::Source;
pub use splits::{Request, Split};
