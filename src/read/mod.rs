//! A query to batches. Each folder is a step, and imports only the steps before it.
//!
//! ```text
//! open -> plan -> fetch -> decode -+-> search   which rows pass a filter
//!                                  +-> batch    Arrow batches of some rows
//!                                  +-> verify   what is damaged
//! ```
//!
//! `scan.rs` joins a search to the batches of its matches, and `reader.rs` is the public face.
//! `recover` uses all of them to get the sound rows out of a damaged file.

mod batch;
mod decode;
mod describe;
mod explanation;
mod fetch;
mod open;
mod options;
mod plan;
mod query;
mod reader;
mod recover;
mod scan;
mod search;
mod verify;

pub use describe::LeafLayout;
pub use explanation::{Amount, Explanation};
pub use open::{Cache, Caches, Key, ROW_NUMBER};
pub use options::ReaderOptions;
pub use query::{Query, Rows};
pub use reader::{AsyncFileReader, BatchStream, Batches, FileReader};
pub use recover::Recovery;
pub use verify::Damage;
