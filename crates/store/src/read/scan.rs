//! Runs a query on the dataset of a snapshot, and evens out its batches.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use bifolio::DatasetBatches;

use super::TableQuery;
use super::snapshot::Snapshot;
use crate::Result;
use crate::rows::{CoalesceOptions, Coalescer};

/// The result of a query on a table. It ends after an error.
pub struct TableBatches {
    snapshot: Arc<Snapshot>,
    batches: DatasetBatches,
    /// `None` after an error.
    coalescer: Option<Coalescer>,
}

impl TableBatches {
    pub(super) fn new(snapshot: Arc<Snapshot>, query: TableQuery) -> Result<Self> {
        let sized = |rows| CoalesceOptions::default().batch_size(rows);
        let by_default =
            if query.query.has_rows() { CoalesceOptions::none } else { CoalesceOptions::only_tiny };
        let options = query.query.get_batch_size().map_or_else(by_default, sized);
        let is_wanted = snapshot.wanted_shards(&query)?;
        let batches = snapshot.dataset()?.scan_shards(query.query, &is_wanted);
        let batches = batches.map_err(|error| snapshot.explain(error))?;
        drop(is_wanted);
        Ok(Self { snapshot, batches, coalescer: Some(Coalescer::new(options)) })
    }

    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.batches.schema()
    }

    /// The same batches, for code that takes Arrow's own reader.
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let schema = self.schema();
        RecordBatchIterator::new(self.map(|batch| batch.map_err(Into::into)), schema)
    }
}

impl Iterator for TableBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batches = self.batches.by_ref().map(|batch| self.snapshot.deliver(batch));
        let next = self.coalescer.as_mut()?.over(batches).next();
        if matches!(next, Some(Err(_))) {
            self.coalescer = None;
        }
        next
    }
}
