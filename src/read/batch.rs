//! Turns a plan into a batch, or into several if its rows prove too heavy for one.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, make_array};
use arrow_data::ArrayData;
use arrow_schema::SchemaRef;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};

use super::decode::Decoder;
use super::options::ReaderOptions;
use super::room::Room;
use super::rows::BatchRows;
use super::scheduler::Scheduler;
use crate::{Error, ErrorKind, Result};

/// Few large batches fit in the budget at once, so threads share one, by columns of about this weight.
const TASK_BYTES: u64 = 4 << 20;

pub enum Decoded<T = RecordBatch> {
    Whole(T),
    /// The rows are far heavier than their plan said, or more than their type can hold.
    TooLarge(Arc<Decoder>),
}

/// Starts the tasks of a batch.
pub fn start(decoder: Decoder, scheduler: &Scheduler) -> BoxFuture<'static, Result<Decoded>> {
    let (decoder, options) = (Arc::new(decoder), &scheduler.file.options);
    let (plan, schema) = (&decoder.plan, decoder.projection.schema.clone());
    let (count, span) = (plan.rows.count(), plan.rows.selection.span());
    let room = Arc::new(room_for_batch(options, plan.weight));
    // Tasks that race may pass their room a little, and the limit of a single row is exact.
    let shares = if count == 1 { 1 } else { (plan.weight / TASK_BYTES).max(1) };
    let columns = schema.fields().len();
    let step = (columns as u64).div_ceil(shares).max(1) as usize;
    let spawn = |first: usize| {
        let (decoder, room) = (decoder.clone(), room.clone());
        let outputs = first..columns.min(first + step);
        scheduler.crew.spawn(move || match decoder.arrays(outputs, &decoder.plan.rows, &room) {
            Err(error) if error.kind() == ErrorKind::LimitExceeded => {
                Ok(Decoded::TooLarge(decoder))
            }
            arrays => arrays.map(Decoded::Whole),
        })
    };
    let tasks: Vec<_> = (0..columns).step_by(step).map(spawn).collect();
    async move {
        let mut arrays = Vec::with_capacity(columns);
        for task in tasks {
            match task.await? {
                Decoded::Whole(some) => arrays.extend(some),
                Decoded::TooLarge(decoder) => return Ok(Decoded::TooLarge(decoder)),
            }
        }
        batch_of(schema, arrays, count, span).map(Decoded::Whole)
    }
    .boxed()
}

/// Halves the rows until they fit, and decodes each part only when it is asked for.
pub fn in_parts(
    decoder: Arc<Decoder>,
    scheduler: Scheduler,
) -> BoxStream<'static, Result<RecordBatch>> {
    let split = |rows: BatchRows| match rows.count() {
        1 => vec![rows],
        _ => rows.halves().into_iter().rev().collect(),
    };
    let start = (split(decoder.plan.rows.clone()), decoder, scheduler);
    let next = move |(mut pending, decoder, scheduler): (
        Vec<BatchRows>,
        Arc<Decoder>,
        Scheduler,
    )| async move {
        while let Some(rows) = pending.pop() {
            let weight = if rows.count() == 1 { u64::MAX } else { 0 };
            let (room, own) = (room_for_batch(&scheduler.file.options, weight), decoder.clone());
            let all = 0..own.projection.outputs.len();
            match scheduler.crew.spawn(move || Ok((own.arrays(all, &rows, &room), rows))).await? {
                (Err(error), rows)
                    if error.kind() == ErrorKind::LimitExceeded && rows.count() > 1 =>
                {
                    pending.extend(split(rows));
                }
                (arrays, rows) => {
                    let schema = decoder.projection.schema.clone();
                    let batch = batch_of(schema, arrays?, rows.count(), rows.selection.span())?;
                    return Ok(Some((batch, (pending, decoder, scheduler))));
                }
            }
        }
        Ok(None)
    };
    stream::try_unfold(start, next).boxed()
}

fn room_for_batch(options: &ReaderOptions, weight: u64) -> Room {
    let usual = 4 * options.batch_bytes().max(1 << 20);
    Room::new(usual.max(weight.saturating_mul(2)).min(options.max_value_bytes))
}

/// Of `count` rows that lie within `span`.
fn batch_of(
    schema: SchemaRef,
    arrays: Vec<ArrayData>,
    count: u64,
    span: Range<u64>,
) -> Result<RecordBatch> {
    // The types are the schema's own, so comparing their names would only cost time.
    let options = RecordBatchOptions::new()
        .with_row_count(Some(count as usize))
        .with_match_field_names(false);
    let arrays = arrays.into_iter().map(make_array).collect();
    RecordBatch::try_new_with_options(schema, arrays, &options)
        .map_err(|error| Error::corrupt(error).in_rows(span))
}
