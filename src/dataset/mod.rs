//! Many files as one table. Each file is a *shard*, and the shards' rows are numbered end to end.
//!
//! ```text
//! read:   listing -> shards -> plan (which shards, and the query for each) -> scan -> batches
//!                                                                          -> take -> batches
//! write:  batches -> partitions -> the open shard
//!                               -> waiting, in memory and then on disk -> their shards
//! ```

mod columns;
mod conform;
mod deleted;
pub mod hive;
mod layers;
mod listing;
mod open_files;
mod order;
mod partitions;
mod plan;
mod reader;
mod scan;
mod shard;
mod shards;
mod take;
mod transfer;
mod translate;
mod write;

pub use order::EpochOrder;
pub use reader::Dataset;
pub use scan::DatasetBatches;
pub use shard::{Shard, ShardSummary};
pub use write::{DatasetWriter, DatasetWriterOptions, WriteMode};
