//! Tables of Bifolio files in a folder or a bucket, with no server. Stream batches of any schema in,
//! and query them at once: when an append returns, its rows survive a crash and are visible.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, Int64Array, RecordBatch};
//! use bifolio::column;
//! use bifolio_store::{Store, StoreOptions, TableQuery};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let millis: ArrayRef = Arc::new(Int64Array::from(vec![12, 950, 31]));
//! let store = Store::open(folder.path(), StoreOptions::default())?;
//! store.append("requests", [RecordBatch::try_from_iter([("millis", millis)])?])?;
//!
//! let slow = TableQuery::new().filter(column("millis").gt(500));
//! assert_eq!(store.table("requests")?.read(slow)?[0].num_rows(), 1);
//! store.close()?;
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]

mod barrier;
mod commit;
mod data_file;
mod deletions;
mod edit;
mod error;
mod files;
mod index;
mod ingest;
mod large_rows;
mod lists;
mod log;
mod manifest;
mod materialize;
mod naming;
mod options;
mod partition;
mod read;
mod record;
mod repair;
mod replace;
mod rows;
#[cfg(test)]
mod simulation;
mod storage;
mod store;
mod sync;
mod tables;
mod tags;
mod tail;
mod tiers;
mod upkeep;
mod version;
mod versions;

pub use commit::StagedFiles;
pub use edit::RowChoice;
pub use error::{Error, ErrorKind, Result};
pub use ingest::{Held, Receipt, Stats};
pub use manifest::{Commit, Trigger};
pub use materialize::{
    Config, Definition, Evaluate, Job, JobStatus, Materialization, Rollout, Run, Term, shadow_of,
};
pub use options::StoreOptions;
pub use partition::{Choice, PartitionColumn, PartitionKind, PartitionValue, Partitions};
pub use read::{Availability, Hole, Partition, Table, TableBatches, TableIoStats, TableQuery};
pub use repair::{Repair, repair};
pub use replace::ReplaceOptions;
pub use rows::{CoalesceOptions, Coalescer, coalesce};
pub use store::Store;
use sync::lock;
pub use tables::{Defaults, TableOptions};
pub use upkeep::{Compaction, Problem, Vacuum};
pub use version::Version;
