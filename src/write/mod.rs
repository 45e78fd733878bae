//! Batches to a file: accumulation queues, encode tasks in parallel, then pages in order.
//!
//! ```text
//! writer -> pipeline: queue (one a leaf) -> task (in parallel) -> page (in order) -> sink
//! ```

mod checkpoints;
mod chunk_size;
mod chunks;
mod column;
mod concat;
mod concat_metadata;
mod index;
mod leaf_options;
mod ledger;
mod options;
mod output;
mod page;
mod pipeline;
mod queue;
mod relations;
mod reservation;
mod sink;
mod step;
mod task;
mod versions;
mod writer;

pub use concat::{Joined, join_pages};
pub use options::{ColumnOptions, WriterOptions};
pub use sink::{AsyncSink, Sink};
pub use writer::{AsyncFileWriter, FileWriter};
