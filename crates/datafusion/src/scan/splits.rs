//! Divides the rows of files or of a snapshot among threads.

use std::ops::Range;
use std::sync::Arc;

use bifolio::{ColumnPath, FileReader, FileStatistics, Filter, Pruner, Query, ReaderOptions};
use bifolio_store::{Table, TableQuery};
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::exec_err;
use datafusion::error::Result;

use crate::external;
use crate::files::File;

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
    Files(Vec<FileRange>, ReaderOptions),
    Table(Table),
}

#[derive(Clone)]
pub struct FileRange {
    file: Arc<File>,
    rows: Range<u64>,
}

fn count_for(rows: u64, threads: usize) -> u64 {
    (rows / LEAST_ROWS).clamp(1, threads.max(1) as u64)
}

pub fn of_table(table: &Table, request: &Request, threads: usize) -> Result<Vec<Split>> {
    let query = request.for_table();
    let mut splits = Vec::new();
    for matching in table.splits(&query, 1).map_err(external)? {
        let count = count_for(matching.num_rows(), threads) as usize;
        splits.extend(matching.splits(&query, count).map_err(external)?);
    }
    Ok(splits.into_iter().map(Split::Table).collect())
}

pub fn of_files(
    files: Vec<Arc<File>>,
    options: &ReaderOptions,
    request: &Request,
    threads: usize,
) -> Result<Vec<Split>> {
    let mut matching = Vec::new();
    for file in files {
        file.check(&request.schema)?;
        let pruner = request.filter_for(&file).map(|filter| Pruner::new(&filter, &file.schema));
        if pruner.transpose().map_err(external)?.is_none_or(|it| it.may_match(&file.statistics)) {
            matching.push(file);
        }
    }
    let rows = matching.iter().map(|file| file.rows).fold(0, u64::saturating_add);
    let count = count_for(rows, threads);
    // DataFusion's threads are busy with a split each, and rows are best decoded where they are used.
    let options =
        if count as usize >= threads { options.clone().threads(1) } else { options.clone() };
    let rows_per_split = rows.div_ceil(count).max(1);
    let mut splits = vec![Vec::new(); count as usize];
    let mut before = 0;
    for file in matching {
        let mut start = 0;
        while start < file.rows {
            let len = (file.rows - start).min(rows_per_split - before % rows_per_split);
            splits[(before / rows_per_split).min(count - 1) as usize]
                .push(FileRange { file: file.clone(), rows: start..start + len });
            start += len;
            before = before.saturating_add(len);
        }
    }
    Ok(splits.into_iter().map(|ranges| Split::Files(ranges, options.clone())).collect())
}

impl Request {
    fn paths(&self) -> impl Iterator<Item = ColumnPath> {
        self.schema.fields().iter().map(|field| ColumnPath::new([field.name().as_str()]))
    }

    fn for_table(&self) -> TableQuery {
        let query = TableQuery::new().columns(self.paths()).batch_size(self.batch_size);
        let query = self.filter.iter().cloned().fold(query, TableQuery::filter);
        self.limit.into_iter().fold(query, |query, rows| query.limit(rows as u64))
    }

    fn filter_for(&self, file: &File) -> Option<Filter> {
        let if_in_file = |path: &ColumnPath| path.names_in(&file.schema).ok().map(|_| path.clone());
        self.filter.as_ref().map(|filter| filter.map_columns(if_in_file))
    }

    fn read(&self, FileRange { file, rows }: FileRange, options: ReaderOptions) -> Result<Batches> {
        let reader = FileReader::open(file.location.clone(), options).map_err(external)?;
        if reader.checksum() != file.checksum {
            return exec_err!("{} has been replaced since the query was planned", file.location);
        }
        let paths = self.paths().filter(|path| path.names_in(&file.schema).is_ok());
        let query = Query::new().columns(paths).rows(rows).batch_size(self.batch_size);
        let query = self.filter_for(&file).into_iter().fold(query, Query::filter);
        let query = self.limit.into_iter().fold(query, |query, rows| query.limit(rows as u64));
        Ok(Box::new(reader.scan(query).map_err(external)?.map(|batch| batch.map_err(external))))
    }

    /// Gives a batch the schema that DataFusion was promised, with nulls for the columns that it lacks.
    fn conform(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let columns = match self.schema.fields() {
            fields if fields.len() == batch.num_columns() => batch.into_parts().1,
            fields => Vec::from_iter(fields.iter().map(|field| {
                let own = batch.column_by_name(field.name()).cloned();
                own.unwrap_or_else(|| new_null_array(field.data_type(), rows))
            })),
        };
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

impl Split {
    pub fn rows(&self) -> u64 {
        match self {
            Self::Files(ranges, _) => ranges.iter().map(|it| it.rows.end - it.rows.start).sum(),
            Self::Table(table) => table.num_rows(),
        }
    }

    pub fn has_logged_rows(&self) -> bool {
        matches!(self, Self::Table(table) if table.num_logged_rows() > 0)
    }

    /// Those of the files that it has rows of.
    pub fn statistics(&self) -> Result<Vec<(SchemaRef, FileStatistics)>> {
        match self {
            Self::Files(ranges, _) => Ok(ranges
                .iter()
                .map(|it| (it.file.schema.clone(), it.file.statistics.clone()))
                .collect()),
            Self::Table(table) => table.file_statistics().map_err(external),
        }
    }

    /// Whether reading it may wait for a network.
    pub fn may_wait(&self) -> bool {
        let is_local = |range: &FileRange| range.file.location.as_path().is_some();
        !matches!(self, Self::Files(ranges, _) if ranges.iter().all(is_local))
    }

    /// Nothing is read until the first batch is asked for.
    pub fn batches(self, request: Request) -> Batches {
        let or_error =
            |batches: Result<Batches>| batches.unwrap_or_else(|it| Box::new([Err(it)].into_iter()));
        let own = request.clone();
        let batches: Batches = match self {
            Self::Files(ranges, options) => Box::new(
                ranges
                    .into_iter()
                    .flat_map(move |range| or_error(own.read(range, options.clone()))),
            ),
            Self::Table(table) => or_error(match table.scan(own.for_table()) {
                Ok(batches) => Ok(Box::new(batches.map(|batch| batch.map_err(external)))),
                Err(error) => Err(external(error)),
            }),
        };
        let mut wanted = request.limit.unwrap_or(usize::MAX);
        let mut batches = batches.map(move |batch| request.conform(batch?));
        Box::new(std::iter::from_fn(move || {
            let batch = (wanted > 0).then(|| batches.next())??;
            Some(batch.map(|batch| {
                let rows = batch.num_rows().min(wanted);
                wanted -= rows;
                if rows < batch.num_rows() { batch.slice(0, rows) } else { batch }
            }))
        }))
    }
}
