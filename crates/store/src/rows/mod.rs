//! Batches and schemas in memory. Nothing here does I/O.

mod categories;
mod coalesce;
mod contents;
mod copy;
mod intake;
mod schemas;

pub use categories::{Unrecorded, among_categories, in_order_of_categories, recorded_categories};
pub use coalesce::{CoalesceOptions, Coalescer, coalesce};
pub use contents::{Contents, check_schema, observed};
pub use copy::{Dictionaries, detach, gather, nulls};
pub use intake::Intake;
pub use schemas::Schemas;
