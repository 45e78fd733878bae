//! The last step of a scan or a lookup: Arrow batches of the wanted rows, in order.

mod dictionaries;
mod tasks;

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use self::dictionaries::Dictionaries;
use self::tasks::Decoded;
use super::decode::{Decoder, Ordered, Started};
use super::fetch::{Fetcher, Scheduler};
use super::open::Projection;
use super::plan::{BatchSize, Remaining};
use crate::Result;

pub type Stream = BoxStream<'static, Result<RecordBatch>>;

/// The batches of `rows`. `asked_rows` is the caller's batch size.
pub fn batches(
    scheduler: &Scheduler,
    projection: Arc<Projection>,
    rows: Remaining,
    asked_rows: Option<usize>,
) -> Stream {
    let asked_rows = asked_rows.or(BatchSize::rows_without_leaves(&projection));
    let size = BatchSize::for_scan(&scheduler.workload(&projection.leaves, &rows), asked_rows);
    let fetcher = Fetcher::new(scheduler, projection.leaves.clone(), rows, size);
    let starter = Box::new(Starter { fetcher, projection, dictionaries: Dictionaries::default() });
    let jobs = stream::try_unfold(starter, |mut starter| async {
        Ok(starter.next().await?.map(|job| (job, starter)))
    });
    let decoded = Ordered::new(jobs.boxed(), scheduler, false);
    let scheduler = scheduler.sibling();
    let batches = decoded.map_ok(move |decoded| match decoded {
        Decoded::Batch(batch) => stream::iter([Ok(batch)]).left_stream(),
        Decoded::Failed(decoder, error) => {
            tasks::retry_in_parts(decoder, error, scheduler.sibling()).right_stream()
        }
    });
    batches.try_flatten().boxed()
}

/// Starts the decode tasks of one batch after another.
struct Starter {
    fetcher: Fetcher,
    projection: Arc<Projection>,
    dictionaries: Dictionaries,
}

impl Starter {
    async fn next(&mut self) -> Result<Option<Started<Decoded>>> {
        let Self { fetcher, projection, dictionaries } = self;
        let Some(row) = fetcher.planner.remaining.first() else { return Ok(None) };
        let mut new_bytes = 0;
        let fetched = if projection.dictionaries.is_empty() || dictionaries.rows.contains(&row) {
            fetcher.next().await?
        } else {
            fetcher.planner.bounds = dictionaries::rows_alike(projection, row);
            let scheduler = fetcher.scheduler.sibling();
            let later = dictionaries.later_versions(fetcher, projection);
            let loading = dictionaries.move_to(row, &later, projection, &scheduler);
            let (fetched, bytes) = futures::try_join!(fetcher.next(), loading)?;
            new_bytes = bytes;
            fetched
        };
        let memory = fetched.memory + new_bytes;
        let dictionaries = dictionaries.by_output.clone();
        let decoder = Decoder { projection: projection.clone(), fetched, dictionaries };
        Ok(Some(Started { result: tasks::start(decoder, &fetcher.scheduler), memory }))
    }
}
