//! Queries on rows in memory. They go through a file, so that they mean exactly what they do on one.

use arrow_array::RecordBatch;

use crate::{Encoding, FileReader, FileWriter, Query, ReaderOptions, Result, WriterOptions};

pub fn file_of(batch: &RecordBatch) -> Result<FileReader> {
    let options = WriterOptions::transient(Encoding::Plain);
    let mut writer = FileWriter::try_new(Vec::new(), batch.schema(), options)?;
    writer.write(batch)?;
    let options = ReaderOptions::default().max_value_bytes(usize::MAX).name("the rows");
    FileReader::from_bytes(writer.finish()?, options)
}

/// Runs a query on rows that aren't in a file, as it would run on a file of them.
///
/// ```
#[doc = include_str!("doc_setup.txt")]
/// use bifolio::{Query, column, query_batch};
///
/// let tall = Query::new().filter(column("height").gt(30));
/// assert_eq!(query_batch(&batch, tall)?.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn query_batch(batch: &RecordBatch, query: Query) -> Result<crate::Batches> {
    file_of(batch)?.scan(query)
}
