//! Step 2: which rows make the next batch, and which pages and chunks hold them. It does no I/O.

mod batch_size;
mod chunks;
mod planner;
mod rows;

pub use batch_size::{BatchSize, Workload};
pub use chunks::{chunk_runs, decoded_size, length, touched_pages};
pub use planner::{ModelRef, PagePlan, PageRef, Plan, Planner};
pub use rows::{BatchRows, Remaining};
