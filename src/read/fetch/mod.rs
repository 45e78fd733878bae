//! Step 3: gets the headers, models and chunks that a plan needs, in few requests.
//!
//! A local file needs little of this: a decode task reads its own chunks, since a cached read takes a
//! microsecond and leaves them in that core's cache. From an object store, nearby ranges are merged
//! across columns, and `prefetch.rs` starts them long before they are needed.

mod buckets;
mod fetcher;
mod memory_limit;
mod prefetch;
mod scheduler;
mod shared_chunks;

pub use buckets::{BucketRef, KeyFilterRef};
pub use fetcher::{Fetched, Fetcher};
pub use memory_limit::MemoryLimit;
pub use scheduler::Scheduler;
pub use shared_chunks::SharedChunk;
