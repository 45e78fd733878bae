//! Runs a query: finds its rows, and streams their batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::future::join_all;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};

use super::batch::{self, Decoded};
use super::decode::Decoder;
use super::dictionaries;
use super::ordered::{Ordered, Started};
use super::planner::{BatchLimits, Planner};
use super::projection::Projection;
use super::query::{Query, Rows};
use super::range_index::schema_of_result;
use super::rows::{Remaining, selection_of};
use super::scheduler::Scheduler;
use super::search::Search;
use crate::column::Dictionary;
use crate::filter::Selection;
use crate::schema::widen;
use crate::{Error, Result, memory};

/// Enough rows that the cost of a batch is lost in them, in few enough bytes to stay in cache.
const BATCH_ROWS: u64 = 1 << 17;
const CACHED_BATCH_BYTES: u64 = 2 << 20;

pub type Stream = BoxStream<'static, Result<RecordBatch>>;

pub async fn start(mut scheduler: Scheduler, query: Query) -> Result<(SchemaRef, Stream)> {
    let Query { columns, rows, filter, limit, batch_size, strings } = query;
    // The search and the scan of its matches both read ahead.
    scheduler.read_ahead_bytes /= if filter.is_some() { 2 } else { 1 };
    let (file, mut tested) = (&scheduler.file, Vec::new());
    if batch_size == Some(0) {
        return Err(Error::invalid("the batch size must be at least 1"));
    }
    let rows = rows.unwrap_or(Rows::Range(0..file.rows()));
    check_rows(&rows, file.rows())?;
    filter.iter().for_each(|filter| filter.paths(|path| file.candidates(path, &mut tested)));
    let projection =
        Projection::open(file, columns.as_deref(), strings, tested, &scheduler).await?;
    let search = match &filter {
        Some(filter) => Some(Search::bind(&scheduler, filter, limit.is_some()).await?),
        None => None,
    };
    let (schema, limit) = (projection.schema.clone(), limit.unwrap_or(u64::MAX));
    let consecutive = match (&rows, &search) {
        (Rows::Range(range), None) => {
            Some(range.start..range.end.min(range.start.saturating_add(limit)))
        }
        _ => None,
    };
    let corrected = schema_of_result(&scheduler.file, &schema, consecutive);
    let scan = Scan { scheduler, projection, batch_size };
    let batches = match (rows, search) {
        (Rows::Range(range), None) => {
            scan.batches(Selection::from(range).head(0..u64::MAX, limit).into())
        }
        (Rows::Range(range), Some(search)) => {
            let windows = scan.windows(search.matches(range.into()), limit);
            windows.map_ok(move |rows| scan.batches(rows.into())).try_flatten().boxed()
        }
        (Rows::List(mut rows), search) => {
            // Each row may become a range, in a list that grows by doubling.
            memory::ensure_available(2 * size_of_val(rows.as_slice()), 3)?;
            if let Some(search) = search {
                let matches = search.all_matches(selection_of(&rows)).await?;
                rows.retain(|&row| matches.within(row..row + 1).next().is_some());
            }
            rows.truncate(limit.try_into().unwrap_or(usize::MAX));
            scan.batches(rows.into())
        }
    };
    let Some(schema) = corrected else { return Ok((schema, batches)) };
    Ok((schema.clone(), batches.map(move |batch| widen(&batch?, &schema)).boxed()))
}

fn check_rows(rows: &Rows, count: u64) -> Result<()> {
    let problem = match rows {
        Rows::Range(range) if range.start > range.end => format!("rows {range:?} run backwards"),
        Rows::Range(range) if range.end > count => format!("rows {range:?} are out of range"),
        Rows::List(rows) if let Some(row) = rows.iter().find(|&&row| row >= count) => {
            format!("row {row} is out of range")
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("{problem}: the file has {count} rows")))
}

struct Scan {
    scheduler: Scheduler,
    projection: Arc<Projection>,
    batch_size: Option<usize>,
}

/// Starts the decode tasks of a scan.
struct Jobs {
    planner: Planner,
    projection: Arc<Projection>,
    /// Some rows, and the dictionaries that they all use.
    dictionaries: (Range<u64>, Arc<Vec<Vec<Dictionary>>>),
}

impl Scan {
    fn batches(&self, rows: Remaining) -> Stream {
        let (scheduler, projection) = (&self.scheduler, self.projection.clone());
        let limits = match self.batch_size {
            Some(rows) => {
                BatchLimits { rows: rows as u64, weight: scheduler.file.options.batch_bytes() }
            }
            None => self.default_limits(&rows),
        };
        let planner =
            Planner::new(scheduler.sibling(), projection.leaves.clone(), rows, limits, false);
        let jobs = Box::new(Jobs { planner, projection, dictionaries: Default::default() });
        let jobs = stream::try_unfold(jobs, |mut jobs| async {
            Ok(jobs.next().await?.map(|job| (job, jobs)))
        });
        let (decoded, scheduler) =
            (Ordered::new(jobs.boxed(), scheduler, false), scheduler.sibling());
        let batches = decoded.map_ok(move |decoded| match decoded {
            Decoded::Whole(batch) => stream::iter([Ok(batch)]).left_stream(),
            Decoded::TooLarge(decoder) => {
                batch::in_parts(decoder, scheduler.sibling()).right_stream()
            }
        });
        batches.try_flatten().boxed()
    }

