//! What a materialized table is defined as, and how its jobs stand.

use std::collections::BTreeMap;
use std::time::SystemTime;

use twox_hash::XxHash3_64;

use super::Config;
use crate::partition::from_micros;
use crate::record::proto::{self, Revision};
use crate::{Result, Store, Table};

/// One revision of a materialized table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Materialization {
    /// The SQL that defines it.
    pub query: String,
    /// It counts the table's queries from 1.
    pub revision: u64,
    /// One for each config.
    pub jobs: Vec<Job>,
}

/// The work of one config for one revision.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// It stays the same when the config is edited, and changes with the query.
    pub id: String,
    /// When it runs, and on which partitions.
    pub config: Config,
    /// How its last run went.
    pub status: JobStatus,
    /// When the last run that succeeded began.
    pub last_success: Option<SystemTime>,
}

/// How the last run of a [`Job`] went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobStatus {
    /// There has been none since its config was set.
    Waiting,
    /// It was committed.
    Succeeded,
    /// It failed for this reason, and changed no rows.
    Failed(String),
}

impl Job {
    pub(super) fn new(revision: &Revision, config: &proto::Config) -> Self {
        let proto::Status { succeeded, failure } =
            revision.statuses.get(&config.name).cloned().unwrap_or_default();
        let status = match (failure, succeeded) {
            (Some(failure), _) => JobStatus::Failed(failure),
            (None, Some(_)) => JobStatus::Succeeded,
            (None, None) => JobStatus::Waiting,
        };
        let id =
            format!("{:016x}", XxHash3_64::oneshot_with_seed(revision.id, config.name.as_bytes()));
        let last_success = succeeded.map(from_micros);
        Self { id, config: Config(config.clone()), status, last_success }
    }

    /// Whether it is waiting, has failed, or has passed a time of its schedule since it succeeded.
    pub fn is_due(&self, now: SystemTime) -> bool {
        let last = self.last_success.filter(|_| self.status == JobStatus::Succeeded);
        last.is_none_or(|last| self.config.next_after(last).is_ok_and(|next| next <= now))
    }
}

impl Materialization {
    fn of(table: &proto::Table) -> Option<Self> {
        let revision = table.revision.as_ref()?;
        let jobs = revision.configs.iter().map(|config| Job::new(revision, config)).collect();
        Some(Self { query: revision.query.clone(), revision: revision.number, jobs })
    }
}

impl Store {
    /// Those of all the materialized tables and their shadows, by name.
    pub fn materializations(&self) -> Result<BTreeMap<String, Materialization>> {
        let manifest = self.readable()?.versions.latest()?;
        let tables = manifest.tables.iter();
        let found = tables.filter_map(|(name, it)| Some((name.clone(), Materialization::of(it)?)));
        Ok(found.collect())
    }
}

impl Table {
    /// Its query and its jobs, if it is materialized.
    pub fn materialization(&self) -> Option<Materialization> {
        Materialization::of(&self.0.stored)
    }
}
