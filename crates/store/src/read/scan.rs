//! Runs a query on each file and piece that may have rows for it, in the terms of that one's schema.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{Schema, SchemaRef};
use bifolio::{
    Batches, ColumnPath, FileReader, FileStatistics, Filter, Pruner, Query, ReaderOptions,
};
use bytes::Bytes;

use super::table::Snapshot;
use crate::files::DataFile;
use crate::rows::{CoalesceOptions, Coalescer, conform, rows_to_conform};
use crate::{Error, Result, lock};

/// Which columns and rows of a table to read. A new one reads everything.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableQuery {
    columns: Option<Vec<ColumnPath>>,
    filter: Option<Filter>,
    limit: Option<u64>,
    batch_size: Option<usize>,
}

impl TableQuery {
    /// All columns and all rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these columns or nested fields, as in [`Query::columns`].
    pub fn columns(self, paths: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        Self { columns: Some(paths.into_iter().map(Into::into).collect()), ..self }
    }

    /// Only the rows for which `filter` is true. A column that some rows lack is null in them.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter: Some(filter), ..self }
    }

    /// Stops after this many rows of the result.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: Some(rows), ..self }
    }

    /// The rows in a batch, unless it is the last, would pass 16 MiB or ends where a dictionary changes.
    pub fn batch_size(self, rows: usize) -> Self {
        Self { batch_size: Some(rows), ..self }
    }

    fn for_file(&self) -> Query {
        let query = self.columns.iter().cloned().fold(Query::new(), Query::columns);
        let query = self.filter.iter().cloned().fold(query, Query::filter);
        self.batch_size.into_iter().fold(query, Query::batch_size)
    }

    /// The same for a file of the table, whose columns are others and elsewhere.
    fn translated(&self, table: &Schema, file: &Schema) -> Result<Self> {
        let if_in_file = |names: &[String]| {
            Some(ColumnPath::new(names.iter().cloned())).filter(|path| path.names_in(file).is_ok())
        };
        let mut columns = Vec::new();
        for path in self.columns.iter().flatten() {
            let names = path.names_in(table)?;
            // Without the field, what is around it still has nulls and lengths to give.
            columns.extend((1..=names.len()).rev().find_map(|len| if_in_file(&names[..len])));
        }
        let moved =
            |filter: &Filter| filter.map_columns(|path| if_in_file(&path.names_in(table).ok()?));
        let (columns, filter) =
            (self.columns.is_some().then_some(columns), self.filter.as_ref().map(moved));
        Ok(Self { columns, filter, ..*self })
    }
}

/// The result of a query on a table. It ends after an error.
pub struct TableBatches {
    snapshot: Arc<Snapshot>,
    query: TableQuery,
    schema: SchemaRef,
    /// The next among the files and then the pieces, and how many rows are still wanted.
    next: usize,
    wanted: u64,
    current: Option<Part>,
    pruners: HashMap<Bytes, Pruner>,
    translations: HashMap<SchemaRef, TableQuery>,
    coalescer: Coalescer,
    /// Rows that are yet to get the table's schema, and how many do at a time.
    unconformed: Option<RecordBatch>,
    conformed_rows: usize,
}

/// A file or a piece that is being read.
struct Part {
    batches: Batches,
    /// For a file: its key and its reader.
    file: Option<(String, FileReader)>,
    snapshot: Arc<Snapshot>,
}

impl Drop for Part {
    fn drop(&mut self) {
        if let Some((_, reader)) = &self.file {
            let (mut total, own) = (lock(&self.snapshot.io_stats), reader.io_stats());
            total.files += 1;
            total.requests += own.requests;
            total.bytes += own.bytes;
        }
    }
}

