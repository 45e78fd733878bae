//! Plans one batch after another, and gets all that it takes to decode each.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::memory_limit::MemoryLimit;
use super::prefetch::Prefetch;
use super::scheduler::{Cached, Scheduler};
use super::shared_chunks::{Boundary, SharedChunks};
use crate::encoding::Model;
use crate::filter::Selection;
use crate::format::Block;
use crate::io::Source;
use crate::read::open::{Key, OpenLeaf};
use crate::read::plan::{BatchRows, BatchSize, Plan, Planner, Remaining, length};
use crate::{ErrorKind, Result};

/// Ranges of up to this many rows on average are lookups, and longer ones a scan.
const MAX_LOOKUP_ROWS: u64 = 4;

pub struct Fetcher {
    pub scheduler: Scheduler,
    pub planner: Planner,
    /// Whether the consumer is likely to stop early.
    pub may_stop: bool,
    prefetch: Option<Prefetch>,
    /// `None` for lookups.
    boundary: Option<Boundary>,
}

/// All that a task needs to decode one batch.
pub struct Fetched {
    pub plan: Plan,
    /// What it will decode to, and the models that no earlier batch holds.
    pub memory: u64,
    models: HashMap<Key, Arc<Model>>,
    pub shared: SharedChunks,
    /// The chunks of a remote file, and where those are.
    chunks: Vec<Bytes>,
    extents: Vec<Range<u64>>,
    source: Arc<Source>,
}

impl Fetcher {
    pub fn new(
        scheduler: &Scheduler,
        leaves: Arc<[Arc<OpenLeaf>]>,
        rows: Remaining,
        size: BatchSize,
    ) -> Self {
        let is_scan = rows.count() > MAX_LOOKUP_ROWS * rows.range_count() as u64;
        let boundary = is_scan.then(Boundary::default);
        let planner = Planner::new(leaves, rows, size);
        let scheduler = scheduler.sibling();
        Self { scheduler, planner, may_stop: false, prefetch: None, boundary }
    }

    /// The next batch, of which there must be one.
    pub async fn next(&mut self) -> Result<Fetched> {
        let columns = self.planner.missing_references();
        if !columns.is_empty() {
            let references = self.scheduler.file.references(&columns, &self.scheduler.jobs).await?;
            self.planner.add_references(&columns, references);
        }
        loop {
            let rows = self.planner.propose();
            let count = rows.count();
            let span = rows.selection.span();
            let error = match self.fetch(rows).await {
                Ok(fetched) => return Ok(fetched),
                Err(error) => error,
            };
            let lacks_rows = error.kind() == ErrorKind::LimitExceeded && error.rows().is_none();
            let error = if lacks_rows { error.in_rows(span) } else { error };
            // Scattered rows may each have a page and a model of their own.
            self.planner.size.halve_after(error, count)?;
        }
    }

    async fn fetch(&mut self, rows: BatchRows) -> Result<Fetched> {
        self.read_ahead(&rows).await?;
        let Self { scheduler, planner, .. } = &*self;
        let pages = planner.pages(&rows);
        let headers =
            scheduler.load_within(&pages, &self.metadata_limit(pages.len(), &rows)).await?;
        let plan = planner.plan(rows, headers);
        if !planner.size.can_split(plan.rows.count()) {
            let limit = MemoryLimit::new(scheduler.file.options.max_value_bytes);
            limit.check(plan.decoded_size).map_err(|error| plan.locate_in_largest(error))?;
        }

        let source = scheduler.file.source.clone();
        let extents = if source.is_remote() { plan.extents() } else { Vec::new() };
        let wanted = plan.models();
        let limit = self.metadata_limit(wanted.len(), &plan.rows);
        let (models, chunks) =
            futures::try_join!(scheduler.load_within(&wanted, &limit), scheduler.fetch(&extents))?;
        let models = wanted.iter().map(Cached::key).zip(models).collect();

        self.planner.remaining.skip(&plan.rows);
        let shared = self.share_chunks(&plan);
        let memory = plan.decoded_size + limit.used();
        Ok(Fetched { plan, memory, models, shared, chunks, extents, source })
    }

    /// For that many headers or models. It is tight only if fewer rows would need fewer.
    fn metadata_limit(&self, items: usize, rows: &BatchRows) -> MemoryLimit {
        let options = &self.scheduler.file.options;
        let is_tight =
            items > 2 * self.planner.leaves.len() && self.planner.size.can_split(rows.count());
        MemoryLimit::new(if is_tight {
            options.budget.batch_metadata()
        } else {
            options.max_metadata_bytes()
        })
    }

    async fn read_ahead(&mut self, next: &BatchRows) -> Result<()> {
        let Some(tuning) = self.scheduler.file.source.remote_tuning() else { return Ok(()) };
        let is_first = self.prefetch.is_none();
        let mut urgent = next.selection.span();
        let is_scattered = next.count() < length(&urgent) / 2 + 2;
        let all = match &self.planner.remaining {
            // One batch of scattered rows is best fetched as it is, with the headers that are cached.
            Remaining::Ascending { all, .. }
                if is_first && is_scattered && urgent.end == all.span().end =>
            {
                return Ok(());
            }
            Remaining::Ascending { all, .. } => Cow::Borrowed(all),
            // Rows in no order may each need any byte, so what fits is fetched at first and kept.
            Remaining::Listed { all, .. } if is_first && all.len() as u64 > next.count() => {
                urgent = 0..0;
                Cow::Owned(Selection::of_rows(all))
            }
            Remaining::Listed { .. } => return Ok(()),
        };
        let leaves = &self.planner.leaves;
        let budget = self.scheduler.read_ahead_bytes;
        let start = || Prefetch::new(leaves.clone(), &all, tuning, budget, self.may_stop);
        self.prefetch.get_or_insert_with(start).advance(urgent, &all, &mut self.scheduler).await
    }

    fn share_chunks(&mut self, plan: &Plan) -> SharedChunks {
        let file = &self.scheduler.file;
        let Some(boundary) = &mut self.boundary else { return SharedChunks::Cache(file.clone()) };
        boundary.pass(plan, self.planner.remaining.first(), file.options.budget.batch_metadata())
    }
}

impl Fetched {
    pub fn model(&self, leaf: &OpenLeaf, block: Block) -> Option<&Model> {
        self.models.get(&Key::Model(leaf.id, block)).map(Arc::as_ref)
    }

    /// The bytes of some of its chunks, which a local file has yet to read.
    pub fn bytes(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let before = self.extents.partition_point(|extent| extent.start <= range.start);
        let fetched = before.checked_sub(1).and_then(|at| {
            let start = self.extents[at].start;
            self.chunks[at].get((range.start - start) as usize..(range.end - start) as usize)
        });
        fetched.map_or_else(|| self.source.read(range), |bytes| Ok(Cow::Borrowed(bytes)))
    }
}
