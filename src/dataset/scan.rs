//! Runs the steps of a plan, and yields their batches in order.
//!
//! A large shard keeps every thread busy by itself. Small ones can't, so many are read at once.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use futures::{StreamExt, TryStreamExt};

use super::conform::Conforming;
use super::layers::Stream;
use super::open_files::SHARDS_AT_ONCE;
use super::plan::{Plan, Step};
use super::shard::Shard;
use crate::Result;
use crate::pool::{Caller, JobQueue, OwnedQueue, Task};
use crate::read::Rows;

/// The result of a query on a [`Dataset`](crate::Dataset), in order. It ends after an error, and dropping it
/// cancels its work.
pub struct DatasetBatches {
    schema: SchemaRef,
    batches: Option<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>>,
}

impl DatasetBatches {
    pub(super) fn new(
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { schema, batches: Some(Box::new(batches)) }
    }

    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The same batches, for code that takes Arrow's own reader.
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let schema = self.schema();
        RecordBatchIterator::new(self.map(|batch| batch.map_err(Into::into)), schema)
    }
}

impl Iterator for DatasetBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.batches.as_mut()?.next();
        if !matches!(next, Some(Ok(_))) {
            self.batches = None;
        }
        next
    }
}

impl fmt::Debug for DatasetBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DatasetBatches").field("schema", &self.schema).finish_non_exhaustive()
    }
}

pub struct Scan {
    plan: Plan,
    /// How many rows are still wanted, if there is a limit.
    wanted: Option<u64>,
    started: VecDeque<Task<Reading>>,
    current: Option<Reading>,
    /// Last, so that it cancels what dropping the others leaves.
    jobs: OwnedQueue,
}

/// A shard whose query has started.
struct Reading {
    shard: Shard,
    conforming: Conforming,
    /// Rows that are yet to be conformed: the rest of a batch, those that were read ahead, and the others.
    rest: Option<RecordBatch>,
    ready: VecDeque<RecordBatch>,
    stream: Option<Stream>,
}

impl Scan {
    pub fn new(plan: Plan, limit: Option<u64>) -> Self {
        let jobs = OwnedQueue(Arc::new(JobQueue::new(plan.shards.threads, Caller::Blocking)));
        Self { plan, wanted: limit, started: VecDeque::new(), current: None, jobs }
    }

    fn start(&self, Step { shard, mut query, layers, conforming }: Step) -> Task<Reading> {
        let files = self.plan.shards.files.clone();
        let jobs = self.jobs.0.clone();
        let small_bytes = files.options.budget.shards_ahead() / SHARDS_AT_ONCE as u64;
        query.limit = self.wanted;
        let listed = query.rows.as_ref().and_then(Rows::listed);
        let is_list = listed.is_some();
        // Where a shard has little of a thread's share, the shards alone keep the threads busy.
        let in_place = listed.is_some_and(|rows| 4 * jobs.threads * rows <= self.plan.listed_rows);
        self.jobs.0.spawn(async move {
            let in_shard = |error: crate::Error| error.in_shard(shard.id());
            // Looking for the file would be a good part of a lookup's time.
            let is_lookup = is_list || query.filter.is_some();
            let mut readers = Vec::new();
            for layer in shard.layers() {
                let reader = match is_lookup {
                    true => files.open(layer, &jobs).await,
                    false => files.open_if_there(layer, &jobs).await,
                };
                readers.push(reader.map_err(in_shard)?);
            }
            let (stream, mean_row_size) = match layers {
                // Boxed, so that a plain lookup doesn't move all that this needs.
                Some(layers) => {
                    let stream = Box::pin(layers.scan(&readers, &jobs, query)).await;
                    (stream.map_err(in_shard)?, u64::MAX)
                }
                None => {
                    let stream =
                        readers[0].scan_on(jobs, query, in_place).await.map_err(in_shard)?;
                    let mean_row_size = stream.mean_row_size;
                    (stream.boxed(), mean_row_size)
                }
            };
            // The stored size stands in for that of dictionaries, which no row's size includes.
            let size = mean_row_size.saturating_mul(shard.num_rows()).max(readers[0].size());
            let (ready, stream) = match is_list || size <= small_bytes {
                true => (stream.try_collect().await.map_err(in_shard)?, None),
                false => (VecDeque::new(), Some(stream)),
            };
            Ok(Reading { shard, conforming, rest: None, ready, stream })
        })
    }

    fn next_shard(&mut self) -> Result<Option<Reading>> {
        // A limit is likely to be reached before the next shard.
        let most = if self.wanted.is_some() { 1 } else { SHARDS_AT_ONCE };
        while self.started.len() < most
            && let Some(step) = self.plan.next()
        {
            self.started.push_back(self.start(step?));
        }
        self.started.pop_front().map(|task| self.jobs.0.block_on(task)).transpose()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.wanted != Some(0) {
            if let Some(reading) = &mut self.current
                && let Some(batch) = reading
                    .next_batch(&self.jobs.0)
                    .map_err(|it| it.in_shard(reading.shard.id()))?
            {
                self.wanted =
                    self.wanted.map(|wanted| wanted.saturating_sub(batch.num_rows() as u64));
                return Ok(Some(batch));
            }
            self.current = None;
            let Some(next) = self.next_shard()? else { break };
            self.current = Some(next);
        }
        Ok(None)
    }
}

impl Reading {
    fn next_batch(&mut self, jobs: &JobQueue) -> Result<Option<RecordBatch>> {
        if self.rest.is_none() {
            self.rest = match &mut self.stream {
                Some(stream) => jobs.block_on(stream.try_next())?,
                None => self.ready.pop_front(),
            };
        }
        self.conforming
            .next_rows(&mut self.rest)
            .map_err(|error| error.within(self.shard.location()))
    }
}

impl Iterator for Scan {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
