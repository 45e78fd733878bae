//! Tables that a query defines. The store keeps the definitions and commits the runs, and knows no SQL.

mod config;
mod definition;
mod flip;
mod job;
mod revisions;
mod run;
mod slices;

pub use config::{Config, Evaluate, Term};
pub use definition::{Definition, Rollout};
pub use job::{Job, JobStatus, Materialization};
pub use run::Run;

use crate::record::proto::{Revision, Table};
use crate::{Error, Result};

pub const SHADOW: &str = "@shadow";

/// The name by which a materialized table's shadow is read and run, while it has one.
pub fn shadow_of(table: &str) -> String {
    format!("{table}{SHADOW}")
}

fn revision_of<'a>(name: &str, table: &'a Table) -> Result<&'a Revision> {
    table.revision.as_ref().ok_or_else(|| Error::invalid("it isn't materialized").in_table(name))
}
