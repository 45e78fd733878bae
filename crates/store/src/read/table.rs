//! A table as it was at one moment.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::{TableBatches, TableQuery};
use crate::files::DataFile;
use crate::ingest::Core;
use crate::record::proto::Manifest;
use crate::tail::Piece;
use crate::{Result, lock};

/// A snapshot of a table: each row once, whether it is in a file or still in the log. Clones are cheap.
///
/// It can be read until a vacuum removes its version. It keeps its rows from the log in memory.
#[derive(Clone)]
pub struct Table(pub(super) Arc<Snapshot>);

pub struct Snapshot {
    pub core: Arc<Core>,
    pub name: String,
    pub version: u64,
    pub schema: SchemaRef,
    pub stored_schema: Bytes,
    pub files: Vec<DataFile>,
    pub pieces: Vec<Piece>,
    pub io_stats: Mutex<TableIoStats>,
}

/// What the scans of a snapshot have read of its files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableIoStats {
    /// How often a file was opened.
    pub files: u64,
    /// Reads of one range each.
    pub requests: u64,
    /// The bytes in those ranges.
    pub bytes: u64,
}

impl Table {
    pub(crate) fn new(
        core: Arc<Core>,
        name: &str,
        manifest: &Manifest,
        pieces: Vec<Piece>,
    ) -> Result<Self> {
        let table = manifest.table(name)?;
        Ok(Self(Arc::new(Snapshot {
            name: name.into(),
            version: manifest.version,
            schema: core.catalog.schemas.decode(&table.schema)?,
            stored_schema: table.schema.clone(),
            files: core.catalog.files(manifest.version, table)?,
            io_stats: Mutex::default(),
            pieces,
            core,
        })))
    }

    /// The table's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The version of the store that its files are of.
    pub fn version(&self) -> u64 {
        self.0.version
    }

    /// The union of the schemas that were appended.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    /// The number of rows.
    pub fn num_rows(&self) -> u64 {
        self.0
            .files
            .iter()
            .map(|file| file.entry.rows)
            .fold(self.num_logged_rows(), u64::saturating_add)
    }

    /// How many of those are only in the log so far.
    pub fn num_logged_rows(&self) -> u64 {
        self.0.pieces.iter().map(|piece| piece.rows).fold(0, u64::saturating_add)
    }

    /// The number of files.
    pub fn num_files(&self) -> usize {
        self.0.files.len()
    }

    /// The size of those in bytes.
    pub fn size(&self) -> u64 {
        self.0.files.iter().map(|file| file.entry.bytes).fold(0, u64::saturating_add)
    }

    /// Starts a query. Appends of one schema keep their order; bulk commits have none.
    pub fn scan(&self, query: TableQuery) -> Result<TableBatches> {
        TableBatches::new(self.0.clone(), query)
    }

    /// Runs a query to its end.
    pub fn read(&self, query: TableQuery) -> Result<Vec<RecordBatch>> {
        self.scan(query)?.collect()
    }

    /// What this snapshot and its clones have read.
    pub fn io_stats(&self) -> TableIoStats {
        *lock(&self.0.io_stats)
    }
}
