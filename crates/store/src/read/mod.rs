//! Snapshots of tables: what they have, and scans over their files and their rows in the log.

mod availability;
mod part;
mod query;
mod scan;
mod shards;
mod snapshot;
mod splits;
mod state;
mod table;

pub use availability::{Availability, Hole};
pub use part::Part;
pub use query::TableQuery;
pub use scan::TableBatches;
pub use snapshot::{Snapshot, TableIoStats};
pub use state::State;
pub use table::{Partition, Table};
