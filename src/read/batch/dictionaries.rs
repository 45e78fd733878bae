//! The callers' dictionaries: which version some rows use, and loading it.

use std::ops::Range;
use std::sync::Arc;

use arrow_data::ArrayData;
use futures::FutureExt;
use futures::future::{BoxFuture, join, join_all, try_join_all};

use crate::column::Dictionary;
use crate::filter::Selection;
use crate::format::Version;
use crate::read::decode::Decoder;
use crate::read::fetch::{Fetcher, MemoryLimit, Scheduler};
use crate::read::open::{Key, OpenColumn, Output, Projection};
use crate::read::plan::{BatchSize, length};
use crate::{Error, Result};

/// The number of the version that `row` uses; zero if there are none.
fn version_at(versions: &[Version], row: u64) -> usize {
    versions.partition_point(|version| version.first_row <= row).saturating_sub(1)
}

/// The rows of its own tree that make up a dictionary at `row`.
fn entries_at(column: &OpenColumn, tree: usize, row: u64) -> Range<u64> {
    let versions = &column.dictionaries[tree - 1];
    versions.get(version_at(versions, row)).map_or(0..0, |version| version.entries.clone())
}

/// The entries of a later version that starts with those at `row`, and is less than twice as long.
/// Decoding that once serves every version up to it, so a growing dictionary takes linear time.
fn grown_entries(column: &OpenColumn, tree: usize, row: u64) -> Range<u64> {
    let versions = &column.dictionaries[tree - 1];
    let entries = entries_at(column, tree, row);
    let max_len = length(&entries).checked_next_power_of_two().unwrap_or(0);
    let later = versions.iter().skip(version_at(versions, row)).map(|version| &version.entries);
    let grown = later.take_while(|later| later.start == entries.start && length(later) <= max_len);
    entries.start..grown.map(|later| later.end).fold(entries.end, u64::max)
}

/// The rows around `row` that have the same dictionaries as it, and so can share a batch.
pub fn rows_alike(projection: &Projection, row: u64) -> Range<u64> {
    let mut rows = 0..u64::MAX;
    for field in &projection.dictionaries {
        let versions = &projection.outputs[field.output].column.dictionaries[field.tree - 1];
        let first_row = |version: usize| versions.get(version).map(|version| version.first_row);
        let version = version_at(versions, row);
        rows.start = rows.start.max(first_row(version).unwrap_or(0));
        rows.end = rows.end.min(first_row(version + 1).unwrap_or(u64::MAX));
    }
    rows
}

/// Some rows, and the dictionaries that they all use.
#[derive(Default)]
pub struct Dictionaries {
    pub rows: Range<u64>,
    pub by_output: Arc<Vec<Vec<Dictionary>>>,
}

impl Dictionaries {
    /// At the start of a remote lookup, a row of each other version that it will need, so that those get
    /// into the cache side by side and not one after another.
    pub fn later_versions(&self, fetcher: &Fetcher, projection: &Projection) -> Vec<u64> {
        const MAX_ROWS: u64 = 1024;
        const MAX_VERSIONS: usize = 32;
        if !self.rows.is_empty() || !fetcher.scheduler.file.source.is_remote() {
            return Vec::new();
        }
        let rows = fetcher.planner.remaining.peek(MAX_ROWS, &(0..u64::MAX), false).selection;
        let starts = rows.ranges().iter().map(|range| rows_alike(projection, range.start).start);
        let mut starts =
            Vec::from_iter(starts.filter(|&start| start != fetcher.planner.bounds.start));
        starts.dedup();
        starts.truncate(MAX_VERSIONS);
        starts
    }

    /// Becomes those of `row`, and returns the bytes of the new ones. Those of `later` rows are cached.
    pub async fn move_to(
        &mut self,
        row: u64,
        later: &[u64],
        projection: &Projection,
        scheduler: &Scheduler,
    ) -> Result<u64> {
        let rows = rows_alike(projection, row);
        // What fails here fails again when its rows are reached, if they are.
        let warming = later.iter().map(|&row| async move {
            _ = Loader::new(scheduler).load_all(projection, row, Vec::new()).await;
        });
        let loader = Loader::new(scheduler);
        let mut kept = Vec::clone(&self.by_output);
        for (output, dictionaries) in projection.outputs.iter().zip(&mut kept) {
            dictionaries.retain(|Dictionary { tree, start, entries }| {
                entries_at(&output.column, *tree, row) == (*start..start + entries.len() as u64)
            });
        }
        for Dictionary { entries, .. } in kept.iter().flatten() {
            // Its buffers may have twice the capacity that it was first counted with.
            let size = entries.get_buffer_memory_size() as u64 / 2;
            loader.limit.reserve(size.min(loader.limit.available()))?;
        }
        let kept_bytes = loader.limit.used();
        let (loaded, _) = join(loader.load_all(projection, row, kept), join_all(warming)).await;
        let in_rows = |error: Error| error.in_rows(rows.start..rows.end.min(scheduler.file.rows()));
        *self = Self { by_output: Arc::new(loaded.map_err(in_rows)?), rows };
        Ok(loader.limit.used() - kept_bytes)
    }
}

