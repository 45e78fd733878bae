//! Snapshots of tables: what they have, and scans over their files and their rows in the log.

mod availability;

mod query;
mod scan;
mod snapshot;
mod splits;
mod table;

pub use availability::{Availability, Hole};
pub use query::TableQuery;
pub use scan::TableBatches;
pub use snapshot::{Part, Snapshot, TableIoStats};
pub use table::{Partition, Table};
