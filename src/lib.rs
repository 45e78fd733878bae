//! Bifolio is a columnar file format for Apache Arrow data: small, fast to scan and fast to look
//! up, with every Arrow type given back exactly and every byte checked before it is used.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
//! use bifolio::{FileReader, FileWriter, Query, ReaderOptions, WriterOptions, column};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("trees.bfo");
//! let batch = RecordBatch::try_from_iter([
//!     ("name", Arc::new(StringArray::from(vec!["ash", "elm", "yew"])) as ArrayRef),
//!     ("height", Arc::new(Int64Array::from(vec![35, 40, 20]))),
//! ])?;
//! let mut writer = FileWriter::create(&path, batch.schema(), WriterOptions::default())?;
//! writer.write(&batch)?;
//! writer.finish()?;
//!
//! let file = FileReader::open(&path, ReaderOptions::default())?;
//! let tall = Query::new().columns(["name"]).filter(column("height").gt(30));
//! let batches = file.scan(tall)?.collect::<bifolio::Result<Vec<_>>>()?;
//! assert_eq!(batches[0].num_rows(), 2);
//! # Ok(())
//! # }
//! ```

#![warn(missing_debug_implementations)]

#[cfg(target_endian = "big")]
compile_error!("Bifolio needs a little-endian CPU");

// Only `kernel` and the memory map in `io` may allow `unsafe`.
#[forbid(unsafe_code)]
mod budget;
#[forbid(unsafe_code)]
mod column;
#[forbid(unsafe_code)]
mod concat;
#[forbid(unsafe_code)]
mod dataset;
#[forbid(unsafe_code)]
mod encoding;
#[forbid(unsafe_code)]
mod error;
#[forbid(unsafe_code)]
mod filter;
#[forbid(unsafe_code)]
mod format;
#[forbid(unsafe_code)]
mod in_memory;
#[forbid(unsafe_code)]
mod index;
#[forbid(unsafe_code)]
mod interrupt;
mod io;
mod kernel;
mod key_filter;
#[forbid(unsafe_code)]
mod memory;
#[forbid(unsafe_code)]
mod pool;
#[forbid(unsafe_code)]
mod process;
#[forbid(unsafe_code)]
mod read;
#[forbid(unsafe_code)]
pub mod schema;
#[forbid(unsafe_code)]
mod wire;
#[forbid(unsafe_code)]
mod write;

pub use budget::DEFAULT_MEMORY_BUDGET;
pub use column::{ColumnPath, PathStep, StringLayout, logical_size};
pub use concat::concat_files;
pub use dataset::{
    Dataset, DatasetBatches, DatasetWriter, DatasetWriterOptions, EpochOrder, WriteMode,
};
// What is hidden serves this project's other crates, and may change in any release.
#[doc(hidden)]
pub use dataset::{Shard, ShardSummary, hive};
pub use encoding::{Compatibility, Encoding, Profile};
pub use error::{Error, ErrorKind, Result};
pub use filter::{
    Column, ColumnStatistics, Comparison, FileStatistics, Filter, Literal, Pruner, column,
};
pub use in_memory::query_batch;
pub use interrupt::{check_interrupt, interruptible};
#[cfg(feature = "object-store")]
pub use io::RemoteOptions;
pub use io::{AtomicWriter, Destination, IoStats, Location, ReadAt};
#[cfg(feature = "object-store")]
pub use object_store;
pub use pool::block_on;
pub use read::{
    Amount, AsyncFileReader, BatchStream, Batches, Damage, Explanation, FileReader, LeafLayout,
    Query, ROW_NUMBER, ReaderOptions, Recovery,
};
pub use write::{AsyncFileWriter, AsyncSink, ColumnOptions, FileWriter, Sink, WriterOptions};
pub use {arrow_array, arrow_schema};

/// For this project's benchmarks. It is no part of the interface, and may change in any release.
#[cfg(feature = "_kernels")]
#[doc(hidden)]
pub mod _kernels {
    pub use crate::kernel::*;
}

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Guide;
