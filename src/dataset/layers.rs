//! A shard whose columns have other names than in its file, or lie in several files with the same rows.
//!
//! Each of those files is a *layer*. A query that needs only one of them goes to that file as it is. Any other
//! first finds its rows, and then reads those from each layer, side by side.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::{FieldRef, Schema, SchemaRef};
use foldhash::HashMap;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::shard::Shard;
use crate::filter::Selection;
use crate::in_memory::file_of;
use crate::pool::JobQueue;
use crate::read::Rows;
use crate::schema::NewNames;
use crate::{BatchStream, ColumnPath, Error, FileReader, Filter, PathStep, Query, Result};

pub type Stream = BoxStream<'static, Result<RecordBatch>>;

/// What some shards that are alike have in their layers.
pub struct Layers {
    /// The columns of them all, by the names that the dataset knows.
    pub schema: SchemaRef,
    homes: HashMap<String, Home>,
    new_names: Vec<Option<Arc<NewNames>>>,
}

#[derive(Clone, Copy)]
struct Home {
    layer: usize,
    position: usize,
}

impl Layers {
    pub fn of(shard: &Shard) -> Result<Self> {
        let new_names = Vec::from_iter(shard.layers().map(|layer| layer.new_names.clone()));
        let mut fields = Vec::new();
        let mut homes = HashMap::default();
        for (layer, file) in shard.layers().enumerate() {
            for (position, field) in file.known_summary()?.schema.fields().iter().enumerate() {
                let Some(field) = renamed(field, &new_names[layer]) else { continue };
                if homes.insert(field.name().clone(), Home { layer, position }).is_some() {
                    let name = field.name();
                    return Err(Error::invalid(format!("there is more than one column {name:?}")));
                }
                fields.push(field);
            }
        }
        Ok(Self { schema: Arc::new(Schema::new(fields)), homes, new_names })
    }

    /// The layer that a path leads to, and the path within that layer's file.
    fn locate(&self, path: &ColumnPath) -> Option<(usize, ColumnPath)> {
        let resolved = path.resolve_in(&self.schema).ok()?;
        let home = self.homes[self.schema.field(resolved.position).name()];
        let steps = [PathStep::Position(home.position)].into_iter().chain(resolved.steps);
        Some((home.layer, ColumnPath::new(steps)))
    }

    fn path_in(&self, layer: usize, path: &ColumnPath) -> Option<ColumnPath> {
        self.locate(path).filter(|found| found.0 == layer).map(|found| found.1)
    }

    /// What a filter asks of one layer. It passes every row that the whole filter does.
    pub fn filter_in(&self, layer: usize, filter: &Filter) -> Filter {
        filter.relaxed(|path| self.path_in(layer, path))
    }

    fn layers_of(&self, paths: &[ColumnPath]) -> BTreeSet<usize> {
        paths.iter().filter_map(|path| Some(self.locate(path)?.0)).collect()
    }

    /// The first layer that a filter tests.
    pub fn first_tested(&self, filter: &Filter) -> usize {
        self.layers_of(&tested_paths(Some(filter))).pop_first().unwrap_or(0)
    }

    /// Starts a query that names its rows, and its columns as `schema` does. `files` has one for each layer.
    pub async fn scan(
        &self,
        files: &[Arc<FileReader>],
        jobs: &Arc<JobQueue>,
        mut query: Query,
    ) -> Result<Stream> {
        let all = || (0..self.schema.fields().len()).map(ColumnPath::from).collect();
        let wanted = query.columns.take().unwrap_or_else(all);
        let mut layers = self.layers_of(&wanted);
        let tested = self.layers_of(&tested_paths(query.filter.as_ref()));
        if layers.union(&tested).count() <= 1 {
            layers.extend(tested);
        } else if let Some(filter) = query.filter.take() {
            query.rows = Some(Rows::Runs(self.matches(files, jobs, &filter, query.rows).await?));
        }
        if layers.is_empty() {
            layers.insert(0);
        }
        self.read(files, jobs, &layers, &wanted, query).await
    }

    async fn read(
        &self,
        files: &[Arc<FileReader>],
        jobs: &Arc<JobQueue>,
        layers: &BTreeSet<usize>,
        wanted: &[ColumnPath],
        query: Query,
    ) -> Result<Stream> {
        let mut streams = Vec::new();
        for &layer in layers {
            let own = Query {
                columns: Some(wanted.iter().filter_map(|it| self.path_in(layer, it)).collect()),
                filter: query.filter.as_ref().map(|filter| self.filter_in(layer, filter)),
                row_numbers: query.row_numbers && layers.last() == Some(&layer),
                ..query.clone()
            };
            let row_numbers = own.row_numbers;
            let batches = files[layer].scan_on(jobs.clone(), own, false).await?;
            streams.push(with_new_names(batches, &self.new_names[layer], row_numbers));
        }
        Ok(streams.into_iter().reduce(side_by_side).unwrap_or_else(|| stream::empty().boxed()))
    }

