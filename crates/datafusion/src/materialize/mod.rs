//! Runs the materialized tables of a store.

mod build;
mod engine;
mod order;
mod values;

use std::sync::Arc;
use std::time::SystemTime;

use bifolio_store::{
    Config, Definition, ErrorKind, Evaluate, Job, Partitions, Run, Store, Table, Trigger, shadow_of,
};
use datafusion::common::plan_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::prelude::SessionContext;

pub use self::build::Outcome;
use self::build::Query;
use self::engine::Engine;
use crate::{blocking, external};

/// How often a run starts again when another has overtaken it.
const MOST_TRIES: usize = 3;

/// Defines materialized tables by SQL over the other tables of a store, and keeps them up to date.
///
/// A query may use partition columns as parameters, such as `$day`, and is then run once for each of
/// their values. Once a call has begun, dropping its future doesn't stop it.
///
/// ```
/// # use std::{sync::Arc, time::SystemTime};
/// use bifolio_datafusion::Materializer;
/// use bifolio_store::{Definition, Store, StoreOptions, Trigger};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let store = Arc::new(Store::open(folder.path(), StoreOptions::default())?);
/// let materializer = Materializer::new(store.clone());
/// materializer.define("dice", Definition::new("SELECT * FROM generate_series(1, 6)")).await?;
/// for refreshed in materializer.refresh(SystemTime::now(), Trigger::Schedule).await? {
///     refreshed.result?;
/// }
/// assert_eq!(store.table("dice")?.num_rows(), 6);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Materializer {
    store: Arc<Store>,
    template: Arc<SessionState>,
}

/// What became of a job that was due.
#[derive(Debug)]
#[non_exhaustive]
pub struct Refreshed {
    /// The table's name, or its shadow's.
    pub table: String,
    /// As it stood before.
    pub job: Job,
    /// After an error, the table has the rows that it had.
    pub result: Result<Outcome>,
}

impl Materializer {
    /// One with DataFusion's default settings and functions.
    pub fn new(store: Arc<Store>) -> Self {
        Self::with_state(store, SessionContext::new().state())
    }

    /// One with the settings and the functions of a session, but none of its tables.
    pub fn with_state(store: Arc<Store>, state: SessionState) -> Self {
        Self { store, template: Arc::new(state) }
    }

    /// Creates a materialized table, or changes one, as [`Store::define`] tells. It runs nothing.
    pub async fn define(&self, table: &str, definition: Definition) -> Result<()> {
        self.call(table, move |this, name| {
            let engine = this.engine(SystemTime::now())?;
            let query = Query::new(&engine, definition.query())?;
            order::check_acyclic(&this.store, &engine, name, definition.query())?;
            let evaluate: Evaluate = &|sql| Ok(engine.evaluate(sql)?);
            this.store
                .define(name, &definition, &query.schema()?, &query.parameters, evaluate)
                .map_err(external)
        })
        .await
    }

    /// Adds a config to a table, in place of any with its name, unless two would overlap.
    pub async fn set_config(&self, table: &str, config: Config) -> Result<()> {
        self.call(table, move |this, name| {
            let engine = this.engine(SystemTime::now())?;
            this.store.set_config(name, &config, &|sql| Ok(engine.evaluate(sql)?)).map_err(external)
        })
        .await
    }

    /// Runs each job that is due at `now`, shadows' too, and a table's after those of the tables that it
    /// reads. One that fails doesn't stop the others. `now` is also what SQL takes for the present.
    pub async fn refresh(&self, now: SystemTime, trigger: Trigger) -> Result<Vec<Refreshed>> {
        self.call("", move |this, _| {
            let mut done = Vec::new();
            for name in order::sources_first(&this.store, &this.engine(now)?)? {
                let jobs = this.table(&name)?.as_ref().map(jobs_of).unwrap_or_default();
                for job in jobs {
                    let result =
                        retrying(|| this.run_if_due(&name, &job.id, now, trigger)).transpose();
                    done.extend(result.map(|result| Refreshed {
                        table: name.clone(),
                        job,
                        result,
                    }));
                }
            }
            Ok(done)
        })
        .await
    }

