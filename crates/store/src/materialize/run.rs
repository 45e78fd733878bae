//! One run of a materialized table's query, from choosing its partitions to its commit.

use std::time::SystemTime;

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use bifolio::schema::without_range_index;

use super::config::regions;
use super::revisions::{revision_of, shadow_of};
use super::slices::slices;
use super::{Evaluate, Job};
use crate::commit::{SHADOW, Swap, stage_partitions, widen};
use crate::partition::{Region, Set, to_micros};
use crate::read::Snapshot;
use crate::record::proto::{self, Manifest, Overwrite, Status};
use crate::rows::{Contents, Intake, Schemas};
use crate::{Error, ErrorKind, Partitions, Result, Store, Table, Trigger};

/// Builds partitions of a materialized table, for a query engine such as the crate `bifolio-datafusion`.
///
/// Start it, take snapshots of the sources, [`write`](Self::write) the [`slices`](Self::slices) that need
/// it, and [`commit`](Self::commit). Until then nothing changes.
#[must_use = "nothing changes until it is committed"]
pub struct Run {
    table: Table,
    region: Region,
    /// A backfill has none.
    job: Option<JobRun>,
    started: SystemTime,
    /// Whether the table has later partitions, or a config for them, of whose freshness the run says nothing.
    stops_short: bool,
    schemas: Vec<SchemaRef>,
    swap: Swap,
}

struct JobRun {
    job: Job,
    /// The time that it counts as run at.
    now: SystemTime,
}

impl Store {
    /// Starts a run of one job of a snapshot, which counts for its schedule as run at `now`. Fails if what
    /// the table's configs select overlaps by now.
    pub fn start_job(
        &self,
        table: &Table,
        job: &Job,
        now: SystemTime,
        evaluate: Evaluate,
    ) -> Result<Run> {
        let configs = &revision_of(table.name(), &table.0.stored)?.configs;
        let regions = regions(configs, &table.0.layout, evaluate)?;
        let foreign = || Error::invalid(format!("the job {} is not one of its own", job.id));
        let own = configs.iter().position(|config| *config == job.config.0);
        let own = own.ok_or_else(|| foreign().in_table(table.name()))?;
        self.start(table, regions[own].clone(), &regions, Some(JobRun { job: job.clone(), now }))
    }

    /// Starts a run of some partitions of a snapshot, whatever its configs select.
    pub fn start_backfill(&self, table: &Table, partitions: &Partitions) -> Result<Run> {
        revision_of(table.name(), &table.0.stored)?;
        let region = table.0.layout.chosen(partitions).map_err(|it| it.in_table(table.name()))?;
        if region.sets.iter().any(Set::is_empty) {
            let problem = format!("there is no partition in {partitions}");
            return Err(Error::invalid(problem).in_table(table.name()));
        }
        self.start(table, region, &table.0.present()?, None)
    }

    fn start(
        &self,
        table: &Table,
        region: Region,
        beside: &[Region],
        job: Option<JobRun>,
    ) -> Result<Run> {
        let started = self.writable()?.storage.now();
        let layout = table.0.layout.clone();
        let across = layout.across_axis(&region);
        let stops_short = layout.axis.is_some_and(|axis| {
            let end = region.set(axis).bounds.last();
            beside.iter().any(|it| it.meets(&across) && it.set(axis).bounds.last() > end)
        });
        let catalog = table.0.catalog.clone();
        let swap = Swap { keeps_holes: true, ..Swap::new(catalog, layout, table.version()) };
        let table = table.clone();
        Ok(Run { table, region, job, started, stops_short, schemas: Vec::new(), swap })
    }

    /// Sets the status of a job of a snapshot to failed, unless another run of it has succeeded since.
    pub fn fail_job(&self, table: &Table, job: &Job, reason: &str) -> Result<()> {
        let fail = |manifest: &mut Manifest| {
            let Some(status) = find(manifest, table).ok().and_then(|it| status_of(it, job)) else {
                return Ok(false);
            };
            Ok(status.failure.replace(reason.into()).as_deref() != Some(reason))
        };
        let operation = format!("note that job {} of {:?} failed", job.id, table.name());
        self.writable()?.versions.commit(&operation, fail).map(drop)
    }
}

/// A snapshot's revision, which may have been flipped since.
fn find<'a>(manifest: &'a mut Manifest, snapshot: &Table) -> Result<&'a mut proto::Table> {
    let name = snapshot.name();
    let id = revision_of(snapshot.name(), &snapshot.0.stored)?.id;
    let live = name.strip_suffix(SHADOW).unwrap_or(name);
    let mut tables =
        manifest.tables.iter_mut().filter(|(own, _)| *own == live || **own == shadow_of(live));
    let found = tables.find(|(_, table)| table.revision.as_ref().is_some_and(|it| it.id == id));
    let gone = || Error::new(ErrorKind::Superseded, "it has a new query").in_table(name);
    found.map(|(_, table)| table).ok_or_else(gone)
}

