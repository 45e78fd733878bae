//! Snapshots of tables, and scans over their files and blocks.

mod scan;
mod table;

pub use scan::{TableBatches, TableQuery};
pub use table::{Table, TableIoStats};
