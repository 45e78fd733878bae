//! A file takes larger rows than a reader gives back, so the store tries those before it acknowledges them.

use arrow_array::{RecordBatch, make_array};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use bifolio::{FileReader, Query, ReaderOptions, logical_size};

use crate::Result;

/// A reader counts more than Arrow holds, such as eight bytes for a dictionary's key of one.
const MARGIN: u64 = 16;

/// The rows of one file that come near the limit of a reader.
pub struct LargeRows {
    options: ReaderOptions,
    threshold: u64,
    positions: Vec<u64>,
    row_count: u64,
}

impl LargeRows {
    pub fn new(options: &ReaderOptions) -> Self {
        Self {
            options: options.clone().name("the rows are refused, as they couldn't be read back"),
            threshold: options.value_limit() / MARGIN,
            positions: Vec::new(),
            row_count: 0,
        }
    }

    /// Takes the next rows of the file.
    pub fn note(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut dictionaries = 0;
        for column in batch.columns() {
            dictionaries += dictionary_bytes(&column.to_data())?;
        }
        if dictionaries > self.threshold && batch.num_rows() > 0 {
            self.positions.push(self.row_count);
        }
        self.search(batch)
    }

    fn search(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        if logical_size(batch)? > self.threshold {
            if rows > 1 {
                self.search(&batch.slice(0, rows / 2))?;
                return self.search(&batch.slice(rows / 2, rows - rows / 2));
            }
            self.positions.push(self.row_count);
        }
        self.row_count += rows as u64;
        Ok(())
    }

    /// Reads them from the finished file, which is opened only if there are any.
    pub fn read_back(
        mut self,
        open: impl FnOnce(ReaderOptions) -> Result<FileReader>,
    ) -> Result<()> {
        self.positions.dedup();
        if !self.positions.is_empty() {
            for batch in open(self.options)?.scan(Query::new().take(self.positions))? {
                batch?;
            }
        }
        Ok(())
    }
}

/// The size of the entries of all the dictionaries in an array.
fn dictionary_bytes(data: &ArrayData) -> Result<u64> {
    let mut bytes = 0;
    for child in data.child_data() {
        bytes += dictionary_bytes(child)?;
        if matches!(data.data_type(), DataType::Dictionary(..)) {
            let entries = RecordBatch::try_from_iter([("entries", make_array(child.clone()))])?;
            bytes += logical_size(&entries)?;
        }
    }
    Ok(bytes)
}
