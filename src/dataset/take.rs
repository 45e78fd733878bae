//! Rows by number. Each shard gives its own in ascending order, and they are then put as they were listed.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::SchemaRef;

use super::columns::Columns;
use super::plan::Plan;
use super::scan::Scan;
use super::shard::Shard;
use super::shards::Shards;
use crate::column::Interleaver;
use crate::read::Rows;
use crate::{ErrorKind, Query, Result, check_interrupt, memory};

/// Batches of so many rows are worth handing on as they are, if they are in order.
const MIN_KEPT_ROWS: usize = 1024;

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
        rows.retain(|&row| {
            is_wanted(&self.shards.list[starts.partition_point(|&start| start <= row) - 1])
        });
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
        let fitting =
            self.shards.files.options.budget.batch() as usize / (bytes / sorted.len()).max(1);
        self.in_listed_order(&batches, &listed, fitting.clamp(1, most_rows))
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
        mut most_rows: usize,
    ) -> Result<Vec<RecordBatch>> {
        let interleaver = Interleaver::new(&self.schema, batches)?;
        // As in a file, a batch ends where a dictionary changes.
        let mut versions = vec![0; batches.len()];
        for at in 1..batches.len() {
            versions[at] = versions[at - 1] + usize::from(!interleaver.are_alike(at - 1, at));
        }
        let mut ordered = Vec::new();
        while let Some(first) = places.first() {
            check_interrupt()?;
            let alike = places
                .iter()
                .take(most_rows)
                .take_while(|place| versions[place.0] == versions[first.0]);
            let (next, rest) = places.split_at(alike.count());
            match interleaver.rows(next) {
                Err(error) if error.kind() == ErrorKind::LimitExceeded && next.len() > 1 => {
                    most_rows = next.len() / 2
                }
                batch => {
                    ordered.push(batch?);
                    places = rest;
                }
            }
        }
        Ok(ordered)
    }
}

/// Each row once.
fn ascending(rows: &[u64]) -> Vec<u64> {
    let mut sorted = rows.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    sorted
}
