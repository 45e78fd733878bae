//! Batches to a file: accumulation queues, encode tasks in parallel, then pages in order.

mod ledger;
mod options;
mod page;
mod pipeline;
mod queue;
mod recipe;
mod task;
mod writer;

pub use options::{ColumnOptions, WriterOptions};
pub use writer::{AsyncFileWriter, AsyncSink, FileWriter, Sink};
