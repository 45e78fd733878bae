//! Writes a stream of rows as a folder of shards.
//!
//! One shard is open at a time, and uses every thread. The rows of other partitions wait, first in memory
//! and then in a temporary file, so that each partition gets few shards in whatever order its rows come.

mod existing;
mod options;
mod shards;
mod split;
mod waiting;
mod writer;

pub use options::{DatasetWriterOptions, WriteMode};
pub use writer::DatasetWriter;
