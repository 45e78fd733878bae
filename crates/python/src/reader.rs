//! A file, a dataset or a table behind one interface.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bifolio::{Dataset, Explanation, FileReader, Filter, Query};
use bifolio_store::{Partitions, Result, Table, TableQuery};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::handle::{DatasetHandle, FileHandle, TableHandle};
use crate::interrupt::interruptible;
use crate::reports::IoStats;

/// What a `Readable` and its selections share.
#[derive(Clone)]
pub enum Data {
    File(Arc<FileHandle>),
    Dataset(Arc<DatasetHandle>),
    Table(Arc<TableHandle>),
}

/// The same for this process, to use without the GIL.
pub enum Reader {
    File(FileReader),
    Dataset(Dataset),
    Table(Table),
}

pub struct Scanned {
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
}

impl Data {
    pub fn reader(&self, py: Python) -> PyResult<Reader> {
        Ok(match self {
            Self::File(file) => Reader::File(file.reader(py)?),
            Self::Dataset(dataset) => Reader::Dataset(dataset.dataset(py)?),
            Self::Table(table) => Reader::Table(table.snapshot(py)?),
        })
    }

    pub fn schema(&self, py: Python) -> PyResult<SchemaRef> {
        match self {
            Self::File(file) => {
                file.reader(py).and_then(|file| interruptible(py, || file.schema().or_raise()))
            }
            Self::Dataset(dataset) => {
                dataset.dataset(py).and_then(|it| interruptible(py, || it.schema().or_raise()))
            }
            Self::Table(table) => Ok(table.facts(py).schema()),
        }
    }

    pub fn num_rows(&self, py: Python) -> PyResult<u64> {
        match self {
            Self::File(file) => Ok(file.num_rows),
            Self::Dataset(dataset) => {
                dataset.dataset(py).and_then(|it| interruptible(py, || it.num_rows().or_raise()))
            }
            Self::Table(table) => Ok(table.facts(py).num_rows()),
        }
    }

    pub fn is_remote(&self) -> bool {
        match self {
            Self::File(file) => file.is_remote,
            Self::Dataset(dataset) => dataset.is_remote,
            Self::Table(table) => table.origin.is_remote,
        }
    }

    /// What errors call it.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::File(_) => "file",
            Self::Dataset(_) => "dataset",
            Self::Table(_) => "table",
        }
    }
}

impl Reader {
    pub fn scan(&self, query: Query, partitions: Option<Partitions>) -> Result<Scanned> {
        Ok(match self {
            Self::File(file) => {
                let batches = file.scan(query)?;
                Scanned {
                    schema: batches.schema(),
                    batches: Box::new(batches.map(|batch| Ok(batch?))),
                }
            }
            Self::Dataset(dataset) => {
                let batches = dataset.scan(query)?;
                Scanned {
                    schema: batches.schema(),
                    batches: Box::new(batches.map(|batch| Ok(batch?))),
                }
            }
            Self::Table(table) => {
                let batches = table
                    .scan(partitions.into_iter().fold(query.into(), TableQuery::partitions))?;
                Scanned { schema: batches.schema(), batches: Box::new(batches) }
            }
        })
    }

    pub fn explain(&self, filter: &Filter) -> Result<Explanation> {
        Ok(match self {
            Self::File(file) => file.explain(filter)?,
            Self::Dataset(dataset) => dataset.explain(filter)?,
            Self::Table(table) => table.explain(filter)?,
        })
    }

    pub fn io_stats(&self) -> IoStats {
        let bifolio::IoStats { files, requests, bytes, .. } = match self {
            Self::File(file) => file.io_stats(),
            Self::Dataset(dataset) => dataset.io_stats(),
            Self::Table(table) => {
                let bifolio_store::TableIoStats { files, requests, bytes, .. } = table.io_stats();
                return IoStats { files, requests, bytes };
            }
        };
        IoStats { files, requests, bytes }
    }
}