/// `None` if the job's config has been edited, or the job has succeeded, since `job` was read.
fn status_of<'a>(table: &'a mut proto::Table, job: &Job) -> Option<&'a mut Status> {
    let revision = table.revision.as_mut().filter(|it| it.configs.contains(&job.config.0))?;
    let status = revision.statuses.entry(job.config.name().into()).or_default();
    (status.succeeded == job.last_success.map(to_micros)).then_some(status)
}

impl Run {
    /// The run's partitions in slices that don't overlap. In each, the partition columns that are
    /// `parameters` of the query have one value, or one period as a range.
    ///
    /// Where the axis has an open end, `sources` tell which values of it to expect.
    pub fn slices(&self, parameters: &[String], sources: &[Table]) -> Result<Vec<Partitions>> {
        let parameters = parameters.iter().map(|name| self.swap.layout.position(name));
        let slices =
            slices(&self.table.0, &self.region, &parameters.collect::<Result<Vec<_>>>()?, sources)?;
        Ok(slices.iter().map(|slice| self.swap.layout.filter(slice)).collect())
    }

    /// Whether a slice was last built from sources with this [`fingerprint`](Table::fingerprint).
    pub fn is_current(&self, slice: &Partitions, sources: u64) -> Result<bool> {
        let region = self.swap.layout.region(slice)?;
        let last = self.table.0.overwrites()?.iter().rfind(|it| it.region().meets(&region));
        Ok(last.is_some_and(|last| *last.region() == region && last.sources == sources))
    }

    /// Stages the rows of some slices, each with the fingerprint of its sources. Other rows are refused.
    pub fn write(
        &mut self,
        slices: &[(Partitions, u64)],
        batches: impl RecordBatchReader,
    ) -> Result<()> {
        let Snapshot { catalog, layout, stored, version, .. } = &*self.table.0;
        let overwrite = |(slice, sources): &(Partitions, u64)| {
            let region = Some(layout.region(slice)?);
            Ok(Overwrite { region, sources: *sources, ..Overwrite::default() })
        };
        let overwrites = slices.iter().map(overwrite).collect::<Result<_>>()?;
        let own = Swap { overwrites, ..Swap::new(catalog.clone(), layout.clone(), *version) };
        // A query passes the metadata of its sources on, whatever it does to their rows.
        let schema = SchemaRef::new(without_range_index(&batches.schema()));
        let mut rows =
            Intake::new(RecordBatchIterator::new(batches, schema.clone())).in_any_category_order();
        let files =
            stage_partitions(catalog, &stored.partition_by, &stored.index, &mut rows, |key| {
                own.check(key)
            })?;
        self.swap.files.extend(files);
        self.swap.overwrites.extend(own.overwrites);
        self.schemas.extend(Some(schema).filter(|schema| self.schemas.last() != Some(schema)));
        Ok(())
    }

    /// Puts the slices that were written in place, all at once, and declares the table valid through the
    /// start of the run, unless it is a backfill that ends before the table does, or a job that ends before
    /// another. Fails with [`ErrorKind::Superseded`] if the table has a new query, or if another run has
    /// written any of them meanwhile.
    pub fn commit(self, trigger: Trigger) -> Result<u64> {
        let name = self.table.name();
        let written = self.swap.overwrites.len();
        let chosen = self.swap.layout.partitions(&self.region);
        let what = match &self.job {
            Some(JobRun { job, .. }) => format!("run job {} ({})", job.id, job.config.name()),
            None => "backfill".into(),
        };
        let operation = format!("{what} of {name:?} on {chosen}: {written} rebuilt");
        self.swap.commit(&operation, trigger, |manifest| {
            let base = manifest.base();
            let table = find(manifest, &self.table)?;
            if let Some(JobRun { job, now }) = &self.job
                && let Some(status) = status_of(table, job)
            {
                *status = Status { succeeded: Some(to_micros(*now)), failure: None };
            } else if written == 0 {
                return Ok(false);
            }
            if !self.stops_short {
                table.declare(&self.swap.layout, &self.region, self.started);
            }
            if written > 0 {
                self.check_unraced(base.version, table)?;
                self.widen(table)?;
                self.swap.apply(base, table, Vec::new())?;
            }
            Ok(true)
        })
    }

    /// The other run may have read newer sources.
    fn check_unraced(&self, base: u64, table: &proto::Table) -> Result<()> {
        let overwrites = self.swap.catalog.overwrites(base, table)?;
        let mut newer = overwrites.iter().filter(|overwrite| overwrite.version > self.swap.since);
        if newer.any(|it| self.swap.overwrites.iter().any(|own| own.region().meets(it.region()))) {
            let message = "another run has written some of the same partitions meanwhile";
            return Err(Error::new(ErrorKind::Superseded, message).in_table(self.table.name()));
        }
        Ok(())
    }

    /// A query's schema can follow those of its sources.
    fn widen(&self, table: &mut proto::Table) -> Result<()> {
        for schema in &self.schemas {
            let old = self.table.0.catalog.contents(table)?;
            let new = Contents::new(schema.clone(), None);
            if let Some(wide) = widen(Some(&old), &new, &table.partition_by)? {
                table.schema = Schemas::encode(&wide.schema)?;
            }
        }
        Ok(())
    }
}
