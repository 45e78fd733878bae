//! A query to batches: a plan of chunks, a scheduler for their bytes, and decode tasks in parallel.

mod batch;
mod cache;
mod chunks;
mod decode;
mod dictionaries;
mod file;
mod layout;
mod options;
mod ordered;
mod plan;
mod planner;
mod prefetch;
mod projection;
mod query;
mod range_index;
mod reader;
mod room;
mod rows;
mod scan;
mod scheduler;
mod search;
mod verify;
mod verify_page;

pub use layout::LeafLayout;
pub use options::ReaderOptions;
pub use query::Query;
pub use reader::{AsyncFileReader, BatchStream, Batches, FileReader};
pub use verify::Damage;
