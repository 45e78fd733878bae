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
pub use revisions::shadow_of;
pub use run::Run;
