//! Which rows an edit is for, and where they are in their files.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::ArrowError;
use bifolio::{Filter, Query, Shard};
use roaring::RoaringTreemap;

use crate::data_file::DataFile;
use crate::deletions::runs;

use crate::read::{Part, Snapshot};
use crate::{Error, Result};

type Test<'a> = dyn Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Send + Sync + 'a;

/// The rows to [delete](crate::Store::delete) or to [update](crate::Store::update). A [`Filter`] converts to it.
#[derive(Clone)]
#[must_use]
pub struct RowChoice<'a> {
    pub(super) filter: Filter,
    columns: Vec<String>,
    test: Option<Arc<Test<'a>>>,
}

impl From<Filter> for RowChoice<'_> {
    fn from(filter: Filter) -> Self {
        Self { filter, columns: Vec::new(), test: None }
    }
}

impl fmt::Debug for RowChoice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowChoice").field("filter", &self.filter).finish_non_exhaustive()
    }
}

impl<'a> RowChoice<'a> {
    /// The rows that pass `filter`, and of which `test` is also true, for a condition that no filter can express.
    /// It gets batches with `columns`, and may get the same rows more than once.
    pub fn tested(
        filter: Filter,
        columns: impl IntoIterator<Item = impl Into<String>>,
        test: impl Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Send + Sync + 'a,
    ) -> Self {
        let columns = columns.into_iter().map(Into::into).collect();
        Self { filter, columns, test: Some(Arc::new(test)) }
    }

    pub(super) fn find<'s>(&self, snapshot: &'s Snapshot) -> Result<Matches<'s>> {
        let dataset = snapshot.dataset()?;
        let shards = dataset.shards();
        let numbers =
            Query::new().columns([0usize; 0]).filter(self.filter.clone()).row_numbers(true);
        let mut rows = vec![RoaringTreemap::new(); shards.len()];
        let counts = Vec::from_iter(shards.iter().map(Shard::num_rows));
        let mut place = 0;
        let mut first_row = 0;
        for batch in dataset.scan(numbers).map_err(|it| snapshot.explain(it))? {
            let batch = batch.map_err(|it| snapshot.explain(it))?;
            for row in
                batch.column(0).as_primitive::<Int64Type>().values().iter().map(|&it| it as u64)
            {
                while row - first_row >= counts[place] {
                    first_row += counts[place];
                    place += 1;
                }
                rows[place].insert(shards[place].file_row(row - first_row));
            }
        }
        let matches = Matches { snapshot, rows };
        match &self.test {
            Some(test) => matches.that_pass(&self.columns, &**test),
            None => Ok(matches),
        }
    }
}

/// For each file of a snapshot, the rows that were chosen.
pub struct Matches<'a> {
    snapshot: &'a Snapshot,
    rows: Vec<RoaringTreemap>,
}

impl Matches<'_> {
    pub fn count(&self) -> u64 {
        self.rows.iter().map(RoaringTreemap::len).sum()
    }

    fn that_pass(self, columns: &[String], test: &Test) -> Result<Self> {
        let Self { snapshot, rows } = &self;
        let files = rows.iter().enumerate();
        let mut candidates =
            files.flat_map(|(place, rows)| rows.iter().map(move |row| (place, row)));
        let mut passed = vec![RoaringTreemap::new(); rows.len()];
        for batch in snapshot.reread(snapshot.schema_of(columns)?, self.shards()?)? {
            let batch = batch?;
            let verdicts = test(&batch)?;
            if verdicts.len() != batch.num_rows() {
                let problem =
                    format!("a test of {} rows gave {}", batch.num_rows(), verdicts.len());
                return Err(Error::invalid(problem));
            }
            for (verdict, (place, row)) in verdicts.iter().zip(&mut candidates) {
                if verdict == Some(true) {
                    passed[place].insert(row);
                }
            }
        }
        Ok(Self { snapshot, rows: passed })
    }

    /// Shards that have these rows and no others.
    pub fn shards(&self) -> Result<Vec<Shard>> {
        let only = |(shard, rows): (&Shard, &RoaringTreemap)| {
            let starts = [0].into_iter().chain(runs(rows).map(|run| run.end));
            let ends = runs(rows).map(|run| run.start).chain([u64::MAX]);
            shard.clone().without_rows(starts.zip(ends).map(|(start, end)| start..end))
        };
        let shards = self.snapshot.dataset()?.shards().iter().zip(&self.rows);
        Ok(shards.filter(|(_, rows)| !rows.is_empty()).map(only).collect())
    }

    /// The files that have any, as they are once those are deleted.
    pub fn deleted(&self) -> Result<Vec<DataFile>> {
        let Snapshot { catalog, version, parts, .. } = self.snapshot;
        let files = parts.iter().filter_map(Part::file).zip(&self.rows);
        let mut changed = Vec::new();
        for (file, rows) in files.filter(|(_, rows)| !rows.is_empty()) {
            let all = catalog.deleted_rows(*version, &[file])?.swap_remove(0) | rows;
            let mut file = file.clone();
            file.entry.deletions = Some(catalog.stage_deletions(*version, all)?);
            changed.push(file);
        }
        Ok(changed)
    }
}
