//! A materialized table as users define it.

use super::Config;
use crate::PartitionColumn;

/// How a new query takes the place of a table's old one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rollout {
    /// It fills a shadow, while the old one stays live and is kept up to date until [`flip`](crate::Store::flip).
    #[default]
    Shadow,
    /// It is live at once, with no rows until it has run. The shadow's own query keeps the shadow's rows.
    AtOnce,
}

/// A materialized table, or a change to one.
///
/// ```
/// use bifolio_store::{Config, Definition};
///
/// let query = "SELECT day, count(*) AS n FROM clicks GROUP BY day";
/// let definition = Definition::new(query).partition_by(["day"]).config(Config::new("@hourly")?);
/// assert_eq!(definition.query(), query);
/// # Ok::<(), bifolio_store::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Definition {
    pub(super) query: String,
    pub(super) partition_by: Option<Vec<PartitionColumn>>,
    pub(super) configs: Vec<Config>,
    pub(super) rollout: Rollout,
}

impl Definition {
    /// A table with the rows of a SQL query.
    pub fn new(query: impl Into<String>) -> Self {
        let query = query.into().trim().into();
        Self { query, partition_by: None, configs: Vec::new(), rollout: Rollout::default() }
    }

    /// Its partition columns. Without this, a new table gets the store's defaults. Later on, only which
    /// of them are required can change.
    pub fn partition_by(
        self,
        columns: impl IntoIterator<Item = impl Into<PartitionColumn>>,
    ) -> Self {
        Self { partition_by: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Adds a config, in place of any with its name. A new table without one gets the store's defaults, or
    /// else one that is `@daily` and incremental.
    pub fn config(mut self, config: Config) -> Self {
        self.configs.push(config);
        self
    }

    /// What to do if the table has another query.
    pub fn rollout(self, rollout: Rollout) -> Self {
        Self { rollout, ..self }
    }

    /// The query.
    pub fn query(&self) -> &str {
        &self.query
    }
}
