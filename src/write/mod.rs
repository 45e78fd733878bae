//! Batches to a file: accumulation queues, encode tasks in parallel, then pages in order.

mod concat;
mod concat_metadata;
mod ledger;
mod options;
mod page;
mod pipeline;
mod queue;
mod recipe;
mod task;
mod writer;

pub use concat::concat_files;
pub use options::{ColumnOptions, WriterOptions};
pub use writer::{AsyncFileWriter, AsyncSink, FileWriter, Sink};
