//! Writes the rows of one partition after another to shards of a given size.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::options::DatasetWriterOptions;
use super::split::rows_within;
use crate::column::logical_size;
use crate::dataset::listing::EXTENSION;
use crate::io::Entry;
use crate::schema::widen;
use crate::{Error, FileWriter, Location, Result};

const PREFIX: &str = "part-";
/// A shard that has reached this much of its size is complete.
const FULL_ENOUGH: f64 = 0.9;

/// Dropping it deletes the shards that it has written, unless they have been taken.
pub struct ShardWriter {
    root: Location,
    options: DatasetWriterOptions,
    /// That of the next shard.
    pub schema: SchemaRef,
    /// The folder of the partition that it is at.
    pub folder: Option<String>,
    open: Option<OpenShard>,
    /// What a byte of rows has lately been stored as. A file's size is known only once they are encoded.
    ratio: f64,
    next_number: u64,
    /// Tells its shards from those of a writer that started at the same number.
    token: u32,
    /// Their names within the root.
    pub written: Vec<String>,
    process: u32,
}

struct OpenShard {
    name: String,
    writer: FileWriter,
    rows: u64,
    /// The bytes of rows that it has had, and that it is to have when its size is next looked at.
    raw_bytes: u64,
    raw_goal: u64,
}

impl ShardWriter {
    pub fn new(
        root: Location,
        schema: SchemaRef,
        options: DatasetWriterOptions,
        existing: &[Entry],
    ) -> Self {
        let number = |entry: &Entry| {
            entry.name.rsplit('/').next()?.strip_prefix(PREFIX)?.split('-').next()?.parse().ok()
        };
        let next_number =
            existing.iter().filter_map(number).max().map_or(0, |last: u64| last.saturating_add(1));
        let process = std::process::id();
        let token = RandomState::new().hash_one((process, SystemTime::now())) as u32;
        Self {
            root,
            options,
            schema,
            folder: None,
            open: None,
            ratio: 1.0,
            next_number,
            token,
            written: Vec::new(),
            process,
        }
    }

    /// Completes the open shard, and goes on to another partition.
    pub fn move_to(&mut self, folder: String) -> Result<()> {
        self.folder = Some(folder);
        self.close()
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let mut rest = rows.clone();
        while rest.num_rows() > 0 {
            let mut shard = self.open.take().map_or_else(|| self.create(), Ok)?;
            let most = (self.options.file_rows - shard.rows).min(rest.num_rows() as u64) as usize;
            let wanted_bytes = shard.raw_goal.saturating_sub(shard.raw_bytes);
            let count = rows_within(&rest.slice(0, most), wanted_bytes)?;
            let next = rest.slice(0, count);
            rest = rest.slice(count, rest.num_rows() - count);
            shard.writer.write(&widen(&next, &self.schema)?)?;
            shard.rows += count as u64;
            shard.raw_bytes += logical_size(&next)?;
            let is_at_goal = shard.raw_bytes as f64 >= 0.98 * shard.raw_goal as f64;
            let is_full = shard.rows == self.options.file_rows
                || (is_at_goal && self.has_its_size(&mut shard)?);
            self.open = Some(shard);
            if is_full {
                self.close()?;
            }
        }
        Ok(())
    }

    /// If it hasn't, it gets a new goal.
    fn has_its_size(&mut self, shard: &mut OpenShard) -> Result<bool> {
        let size = shard.writer.settled_size()?;
        self.ratio = size as f64 / shard.raw_bytes as f64;
        // The rows so far may be much easier than the next ones.
        shard.raw_goal = self.raw_goal().min(shard.raw_bytes.saturating_mul(8));
        Ok(size as f64 >= FULL_ENOUGH * self.options.file_bytes as f64)
    }

    fn raw_goal(&self) -> u64 {
        (self.options.file_bytes as f64 / self.ratio) as u64
    }

    /// Starts a shard without rows, for a dataset that would otherwise have no schema.
    pub fn start_empty(&mut self) -> Result<()> {
        self.open = Some(self.create()?);
        Ok(())
    }

    fn create(&mut self) -> Result<OpenShard> {
        let folder = self.folder.as_deref().unwrap_or_default();
        if let Some(path) = self.root.join(folder).as_path() {
            std::fs::create_dir_all(path)
                .map_err(|error| Error::from(error).within(path.display()))?;
        }
        let name =
            format!("{folder}/{PREFIX}{:06}-{:08x}{EXTENSION}", self.next_number, self.token);
        let name = name.trim_start_matches('/').to_owned();
        self.next_number = self.next_number.saturating_add(1);
        let writer = FileWriter::create(
            self.root.join(&name),
            self.schema.clone(),
            self.options.writing.clone(),
        )?;
        let raw_goal = self.raw_goal().min(self.options.file_bytes.saturating_mul(8));
        Ok(OpenShard { name, writer, rows: 0, raw_bytes: 0, raw_goal })
    }

    pub fn close(&mut self) -> Result<()> {
        let Some(shard) = self.open.take() else { return Ok(()) };
        shard.writer.finish()?;
        self.written.push(shard.name);
        Ok(())
    }
}

impl Drop for ShardWriter {
    fn drop(&mut self) {
        self.open = None;
        if self.process == std::process::id() {
            // The interrupt that ended the write mustn't keep its shards there.
            crate::interruptible(
                || false,
                || self.written.iter().for_each(|name| _ = self.root.delete(name)),
            );
        }
    }
}
