//! A query to batches: a plan of chunks, a scheduler for their bytes, and decode tasks in parallel.

mod cache;
mod decode;
mod dictionaries;
mod file;
mod layout;
mod ordered;
mod plan;
mod planner;
mod prefetch;
mod projection;
mod query;
mod reader;
mod rows;
mod scan;
mod scheduler;
mod search;

pub use layout::LeafLayout;
pub use query::{Query, ReaderOptions};
pub use reader::{AsyncFileReader, BatchStream, Batches, FileReader};
