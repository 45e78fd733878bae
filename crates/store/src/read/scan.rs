//! Runs a query on each part that may have rows for it, and gives those the table's schema.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{Field, Fields, Schema, SchemaRef};
use bifolio::schema::widen;
use bifolio::{Batches, FileReader, Query, expanded_size, logical_size};

use super::TableQuery;
use super::plan::{Plan, Translation};
use super::snapshot::{Snapshot, Source};
use crate::files::DataFile;
use crate::rows::{CoalesceOptions, Coalescer};
use crate::{Error, Result, lock};

/// About the most that rows take, once they have been given the table's schema.
const CONFORMED_BYTES: u64 = 16 << 20;

/// The result of a query on a table. It ends after an error.
pub struct TableBatches {
    plan: Plan,
    /// How many rows are still wanted, if there is a limit.
    wanted: Option<u64>,
    is_done: bool,
    current: Option<Reading>,
    coalescer: Coalescer,
    /// Rows that are yet to get the table's schema, and how many do at a time.
    unconformed: Option<RecordBatch>,
    conformed_rows: usize,
}

/// A part that is being read.
struct Reading {
    batches: Batches,
    by_way_of: Option<SchemaRef>,
    reader: FileReader,
    /// Unless its rows are in the log.
    key: Option<String>,
    snapshot: Arc<Snapshot>,
}

impl Drop for Reading {
    fn drop(&mut self) {
        if self.key.is_some() {
            let own = self.reader.io_stats();
            let mut total = lock(&self.snapshot.io_stats);
            total.files += 1;
            total.requests += own.requests;
            total.bytes += own.bytes;
        }
    }
}

impl TableBatches {
    pub(super) fn new(snapshot: Arc<Snapshot>, query: TableQuery) -> Result<Self> {
        let sized = |rows| CoalesceOptions::default().batch_size(rows);
        let options = query.batch_size.map_or_else(CoalesceOptions::only_tiny, sized);
        let wanted = query.limit;
        let plan = Plan::new(snapshot, query)?;
        Ok(Self {
            coalescer: Coalescer::new(options),
            is_done: false,
            current: None,
            unconformed: None,
            conformed_rows: rows_to_conform(&plan.schema)?,
            wanted,
            plan,
        })
    }

    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.plan.schema.clone()
    }

    /// The same batches, for code that takes Arrow's own reader.
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let schema = self.schema();
        RecordBatchIterator::new(self.map(|batch| batch.map_err(Into::into)), schema)
    }

    fn open_next(&mut self) -> Result<Option<Reading>> {
        let snapshot = self.plan.snapshot.clone();
        let Some(part) = self.plan.next_part()? else { return Ok(None) };
        let catalog = &snapshot.catalog;
        let options = catalog.options.reading.clone();
        let reader = match &part.source {
            Source::File(file) => catalog.open(snapshot.version, file, options)?,
            Source::Logged(fragment) => {
                let named = options.name(format!("the log of table {:?}", snapshot.name));
                FileReader::from_bytes(fragment.file.clone(), named)?
            }
        };
        let key = part.file().map(DataFile::key);
        let schema = match part.file() {
            Some(file) => catalog.schemas.decode(&file.schema)?,
            None => reader.schema()?,
        };
        let Translation { query, by_way_of } = self.plan.translated(schema)?.clone();
        let query = query.for_file().rows(part.rows);
        let query = self.wanted.into_iter().fold(query, Query::limit);
        let batches =
            reader.scan(query).map_err(|error| explain(&snapshot, key.as_deref(), error))?;
        Ok(Some(Reading { batches, by_way_of, reader, key, snapshot }))
    }

    /// The next batch of any part.
    fn next_raw(&mut self) -> Result<Option<RecordBatch>> {
        while !self.is_done && self.wanted != Some(0) {
            if let Some(Reading { batches, key, snapshot, .. }) = &mut self.current
                && let Some(batch) = batches.next()
            {
                let batch = batch.map_err(|error| explain(snapshot, key.as_deref(), error))?;
                self.wanted = self.wanted.map(|wanted| wanted - batch.num_rows() as u64);
                return Ok(Some(batch));
            }
            self.current = None;
            self.current = self.open_next()?;
            self.is_done = self.current.is_none();
        }
        self.current = None;
        Ok(None)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.coalescer.pop()? {
                return Ok(Some(batch));
            }
            let rest = self.unconformed.take();
            let next = if rest.is_some() { rest } else { self.next_raw()? };
            let Some(batch) = next else { return self.coalescer.flush() };
            let all = batch.num_rows();
            let rows = self.rows_at_a_time(&batch)?;
            self.unconformed = (rows < all).then(|| batch.slice(rows, all - rows));
            let mut batch = batch.slice(0, rows);
            if let Some(Reading { by_way_of: Some(schema), .. }) = &self.current {
                batch = widen(&batch, schema)?;
            }
            self.coalescer.push(widen(&batch, &self.plan.schema)?);
        }
    }

    /// How many of a batch's rows to give the table's schema at once.
    fn rows_at_a_time(&self, batch: &RecordBatch) -> Result<usize> {
        if batch.schema_ref().fields() == self.plan.schema.fields() {
            return Ok(batch.num_rows());
        }
        let most = batch.num_rows().min(self.conformed_rows);
        let expanding = batch.project(&expanding_columns(batch.schema_ref(), &self.plan.schema))?;
        if expanding.num_columns() == 0 {
            return Ok(most);
        }
        let mut rows = most.min(1);
        while rows < most {
            let more = most.min(2 * rows);
            if expanded_size(&expanding.slice(0, more))? > CONFORMED_BYTES {
                break;
            }
            rows = more;
        }
        Ok(rows)
    }
}

/// The columns with a dictionary that the table has as plain values, so that each row gets a copy of its entry.
fn expanding_columns(own: &Schema, table: &Schema) -> Vec<usize> {
    let dictionaries = |field: &Field| {
        let alone = Schema::new(vec![field.clone()]);
        alone.flattened_fields().into_iter().filter_map(Field::dict_is_ordered).count()
    };
    let expands = |&at: &usize| {
        let count = dictionaries(own.field(at));
        count > 0
            && table.field_with_name(own.field(at).name()).is_ok_and(|to| dictionaries(to) < count)
    };
    (0..own.fields().len()).filter(expands).collect()
}

/// How many rows to give `schema` at a time, as nulls take memory too.
fn rows_to_conform(schema: &SchemaRef) -> Result<usize> {
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let nothing = RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &one_row)?;
    let nullable = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    let nulls = widen(&nothing, &Schema::new(nullable.collect::<Fields>()).into());
    let bytes = nulls.map_or(Ok(0), |row| logical_size(&row))?;
    Ok((CONFORMED_BYTES / bytes.max(1)).clamp(1, i16::MAX as u64) as usize)
}

fn explain(snapshot: &Snapshot, key: Option<&str>, error: bifolio::Error) -> Error {
    let Some(key) = key else { return error.into() };
    snapshot.catalog.explain(error.into(), snapshot.version, key)
}

impl Iterator for TableBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_batch();
        if next.is_err() {
            self.is_done = true;
            self.unconformed = None;
            self.coalescer = Coalescer::new(CoalesceOptions::default());
        }
        next.transpose()
    }
}
