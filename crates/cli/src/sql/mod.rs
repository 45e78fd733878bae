//! `bifolio sql`, and all else that needs DataFusion. That is behind a feature, as it is slow to build.

#[cfg_attr(not(feature = "sql"), path = "no_engine.rs")]
mod engine;
mod flags;
mod task;

use anyhow::Result;
pub use engine::materialize;
pub use flags::Sql;
pub use task::Task;

use crate::arguments::Storage;

impl Sql {
    pub fn run(self, storage: &Storage) -> Result<()> {
        engine::query(storage, &self)
    }
}
