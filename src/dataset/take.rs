//! Rows by number. Each shard gives its own in ascending order, and they are then put as they were listed.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::SchemaRef;

use super::columns::Columns;
use super::plan::{Plan, place_of};
use super::scan::Scan;
use super::shard::Shard;
use super::shards::Shards;
use crate::column::Interleaver;
use crate::pool::{Caller, JobQueue};
use crate::read::Rows;
use crate::{ErrorKind, Query, Result, check_interrupt, memory};

/// Batches of so many rows are worth handing on as they are, if they are in order.
const MIN_KEPT_ROWS: usize = 1024;

/// Copying this much is worth waking a thread for.
const MIN_SHARE_BYTES: usize = 512 << 10;

pub struct Take<'a> {
    pub shards: &'a Arc<Shards>,
    pub columns: Arc<Columns>,
    /// That of the result.
    pub schema: SchemaRef,
}

impl Take<'_> {
    /// `query` has all but the rows.
    pub fn run(
        &self,
        mut query: Query,
        mut rows: Vec<u64>,
        is_wanted: &dyn Fn(&Shard) -> bool,
    ) -> Result<Vec<RecordBatch>> {
        memory::ensure_available(2 * size_of_val(rows.as_slice()), 3)?;
        let starts = self.shards.starts()?;
        rows.retain(|&row| is_wanted(&self.shards.list[place_of(starts, row)]));
        if let Some(filter) = query.filter.take() {
            let numbers = Query::new().columns([0usize; 0]).filter(filter).row_numbers(true);
            let batches = self.read(self.columns.project(&numbers)?, numbers, ascending(&rows))?;
            let matches = batches
                .iter()
                .flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
            let matches = Vec::from_iter(matches.map(|&row| row as u64));
            rows.retain(|row| matches.binary_search(row).is_ok());
        }
        rows.truncate(
            query.limit.take().and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX),
        );
        let most_rows = query.batch_size.unwrap_or(usize::MAX);
        let sorted = ascending(&rows);
        let batches = self.read(self.schema.clone(), query, sorted.clone())?;
        if sorted == rows && (batches.len() <= 1 || rows.len() >= MIN_KEPT_ROWS * batches.len()) {
            return Ok(batches);
        }
        let places = batches
            .iter()
            .enumerate()
            .flat_map(|(at, batch)| (0..batch.num_rows()).map(move |row| (at, row)));
        let places = Vec::from_iter(places);
        let listed = Vec::from_iter(
            rows.iter().map(|row| places[sorted.partition_point(|other| other < row)]),
        );
        let bytes: usize = batches.iter().map(RecordBatch::get_array_memory_size).sum();
        let jobs = JobQueue::new(self.shards.threads, Caller::Blocking);
        let fitting =
            self.shards.files.options.budget.batch() as usize / (bytes / sorted.len()).max(1);
        let shares = if most_rows < usize::MAX {
            1
        } else {
            (bytes / MIN_SHARE_BYTES).clamp(1, jobs.threads)
        };
        self.in_listed_order(
            &batches,
            &listed,
            fitting.min(rows.len().div_ceil(shares)).clamp(1, most_rows),
            &jobs,
        )
    }

    fn read(&self, schema: SchemaRef, query: Query, rows: Vec<u64>) -> Result<Vec<RecordBatch>> {
        let query = Query { rows: Some(Rows::List(rows)), ..query };
        Scan::new(
            Plan::new(self.shards.clone(), self.columns.clone(), schema, query, &|_| true)?,
            None,
        )
        .collect()
    }

    fn in_listed_order(
        &self,
        batches: &[RecordBatch],
        mut places: &[(usize, usize)],
        most_rows: usize,
        jobs: &JobQueue,
    ) -> Result<Vec<RecordBatch>> {
        let interleaver = Interleaver::new(&self.schema, batches)?;
        // As in a file, a batch ends where a dictionary changes.
        let mut versions = vec![0; batches.len()];
        for at in 1..batches.len() {
            versions[at] = versions[at - 1] + usize::from(!interleaver.are_alike(at - 1, at));
        }
        let mut parts = Vec::new();
        while let Some(first) = places.first() {
            let alike = places
                .iter()
                .take(most_rows)
                .take_while(|place| versions[place.0] == versions[first.0]);
            let next;
            (next, places) = places.split_at(alike.count());
            parts.push(next);
        }
        let ordered = jobs.map(parts.into_iter(), 1, |places| interleaved(&interleaver, places));
        Ok(ordered.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }
}

/// One batch, unless the rows are too large for that.
fn interleaved(interleaver: &Interleaver, places: &[(usize, usize)]) -> Result<Vec<RecordBatch>> {
    check_interrupt()?;
    match interleaver.rows(places) {
        Err(error) if error.kind() == ErrorKind::LimitExceeded && places.len() > 1 => {
            let (first, second) = places.split_at(places.len() / 2);
            Ok([interleaved(interleaver, first)?, interleaved(interleaver, second)?].concat())
        }
        batch => Ok(vec![batch?]),
    }
}

/// Each row once.
fn ascending(rows: &[u64]) -> Vec<u64> {
    let mut sorted = rows.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    sorted
}