    /// Rebuilds some partitions of a table or of a shadow in one commit, whatever its configs select.
    pub async fn backfill(
        &self,
        table: &str,
        partitions: Partitions,
        trigger: Trigger,
    ) -> Result<Outcome> {
        self.call(table, move |this, name| this.run_backfill(name, &partitions, trigger)).await
    }

    /// Builds the partitions that a table has and its shadow lacks, so that [`Store::flip`] can follow.
    pub async fn catch_up(&self, table: &str, trigger: Trigger) -> Result<Outcome> {
        self.call(table, move |this, name| {
            let mut total = Outcome::default();
            for partitions in this.store.lacking(name).map_err(external)? {
                total.rebuilt += this.run_backfill(&shadow_of(name), &partitions, trigger)?.rebuilt;
            }
            Ok(total)
        })
        .await
    }

    async fn call<T: Send + 'static>(
        &self,
        table: &str,
        work: impl FnOnce(&Self, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        let table = table.to_owned();
        blocking(move || work(&this, &table)).await
    }

    fn engine(&self, now: SystemTime) -> Result<Engine> {
        Engine::new(&self.store, &self.template, now)
    }

    /// `None` for a shadow that has been flipped or dropped.
    fn table(&self, name: &str) -> Result<Option<Table>> {
        match self.store.table(name) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(None),
            table => table.map(Some).map_err(external),
        }
    }

    fn run_if_due(
        &self,
        name: &str,
        id: &str,
        now: SystemTime,
        trigger: Trigger,
    ) -> Result<Option<Outcome>> {
        let Some(table) = self.table(name)? else { return Ok(None) };
        let jobs = jobs_of(&table);
        let Some(job) = jobs.iter().find(|job| job.id == id && job.is_due(now)) else {
            return Ok(None);
        };
        let engine = self.engine(now)?;
        let run = self
            .store
            .start_job(&table, job, now, &|sql| Ok(engine.evaluate(sql)?))
            .map_err(external);
        let outcome =
            run.and_then(|run| self.finish(run, &table, job.config.is_full(), now, trigger));
        if let Err(error) = &outcome
            && !is_superseded(error)
        {
            // The run's own error says more than a failure to note it would.
            _ = self.store.fail_job(&table, job, &error.strip_backtrace());
        }
        outcome.map(Some)
    }

    fn run_backfill(
        &self,
        name: &str,
        partitions: &Partitions,
        trigger: Trigger,
    ) -> Result<Outcome> {
        retrying(|| {
            let table = self.store.table(name).map_err(external)?;
            let run = self.store.start_backfill(&table, partitions).map_err(external)?;
            self.finish(run, &table, true, SystemTime::now(), trigger)
        })
    }

    fn finish(
        &self,
        mut run: Run,
        table: &Table,
        is_full: bool,
        now: SystemTime,
        trigger: Trigger,
    ) -> Result<Outcome> {
        let sql = table
            .materialization()
            .ok_or_else(|| plan_datafusion_err!("it isn't materialized"))?
            .query;
        // A new one, so that no source is read before the time that the run declares.
        let outcome = Query::new(&self.engine(now)?, &sql)?.build(&mut run, table, is_full)?;
        run.commit(trigger).map_err(external)?;
        Ok(outcome)
    }
}

fn jobs_of(table: &Table) -> Vec<Job> {
    table.materialization().map(|it| it.jobs).unwrap_or_default()
}

fn is_superseded(error: &DataFusionError) -> bool {
    let DataFusionError::External(error) = error else { return false };
    error
        .downcast_ref::<bifolio_store::Error>()
        .is_some_and(|it| it.kind() == ErrorKind::Superseded)
}

fn retrying<T>(mut run: impl FnMut() -> Result<T>) -> Result<T> {
    let mut tries = (1..MOST_TRIES).map(|_| run());
    tries.find(|result| !result.as_ref().is_err_and(is_superseded)).unwrap_or_else(run)
}
