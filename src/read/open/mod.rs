//! Step 1: the metadata of a file, and of the columns that a request names.

mod cache;
mod column;
mod file;
mod projection;

pub use cache::{Cache, Caches, Key};
pub use column::{OpenColumn, OpenLeaf};
pub use file::OpenFile;
pub use projection::{Output, Projection, ROW_NUMBER};
