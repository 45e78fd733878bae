//! The settings of a dataset's writer.

use std::str::FromStr;

use crate::{Error, Result, WriterOptions};

/// What to do if a folder already has shards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriteMode {
    /// Fail, and write nothing.
    #[default]
    Error,
    /// Add shards, which come after those that earlier writes have made in their partitions.
    Append,
    /// Delete them all, once the new ones are complete.
    Overwrite,
}

impl FromStr for WriteMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "error" => Ok(Self::Error),
            "append" => Ok(Self::Append),
            "overwrite" => Ok(Self::Overwrite),
            _ => Err(Error::invalid(format!("no mode {name:?}: use error, append or overwrite"))),
        }
    }
}

/// How a [`DatasetWriter`](crate::DatasetWriter) divides rows among shards.
#[derive(Clone, Debug)]
#[must_use]
pub struct DatasetWriterOptions {
    pub(super) partition_by: Vec<String>,
    pub(super) file_rows: u64,
    pub(super) file_bytes: u64,
    pub(super) mode: WriteMode,
    pub(super) writing: WriterOptions,
}

impl Default for DatasetWriterOptions {
    fn default() -> Self {
        Self {
            partition_by: Vec::new(),
            file_rows: u64::MAX,
            file_bytes: 512 << 20,
            mode: WriteMode::default(),
            writing: WriterOptions::default(),
        }
    }
}

impl DatasetWriterOptions {
    /// Puts the rows of each value of these columns in a folder such as `year=2024`. The shards keep the
    /// columns too, which takes a few bytes and gives their types back exactly.
    pub fn partition_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { partition_by: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// The most rows in a shard.
    pub fn file_rows(self, rows: u64) -> Self {
        Self { file_rows: rows, ..self }
    }

    /// The size of shard to aim for: 512 MiB.
    pub fn file_bytes(self, bytes: u64) -> Self {
        Self { file_bytes: bytes, ..self }
    }

    /// What to do if the folder already has shards.
    pub fn mode(self, mode: WriteMode) -> Self {
        Self { mode, ..self }
    }

    /// How to write each shard. Its memory budget is for all partitions together.
    pub fn writing(self, writing: WriterOptions) -> Self {
        Self { writing, ..self }
    }
}