impl TableBatches {
    pub(super) fn new(snapshot: Arc<Snapshot>, query: TableQuery) -> Result<Self> {
        // The table's schema is a file without rows, so this checks the query and gives its schema.
        let empty =
            FileReader::from_bytes(snapshot.stored_schema.clone(), ReaderOptions::default())?;
        let schema =
            empty.scan(query.for_file()).map(|batches| batches.schema()).map_err(|error| {
                let (error, name) = (Error::from(error), format!("table {:?}", snapshot.name));
                Error::new(error.kind(), error.to_string().replacen("bytes in memory", &name, 1))
            })?;
        let sized = |rows| CoalesceOptions::default().batch_size(rows);
        let options = query.batch_size.map_or_else(CoalesceOptions::only_tiny, sized);
        Ok(Self {
            wanted: query.limit.unwrap_or(u64::MAX),
            coalescer: Coalescer::new(options),
            next: 0,
            current: None,
            pruners: HashMap::new(),
            translations: HashMap::new(),
            unconformed: None,
            conformed_rows: rows_to_conform(&schema)?,
            snapshot,
            query,
            schema,
        })
    }

    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The same batches, for code that takes Arrow's own reader.
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let schema = self.schema();
        RecordBatchIterator::new(self.map(|batch| batch.map_err(Into::into)), schema)
    }

    fn translated(&mut self, file: SchemaRef) -> Result<&TableQuery> {
        if !self.translations.contains_key(&file) {
            self.translations
                .insert(file.clone(), self.query.translated(&self.snapshot.schema, &file)?);
        }
        Ok(&self.translations[&file])
    }

    fn may_match(&mut self, file: &DataFile) -> Result<bool> {
        if self.query.filter.is_some() && !self.pruners.contains_key(&file.schema) {
            let schema = self.snapshot.core.catalog.schemas.decode(&file.schema)?;
            if let Some(filter) = &self.translated(schema.clone())?.filter {
                let pruner = Pruner::new(filter, &schema)?;
                self.pruners.insert(file.schema.clone(), pruner);
            }
        }
        let Some(pruner) = self.pruners.get(&file.schema) else { return Ok(true) };
        Ok(pruner.may_match(&FileStatistics::from_bytes(file.entry.statistics.clone())?))
    }

    fn open_next(&mut self) -> Result<Option<Part>> {
        let snapshot = self.snapshot.clone();
        let Snapshot { core, files, pieces, version, .. } = &*snapshot;
        let options = core.options.reading.clone();
        while files.get(self.next).map(|file| self.may_match(file)).transpose()? == Some(false) {
            self.next += 1;
        }
        let (reader, schema, key) = match files.get(self.next) {
            Some(file) => {
                let reader = core.catalog.open(*version, file, options)?;
                (reader, core.catalog.schemas.decode(&file.schema)?, Some(file.key()))
            }
            None => {
                let Some(piece) = pieces.get(self.next - files.len()) else { return Ok(None) };
                let reader = FileReader::from_bytes(piece.file.clone(), options)?;
                (reader.clone(), reader.schema()?, None)
            }
        };
        self.next += 1;
        let limit = self.query.limit.map(|_| self.wanted);
        let query = limit.into_iter().fold(self.translated(schema)?.for_file(), Query::limit);
        let file = key.map(|key| (key, reader.clone()));
        let batches = reader.scan(query).map_err(|error| blame(&snapshot, file.as_ref(), error))?;
        Ok(Some(Part { batches, file, snapshot }))
    }

    /// The next batch of any file or piece.
    fn next_raw(&mut self) -> Result<Option<RecordBatch>> {
        while self.wanted > 0 {
            if let Some(Part { batches, file, snapshot }) = &mut self.current
                && let Some(batch) = batches.next()
            {
                let batch = batch.map_err(|error| blame(snapshot, file.as_ref(), error))?;
                self.wanted -= batch.num_rows() as u64;
                return Ok(Some(batch));
            }
            self.current = None;
            self.current = self.open_next()?;
            self.wanted = if self.current.is_some() { self.wanted } else { 0 };
        }
        self.current = None;
        Ok(None)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.coalescer.pop()? {
                return Ok(Some(batch));
            }
            let Some(batch) =
                self.unconformed.take().map_or_else(|| self.next_raw(), |rest| Ok(Some(rest)))?
            else {
                return self.coalescer.flush();
            };
            let (all, is_alike) =
                (batch.num_rows(), batch.schema_ref().fields() == self.schema.fields());
            let rows = if is_alike { all } else { all.min(self.conformed_rows) };
            self.unconformed = (rows < all).then(|| batch.slice(rows, all - rows));
            self.coalescer.push(conform(&batch.slice(0, rows), &self.schema)?);
        }
    }
}

fn blame(snapshot: &Snapshot, file: Option<&(String, FileReader)>, error: bifolio::Error) -> Error {
    match file {
        Some((key, _)) => snapshot.core.catalog.blame(error.into(), snapshot.version, key),
        None => Error::from(error).within(format!("the log of table {:?}", snapshot.name)),
    }
}

impl Iterator for TableBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_batch();
        if next.is_err() {
            (self.wanted, self.unconformed) = (0, None);
            self.coalescer = Coalescer::new(CoalesceOptions::default());
        }
        next.transpose()
    }
}
