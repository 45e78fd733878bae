//! Writes a stream of rows to files of one partition each, in bounded memory.
//!
//! One partition's rows go straight to its file while the others' are set aside. When those fill half
//! of the budget, the file ends, and the partition with the most rows set aside is next.

use std::collections::{BTreeMap, VecDeque};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::Result;
use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::large_rows::LargeRows;
use crate::partition::{Key, Layout, Point};
use crate::record::proto::PartitionColumn;
use crate::rows::{Dictionaries, Intake, detach};
use crate::storage::NewFile;

struct Partitioner<'a, 'b> {
    source: &'a mut Intake<'b>,
    layout: Layout,
    check: &'a dyn Fn(&[Point]) -> Result<()>,
    aside: BTreeMap<Key, Buffer>,
    bytes: usize,
    most_bytes: usize,
}

/// The rows of one partition, and the memory that they take.
#[derive(Default)]
struct Buffer {
    batches: VecDeque<RecordBatch>,
    bytes: usize,
}

impl Partitioner<'_, '_> {
    /// Sets the rows of the next batch aside, and returns false at the end. Those that are about to be
    /// written, as `is_next` tells, needn't be copied out of it.
    fn pull(&mut self, is_next: impl Fn(&Key, usize) -> bool) -> Result<bool> {
        let Some(batch) = self.source.next().transpose()? else { return Ok(false) };
        let parts = self.layout.split(&batch)?;
        let count = parts.len();
        for (key, rows) in parts {
            (self.check)(&key)?;
            let is_next = is_next(&key, count);
            let buffer = self.aside.entry(key).or_default();
            let rows = if is_next { rows } else { detach(&rows, Dictionaries::Copied)? };
            let size = if is_next { 0 } else { rows.get_array_memory_size() };
            self.bytes += size;
            buffer.bytes += size;
            buffer.batches.push_back(rows);
        }
        Ok(true)
    }

    fn next_partition(&mut self) -> Result<Option<Key>> {
        while self.aside.is_empty() && self.pull(|_, partitions| partitions == 1)? {}
        Ok(self.aside.iter().max_by_key(|(_, buffer)| buffer.bytes).map(|(key, _)| key.clone()))
    }

    fn next_rows(&mut self, key: &Key) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(rows) = self.aside.get_mut(key).and_then(|it| it.batches.pop_front()) {
                return Ok(Some(rows));
            }
            self.bytes -= self.aside.remove(key).map_or(0, |buffer| buffer.bytes);
            if self.bytes > self.most_bytes || !self.pull(|own, _| own == key)? {
                return Ok(None);
            }
        }
    }
}

/// `check` can refuse a partition.
pub fn stage_partitions(
    catalog: &Catalog,
    partition_by: &[PartitionColumn],
    index: &[String],
    rows: &mut Intake,
    check: impl Fn(&[Point]) -> Result<()>,
) -> Result<Vec<DataFile>> {
    let bare = rows.bare_schema();
    let mut partitioner = Partitioner {
        source: rows,
        layout: Layout::new(partition_by, &bare)?,
        check: &check,
        aside: BTreeMap::new(),
        bytes: 0,
        most_bytes: catalog.options.memory_budget / 2,
    };
    let mut files = Vec::new();
    while let Some(key) = partitioner.next_partition()? {
        let rows = std::iter::from_fn(|| partitioner.next_rows(&key).transpose());
        let file = stage_readable(catalog, bare.clone(), index, rows)?;
        files.push(file.in_partition(key));
    }
    Ok(files)
}

/// Stages a caller's rows as one file, and refuses them if any couldn't be read back.
pub fn stage_readable(
    catalog: &Catalog,
    schema: SchemaRef,
    index: &[String],
    rows: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<DataFile> {
    let mut large_rows = LargeRows::new(&catalog.options.reading);
    let batches = &mut rows.map(|batch| batch.and_then(|it| large_rows.note(&it).map(|()| it)));
    let options = catalog.options.bulk_writing();
    let file = catalog.stage(NewFile { schema, options, batches }, index)?;
    large_rows.read_back(|options| catalog.storage.open_file(&file.key(), options))?;
    Ok(file)
}
