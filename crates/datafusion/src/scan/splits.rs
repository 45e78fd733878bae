//! Divides the rows of files or of a snapshot among threads.

use bifolio::{ColumnPath, Dataset, FileStatistics, Filter, Query, Shard};
use bifolio_store::Table;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;

use crate::external;

/// Fewer rows aren't worth a thread.
const LEAST_ROWS: u64 = 1 << 14;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

#[derive(Clone, Debug)]
pub struct Request {
    /// That of the result.
    pub schema: SchemaRef,
    pub filter: Option<Filter>,
    pub limit: Option<usize>,
    pub batch_size: usize,
}

/// What one thread reads.
#[derive(Clone)]
pub enum Split {
    Files(Dataset),
    Table(Table),
}

impl Request {
    fn query(&self) -> Query {
        let paths =
            self.schema.fields().iter().map(|field| ColumnPath::new([field.name().as_str()]));
        let query = Query::new().columns(paths).batch_size(self.batch_size);
        let query = self.filter.iter().cloned().fold(query, Query::filter);
        self.limit.into_iter().fold(query, |query, rows| query.limit(rows as u64))
    }

    /// Gives a batch the very schema that DataFusion was promised.
    fn conform(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (_, columns, rows) = batch.into_parts();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

impl Split {
    /// The rows that may match, in parts for at most that many threads.
    pub fn divided(&self, request: &Request, threads: usize) -> Result<Vec<Self>> {
        let Some(matching) = self.cut(request, 1)?.pop() else { return Ok(Vec::new()) };
        let count = (matching.rows() / LEAST_ROWS).clamp(1, threads.max(1) as u64) as usize;
        match matching {
            // DataFusion's threads are busy with a split each, and rows are best decoded where they are used.
            Self::Files(dataset) if count >= threads => {
                Self::Files(dataset.with_threads(1)).cut(request, count)
            }
            matching => matching.cut(request, count),
        }
    }

    fn cut(&self, request: &Request, count: usize) -> Result<Vec<Self>> {
        Ok(match self {
            Self::Files(dataset) => {
                let splits = dataset.splits(&request.query(), count).map_err(external)?;
                splits.into_iter().map(Self::Files).collect()
            }
            Self::Table(table) => {
                let splits = table.splits(&request.query().into(), count).map_err(external)?;
                splits.into_iter().map(Self::Table).collect()
            }
        })
    }

    pub fn rows(&self) -> u64 {
        match self {
            Self::Files(dataset) => {
                dataset.shards().iter().filter_map(Shard::rows).map(|it| it.end - it.start).sum()
            }
            Self::Table(table) => table.num_rows(),
        }
    }

    pub fn has_logged_rows(&self) -> bool {
        matches!(self, Self::Table(table) if table.num_logged_rows() > 0)
    }

    /// Those of the files that it has rows of.
    pub fn statistics(&self) -> Result<Vec<(SchemaRef, FileStatistics)>> {
        match self {
            Self::Files(dataset) => {
                let summaries = dataset.shards().iter().filter_map(Shard::summary);
                Ok(summaries.map(|it| (it.schema.clone(), it.statistics.clone())).collect())
            }
            Self::Table(table) => table.file_statistics().map_err(external),
        }
    }

    /// Whether reading it may wait for a network.
    pub fn may_wait(&self) -> bool {
        let is_local = |shard: &Shard| shard.location().as_path().is_some();
        !matches!(self, Self::Files(dataset) if dataset.shards().iter().all(is_local))
    }

    fn start(&self, query: Query) -> Result<Batches> {
        Ok(match self {
            Self::Files(dataset) => {
                Box::new(dataset.scan(query).map_err(external)?.map(|it| it.map_err(external)))
            }
            Self::Table(table) => {
                Box::new(table.scan(query.into()).map_err(external)?.map(|it| it.map_err(external)))
            }
        })
    }

    /// Nothing is read until the first batch is asked for.
    pub fn batches(self, request: Request) -> Batches {
        let batches =
            self.start(request.query()).unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
        Box::new(batches.map(move |batch| request.conform(batch?)))
    }
}