    /// Each layer rules out what it can by itself, with its statistics and its indexes. If there are several,
    /// the rows that are left are then tested in memory.
    async fn matches(
        &self,
        files: &[Arc<FileReader>],
        jobs: &Arc<JobQueue>,
        filter: &Filter,
        mut rows: Option<Rows>,
    ) -> Result<Selection> {
        let paths = tested_paths(Some(filter));
        let layers = self.layers_of(&paths);
        let mut candidates = Selection::default();
        for layer in layers.iter().copied().chain(layers.is_empty().then_some(0)) {
            let query = Query { rows, ..numbers_where(self.filter_in(layer, filter)) };
            candidates =
                selection_of(files[layer].scan_on(jobs.clone(), query, false).await?).await?;
            rows = Some(Rows::Runs(candidates.clone()));
        }
        if layers.len() <= 1 {
            return Ok(candidates);
        }
        let names = Vec::from_iter(paths.iter().filter_map(|it| it.names_in(&self.schema).ok()));
        let columns = Vec::from_iter(names.iter().map(|names| ColumnPath::new([&*names[0]])));
        let by_name = filter.map_columns(|it| it.names_in(&self.schema).ok().map(ColumnPath::new));
        let mut batches =
            self.read(files, jobs, &layers, &columns, Query { rows, ..Query::new() }).await?;
        let mut passes = BooleanBufferBuilder::new(0);
        while let Some(batch) = batches.try_next().await? {
            let first = passes.len();
            passes.append_n(batch.num_rows(), false);
            let passed = file_of(&batch)?
                .scan_on(jobs.clone(), numbers_where(by_name.clone()), true)
                .await?;
            for row in selection_of(passed).await?.ranges().iter().cloned().flatten() {
                passes.set_bit(first + row as usize, true);
            }
        }
        Ok(candidates.filtered(&passes.finish()))
    }
}

fn tested_paths(filter: Option<&Filter>) -> Vec<ColumnPath> {
    let mut paths = Vec::new();
    filter.iter().for_each(|filter| filter.paths(|path| paths.push(path.clone())));
    paths
}

fn numbers_where(filter: Filter) -> Query {
    Query::new().columns([0usize; 0]).filter(filter).row_numbers(true)
}

/// Of batches whose one column has row numbers that ascend.
async fn selection_of(mut batches: BatchStream) -> Result<Selection> {
    let mut rows = Selection::default();
    while let Some(batch) = batches.try_next().await? {
        let numbers = batch.column(0).as_primitive::<Int64Type>().values();
        rows.extend(numbers.iter().map(|&row| row as u64..row as u64 + 1));
    }
    Ok(rows)
}

fn renamed(field: &FieldRef, new_names: &Option<Arc<NewNames>>) -> Option<FieldRef> {
    match new_names.as_ref().and_then(|names| names.get(field.name())) {
        Some(name) => Some(Arc::new(field.as_ref().clone().with_name(name.as_ref()?))),
        None => Some(field.clone()),
    }
}

fn with_new_names(batches: BatchStream, names: &Option<Arc<NewNames>>, numbered: bool) -> Stream {
    if names.is_none() {
        return batches.boxed();
    }
    let own = batches.schema();
    let (columns, numbers) = own.fields().split_at(own.fields().len() - usize::from(numbered));
    let fields = columns.iter().filter_map(|it| renamed(it, names)).chain(numbers.iter().cloned());
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    batches.map(move |batch| joined(schema.clone(), &[batch?])).boxed()
}

fn joined(schema: SchemaRef, batches: &[RecordBatch]) -> Result<RecordBatch> {
    let columns = batches.iter().flat_map(RecordBatch::columns).cloned().collect();
    let options = RecordBatchOptions::new().with_row_count(Some(batches[0].num_rows()));
    RecordBatch::try_new_with_options(schema, columns, &options).map_err(Error::invalid)
}

/// A stream, and what is left of its last batch.
struct Side {
    stream: Stream,
    rest: Option<RecordBatch>,
}

impl Side {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        match self.rest.take() {
            None => self.stream.try_next().await,
            rest => Ok(rest),
        }
    }

    fn front(&mut self, batch: RecordBatch, rows: usize) -> RecordBatch {
        let left = batch.num_rows() - rows;
        self.rest = (left > 0).then(|| batch.slice(rows, left));
        batch.slice(0, rows)
    }
}

/// The columns of two streams that have the same rows, in batches that may end anywhere.
fn side_by_side(left: Stream, right: Stream) -> Stream {
    let sides = [left, right].map(|stream| Side { stream, rest: None });
    let batches = stream::try_unfold(sides, |[mut left, mut right]| async move {
        let (first, second) = match (left.next().await?, right.next().await?) {
            (Some(first), Some(second)) => (first, second),
            (None, None) => return Ok(None),
            _ => return Err(Error::corrupt("its siblings have other numbers of rows")),
        };
        let rows = first.num_rows().min(second.num_rows());
        let both = [left.front(first, rows), right.front(second, rows)];
        let fields = both.iter().flat_map(|batch| batch.schema_ref().fields()).cloned();
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        Ok(Some((joined(schema, &both)?, [left, right])))
    });
    batches.boxed()
}
