//! A file of a table, as a list describes it.

use std::collections::HashMap;

use bifolio::{FileReader, FileStatistics};
use bytes::Bytes;

use crate::partition::Key;
use crate::record::MAX_COUNT;
use crate::record::proto::{self, List};
use crate::storage::{DATA, number_of};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct DataFile {
    /// In its stored form.
    pub schema: Bytes,
    /// Without its schema and its siblings.
    pub entry: proto::File,
    pub siblings: Vec<DataFile>,
}

impl DataFile {
    pub fn key(&self) -> String {
        format!("{DATA}/{}", self.entry.name)
    }

    pub fn in_partition(mut self, partition: Key) -> Self {
        self.entry.partition = partition;
        self
    }

    /// Its columns have the names that they had after so many renamings.
    pub fn with_naming(mut self, naming: u32) -> Self {
        self.entry.naming = naming;
        self
    }

    /// Itself, and then its siblings.
    pub fn layers(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.siblings)
    }

    pub fn size(&self) -> u64 {
        self.layers().map(|layer| layer.entry.bytes).fold(0, u64::saturating_add)
    }

    pub fn deleted_rows(&self) -> u64 {
        self.entry.deletions.as_ref().map_or(0, |deletions| deletions.rows)
    }

    pub fn live_rows(&self) -> u64 {
        self.entry.rows.saturating_sub(self.deleted_rows())
    }

    /// A version from before it was written.
    pub fn staged_after(&self) -> u64 {
        number_of(DATA, &self.entry.name).unwrap_or(0)
    }

    /// Whether a vacuum with that floor may delete it before it is committed.
    pub fn is_staged_before(&self, floor: u64) -> bool {
        self.staged_after() < floor
    }

    pub fn is_read_by(&self, reader: &FileReader) -> Result<bool> {
        let entry = &self.entry;
        if reader.num_rows() != entry.rows || reader.size() != entry.bytes {
            return Ok(false);
        }
        Ok(match entry.checksum {
            Some(checksum) => reader.checksum() == checksum,
            None => reader.statistics()? == FileStatistics::from_bytes(entry.statistics.clone())?,
        })
    }
}

impl List {
    pub fn of(files: Vec<DataFile>) -> Self {
        let mut list = Self::default();
        let mut numbers = HashMap::new();
        for file in files {
            let entry = list.entry_of(file, &mut numbers);
            list.files.push(entry);
        }
        list
    }

    fn entry_of(&mut self, file: DataFile, numbers: &mut HashMap<Bytes, u32>) -> proto::File {
        let schema = *numbers.entry(file.schema).or_insert_with_key(|schema| {
            self.schemas.push(schema.clone());
            self.schemas.len() as u32 - 1
        });
        let siblings = file.siblings.into_iter().map(|it| self.entry_of(it, numbers)).collect();
        proto::File { schema, siblings, ..file.entry }
    }

    pub fn data_files(&self) -> Result<Vec<DataFile>> {
        self.files.iter().map(|entry| self.data_file(entry)).collect()
    }

    pub fn data_file(&self, entry: &proto::File) -> Result<DataFile> {
        let is_plain = entry.name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b));
        let is_possible = is_plain && entry.rows.max(entry.order) <= MAX_COUNT;
        let Some(schema) = self.schemas.get(entry.schema as usize).filter(|_| is_possible) else {
            return Err(Error::corrupt(format!("a list has an impossible file {:?}", entry.name)));
        };
        Ok(DataFile {
            schema: schema.clone(),
            entry: proto::File { schema: 0, siblings: Vec::new(), ..entry.clone() },
            siblings: entry.siblings.iter().map(|it| self.data_file(it)).collect::<Result<_>>()?,
        })
    }
}
