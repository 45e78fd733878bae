//! Decodes what was fetched into a batch, or into several if its rows prove too large for one.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, RecordBatchOptions, make_array};
use arrow_data::ArrayData;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};

use crate::read::decode::Decoder;
use crate::read::fetch::{MemoryLimit, Scheduler};
use crate::read::plan::{BatchRows, BatchSize, Remaining};
use crate::{Error, Result};

/// Few large batches fit in the budget at once, so threads share one, by columns of about this size.
const TASK_BYTES: u64 = 4 << 20;

pub enum Decoded {
    Batch(RecordBatch),
    /// Fewer rows at a time may do.
    Failed(Arc<Decoder>, Error),
}

/// Starts the tasks of a batch.
pub fn start(decoder: Decoder, scheduler: &Scheduler) -> BoxFuture<'static, Result<Decoded>> {
    let decoder = Arc::new(decoder);
    let plan = &decoder.fetched.plan;
    let limit =
        BatchSize::decode_limit(&scheduler.file.options, plan.rows.count(), plan.decoded_size);
    let limit = Arc::new(MemoryLimit::new(limit));
    let columns = decoder.projection.outputs.len();
    if scheduler.decodes_in_place {
        let decoded = match decoder.arrays(0..columns, &plan.rows, &limit) {
            Ok(arrays) => batch_of(&decoder, arrays, &plan.rows).map(Decoded::Batch),
            Err(error) => Ok(Decoded::Failed(decoder, error)),
        };
        return std::future::ready(decoded).boxed();
    }
    // Tasks that race may pass their limit a little, and the limit of a single row is exact.
    let task_count =
        if plan.rows.count() == 1 { 1 } else { (plan.decoded_size / TASK_BYTES).max(1) };
    let step = (columns as u64).div_ceil(task_count).max(1) as usize;
    let spawn = |first: usize| {
        let decoder = decoder.clone();
        let limit = limit.clone();
        let outputs = first..columns.min(first + step);
        scheduler
            .jobs
            .spawn(async move { decoder.arrays(outputs, &decoder.fetched.plan.rows, &limit) })
    };
    let tasks: Vec<_> = (0..columns).step_by(step).map(spawn).collect();
    async move {
        let mut arrays = Vec::with_capacity(columns);
        for task in tasks {
            match task.await {
                Ok(more) => arrays.extend(more),
                Err(error) => return Ok(Decoded::Failed(decoder, error)),
            }
        }
        batch_of(&decoder, arrays, &decoder.fetched.plan.rows).map(Decoded::Batch)
    }
    .boxed()
}

/// Decodes the rows a part at a time, each only when it is asked for, if `error` lets that help.
pub fn retry_in_parts(
    decoder: Arc<Decoder>,
    error: Error,
    scheduler: Scheduler,
) -> BoxStream<'static, Result<RecordBatch>> {
    let rows = decoder.fetched.plan.rows.clone();
    let mut size = BatchSize::STREAMED;
    if let Err(error) = size.halve_after(error, rows.count()) {
        return stream::iter([Err(error)]).boxed();
    }
    let parts = Parts { decoder, scheduler, remaining: rows.into(), size };
    stream::try_unfold(parts, |mut parts| async {
        Ok(parts.next().await?.map(|batch| (batch, parts)))
    })
    .boxed()
}

struct Parts {
    decoder: Arc<Decoder>,
    scheduler: Scheduler,
    remaining: Remaining,
    size: BatchSize,
}

impl Parts {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.remaining.first().is_some() {
            let rows = self.remaining.peek(self.size.rows, &(0..u64::MAX), false);
            let limit = BatchSize::decode_limit(&self.scheduler.file.options, rows.count(), 0);
            let decoder = self.decoder.clone();
            let part = rows.clone();
            let task = self.scheduler.jobs.spawn(async move {
                let all = 0..decoder.projection.outputs.len();
                batch_of(&decoder, decoder.arrays(all, &part, &MemoryLimit::new(limit))?, &part)
            });
            match task.await {
                Ok(batch) => {
                    self.remaining.skip(&rows);
                    self.size.double();
                    return Ok(Some(batch));
                }
                Err(error) => self.size.halve_after(error, rows.count())?,
            }
        }
        Ok(None)
    }
}

fn batch_of(decoder: &Decoder, arrays: Vec<ArrayData>, rows: &BatchRows) -> Result<RecordBatch> {
    // The types are the schema's own, so comparing their names would only cost time.
    let options = RecordBatchOptions::new()
        .with_row_count(Some(rows.count() as usize))
        .with_match_field_names(false);
    let mut arrays = Vec::from_iter(arrays.into_iter().map(make_array));
    if decoder.projection.has_row_numbers {
        let selected = || rows.selection.ranges().iter().cloned().flatten().collect();
        let numbers = rows.listed.clone().unwrap_or_else(selected);
        arrays.push(Arc::new(Int64Array::from_iter_values(
            numbers.into_iter().map(u64::cast_signed),
        )));
    }
    RecordBatch::try_new_with_options(decoder.projection.schema.clone(), arrays, &options)
        .map_err(|error| Error::corrupt(error).in_rows(rows.selection.span()))
}
