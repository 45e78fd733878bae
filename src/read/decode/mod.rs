//! Step 4: checks fetched chunks and decodes them, on many threads.
//!
//! [`read_leaf`] is the one way to a leaf's chunks, for scans, lookups, filters and `verify` alike.

mod arrays;
mod leaf;
mod ordered;

pub use arrays::{Decoder, ValueForm, decode_leaf};
pub use leaf::{Chunk, read_leaf};
pub use ordered::{Ordered, Started};