    fn default_limits(&self, rows: &Remaining) -> BatchLimits {
        let leaves = &self.projection.leaves;
        if leaves.is_empty() {
            return BatchLimits { rows: u64::MAX, weight: u64::MAX };
        }
        // Each leaf has a cost for each batch, so with many of them batches have to be larger.
        let options = &self.scheduler.file.options;
        let (count, budget) = (leaves.len() as u64, options.memory_budget);
        // Three batches share what the leaves' own metadata and reading ahead leave of the budget.
        let is_remote = self.scheduler.source().remote_tuning().is_some();
        let spare = if is_remote { 0 } else { budget.saturating_sub(count * (16 << 10)) / 3 };
        let very_wide = (count * (96 << 10)).min(spare.max(budget / 6));
        let most = options.batch_bytes().max(very_wide);
        let usual = CACHED_BATCH_BYTES.max(count * (256 << 10)).min(most);
        let rows =
            rows.share(BatchLimits { rows: BATCH_ROWS, weight: usual }, leaves, &self.scheduler);
        // The rows that were reckoned to weigh that much may well weigh a little more.
        BatchLimits { rows, weight: most.min(usual + usual / 4) }
    }

    /// Gathers matches, so that a few of them make one batch and many make large requests.
    fn windows(
        &self,
        matches: BoxStream<'static, Result<Selection>>,
        limit: u64,
    ) -> BoxStream<'static, Result<Selection>> {
        let is_remote = self.scheduler.source().remote_tuning().is_some();
        let most_rows = BATCH_ROWS * if is_remote { 128 } else { 8 };
        let next = move |(mut matches, wanted): (
            stream::Fuse<BoxStream<'static, Result<Selection>>>,
            u64,
        )| async move {
            let (mut window, mut rows) = (Selection::default(), 0);
            while rows < wanted.min(most_rows)
                && window.ranges().len() < 1 << 20
                && let Some(more) = matches.try_next().await?
            {
                let more = more.head(0..u64::MAX, wanted - rows);
                rows += more.count();
                window.extend(more.ranges().iter().cloned());
            }
            Ok((rows > 0).then_some((window, (matches, wanted - rows))))
        };
        stream::try_unfold((matches.fuse(), limit), next).boxed()
    }
}

impl Jobs {
    /// A row of each other version of the dictionaries that a remote lookup will need, so that they get
    /// into the cache side by side and not one after another.
    fn later_versions(&self, first: &Range<u64>) -> Vec<u64> {
        const MOST_ROWS: u64 = 1024;
        const MOST_VERSIONS: usize = 32;
        if self.planner.scheduler.source().remote_tuning().is_none() {
            return Vec::new();
        }
        let rows = self.planner.remaining.peek(MOST_ROWS, &(0..u64::MAX)).selection;
        let mut starts: Vec<u64> = rows
            .ranges()
            .iter()
            .map(|range| dictionaries::rows_alike(&self.projection, range.start).start)
            .collect();
        starts.dedup();
        starts.into_iter().filter(|&start| start != first.start).take(MOST_VERSIONS).collect()
    }

    async fn next(&mut self) -> Result<Option<Started<Decoded>>> {
        let Some(row) = self.planner.remaining.first() else { return Ok(None) };
        let (projection, alike) =
            (self.projection.clone(), dictionaries::rows_alike(&self.projection, row));
        let (plan, new_bytes) = if projection.dictionaries.is_empty()
            || self.dictionaries.0 == alike
        {
            (self.planner.next(alike).await?, 0)
        } else {
            let scheduler = self.planner.scheduler.sibling();
            let later = if self.dictionaries.0.is_empty() {
                self.later_versions(&alike)
            } else {
                Vec::new()
            };
            // What fails here fails again when its rows are reached, if they are.
            let warming = later
                .into_iter()
                .map(|row| dictionaries::load_all(&scheduler, &projection, row, &[]).map(drop));
            let known = self.dictionaries.1.clone();
            let loading = dictionaries::load_all(&scheduler, &projection, row, &known)
                .map_err(|error| error.in_rows(alike.start..alike.end.min(scheduler.file.rows())));
            let (plan, (loaded, new_bytes), _) = futures::try_join!(
                self.planner.next(alike.clone()),
                loading,
                join_all(warming).map(Ok)
            )?;
            self.dictionaries = (alike, Arc::new(loaded));
            (plan, new_bytes)
        };
        let weight = plan.weight + plan.loaded + new_bytes;
        let decoder = Decoder { projection, plan, dictionaries: self.dictionaries.1.clone() };
        Ok(Some((batch::start(decoder, &self.planner.scheduler), weight)))
    }
}
