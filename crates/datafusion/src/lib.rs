//! SQL on Bifolio files and on the tables of a store, with [DataFusion](datafusion), and the engine that
//! runs a store's materialized tables.
//!
//! ```
//! use std::sync::Arc;
//!
//! use bifolio_datafusion::datafusion::prelude::SessionContext;
//! use bifolio_store::{Store, StoreOptions};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let store = Arc::new(Store::open(folder.path(), StoreOptions::default())?);
//! let context = SessionContext::new();
//! bifolio_datafusion::register_store(&context, "shop", store.clone())?;
//!
//! let prices = context.sql("VALUES ('tea', 4), ('cake', 6)").await?.collect().await?;
//! store.append("prices", prices)?;
//! let dear = context.sql("SELECT * FROM shop.prices WHERE column2 > 5").await?;
//! assert_eq!(dear.count().await?, 1);
//! # Ok(()) }
//! ```
#![forbid(unsafe_code)]

mod catalog;
mod clauses;
mod edit;
mod insert;
mod materialize;
mod provider;
mod scan;
mod subexpressions;

pub use catalog::{enable_files, register_store};
pub use clauses::check_statement;
/// The release that this crate is built with.
pub use datafusion;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::{DataFusionError, Result};
pub use materialize::{Materializer, Outcome, Refreshed};
pub use provider::BifolioTable;

const EXTENSION: &str = ".bfo";

/// Keeps the error, for callers that look for its kind.
fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Runs calls that block, as a store's do, off the threads that run queries.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    SpawnedTask::spawn_blocking(work).join_unwind().await.map_err(external)?
}