/// Loads the dictionaries of one row, within the limits for one row.
struct Loader {
    scheduler: Scheduler,
    limit: Arc<MemoryLimit>,
}

impl Loader {
    fn new(scheduler: &Scheduler) -> Self {
        let options = &scheduler.file.options;
        let common_limit = Some(Arc::new(MemoryLimit::new(options.max_metadata_bytes())));
        let limit = Arc::new(MemoryLimit::new(options.max_value_bytes));
        Self { scheduler: Scheduler { common_limit, ..scheduler.sibling() }, limit }
    }

    /// Adds those that it lacks to `by_output`.
    async fn load_all(
        &self,
        projection: &Projection,
        row: u64,
        mut by_output: Vec<Vec<Dictionary>>,
    ) -> Result<Vec<Vec<Dictionary>>> {
        by_output.resize(projection.outputs.len(), Vec::new());
        let mut missing = projection.dictionaries.clone();
        missing
            .retain(|field| by_output[field.output].iter().all(|known| known.tree != field.tree));
        let loads = missing
            .iter()
            .map(|field| self.load(&projection.outputs[field.output].column, field.tree, row));
        for (dictionary, field) in try_join_all(loads).await?.into_iter().zip(&missing) {
            by_output[field.output].push(dictionary);
        }
        Ok(by_output)
    }

    // Boxed, as a dictionary's entries may have dictionaries of their own.
    fn load<'a>(
        &'a self,
        column: &'a Arc<OpenColumn>,
        tree: usize,
        row: u64,
    ) -> BoxFuture<'a, Result<Dictionary>> {
        async move {
            let rows = entries_at(column, tree, row);
            let dictionary = |entries| Dictionary { tree, start: rows.start, entries };
            if rows.is_empty() {
                let data_type = column.shape.trees[tree].field.data_type();
                return Ok(dictionary(ArrayData::new_empty(data_type)));
            }
            let grown = grown_entries(column, tree, row);
            // Whatever is wrong with the later entries is no concern of these rows.
            if grown != rows
                && let Ok(all) = self.for_small_dictionary().entries(column, tree, grown).await
                && self.limit.reserve(all.get_buffer_memory_size() as u64 / 2).is_ok()
            {
                return Ok(dictionary(all.slice(0, length(&rows) as usize)));
            }
            self.entries(column, tree, rows.clone()).await.map(dictionary)
        }
        .boxed()
    }

    /// One that loads only what the cache will keep.
    fn for_small_dictionary(&self) -> Self {
        let cacheable = self.scheduler.file.options.budget.cache() / 4;
        let limit = Arc::new(MemoryLimit::new(cacheable.min(self.limit.available())));
        Self { scheduler: self.scheduler.sibling(), limit }
    }

    /// Some rows of a dictionary's tree, from the cache if they are there.
    async fn entries(
        &self,
        column: &Arc<OpenColumn>,
        tree: usize,
        rows: Range<u64>,
    ) -> Result<ArrayData> {
        let cache = &self.scheduler.file.caches.metadata;
        let id = (column.position as u64) << 32 | tree as u64;
        let key = Key::Dictionary(id, [rows.start, rows.end]);
        if let [Some(cached)] = cache.get::<ArrayData>([key].into_iter()).as_slice() {
            return Ok(ArrayData::clone(cached));
        }
        let output = Output { column: column.clone(), node: column.shape.trees[tree].clone() };
        let projection = Projection::new(vec![output], tree, Default::default())?;
        let entries = self.read_whole(Arc::new(projection), rows).await?;
        cache.insert(key, Arc::new(entries.clone()), entries.get_array_memory_size());
        Ok(entries)
    }

    async fn read_whole(&self, projection: Arc<Projection>, rows: Range<u64>) -> Result<ArrayData> {
        let inner = self.load_all(&projection, rows.start, Vec::new());
        let rows = Selection::from(rows).into();
        let mut fetcher =
            Fetcher::new(&self.scheduler, projection.leaves.clone(), rows, BatchSize::WHOLE);
        let (fetched, inner) = futures::try_join!(fetcher.next(), inner)?;
        let decoder = Decoder { projection, fetched, dictionaries: Arc::new(inner) };
        let limit = self.limit.clone();
        let decoding = async move { decoder.arrays(0..1, &decoder.fetched.plan.rows, &limit) };
        let array = self.scheduler.jobs.spawn(decoding).await?.pop();
        array.ok_or_else(|| Error::corrupt("a dictionary without entries"))
    }
}
