//! The rows of the partitions that have no open shard: in memory, and past a budget in a temporary file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::budget::DatasetBudget;
use crate::column::logical_size;
use crate::{
    Encoding, Error, FileReader, FileWriter, Query, ReaderOptions, Result, WriterOptions, kernel,
};

/// About what an array takes beside its values, which counts where many partitions have a few rows each.
const ARRAY_BYTES: u64 = 384;

pub struct Waiting {
    schema: SchemaRef,
    budget: DatasetBudget,
    /// By folder.
    partitions: BTreeMap<String, Partition>,
    held_bytes: u64,
    spill: Option<File>,
}

#[derive(Default)]
struct Partition {
    /// Its earlier rows, as small files within the temporary one.
    spilled: Vec<Range<u64>>,
    held: Vec<RecordBatch>,
    held_bytes: u64,
}

impl Waiting {
    pub fn new(schema: SchemaRef, budget: DatasetBudget) -> Self {
        Self { schema, budget, partitions: BTreeMap::new(), held_bytes: 0, spill: None }
    }

    pub fn add(&mut self, folder: String, rows: RecordBatch) -> Result<()> {
        let bytes = logical_size(&rows)? + ARRAY_BYTES * rows.num_columns() as u64;
        let partition = self.partitions.entry(folder).or_default();
        partition.held.push(rows);
        partition.held_bytes += bytes;
        self.held_bytes += bytes;
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.held_bytes > self.budget.waiting_rows()
    }

    pub fn first_folder(&self) -> Option<String> {
        self.partitions.keys().next().cloned()
    }

    /// Moves the rows in memory to the temporary file.
    pub fn spill(&mut self) -> Result<()> {
        let in_spill = |error: io::Error| Error::from(error).within("a temporary file in TMPDIR");
        let file = match &mut self.spill {
            Some(file) => file,
            none => none.insert(tempfile::tempfile().map_err(in_spill)?),
        };
        let options =
            WriterOptions::transient(Encoding::Lz4).memory_budget(self.budget.slice() as usize);
        for partition in self.partitions.values_mut().filter(|it| !it.held.is_empty()) {
            let mut writer = FileWriter::try_new(Vec::new(), self.schema.clone(), options.clone())?;
            partition.held.drain(..).try_for_each(|rows| writer.write(&rows))?;
            let bytes = writer.finish()?;
            let start = file.seek(io::SeekFrom::End(0)).map_err(in_spill)?;
            file.write_all(&bytes).map_err(in_spill)?;
            partition.spilled.push(start..start + bytes.len() as u64);
            partition.held_bytes = 0;
        }
        self.held_bytes = 0;
        Ok(())
    }

    /// Hands the rows of a partition to `write`, in the order in which they came.
    pub fn drain(
        &mut self,
        folder: &str,
        mut write: impl FnMut(&RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let partition = self.partitions.remove(folder).unwrap_or_default();
        self.held_bytes -= partition.held_bytes;
        let options = ReaderOptions::default()
            .memory_budget(self.budget.slice() as usize)
            .max_value_bytes(usize::MAX);
        for (place, file) in partition.spilled.into_iter().zip(self.spill.iter().cycle()) {
            let bytes = kernel::read_at(file, place.start, (place.end - place.start) as usize)?;
            FileReader::from_bytes(bytes, options.clone())?
                .scan(Query::new())?
                .try_for_each(|rows| write(&rows?))?;
        }
        partition.held.into_iter().try_for_each(|rows| write(&rows))
    }
}
