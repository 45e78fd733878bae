//! Arrow arrays for the tests, and files of them.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, RecordBatch};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use bifolio::{FileReader, FileWriter, Query, ReaderOptions, WriterOptions};

use crate::Folder;

/// With the one column `x`.
pub fn batch_of(array: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("x", array, true)]).unwrap()
}

/// A list of one item for each value.
pub fn in_a_list(items: ArrayRef) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_repeated_length(1, items.len());
    Arc::new(ListArray::new(item, offsets, items, None))
}

impl Folder {
    /// With them as a.bfo.
    pub fn with_batches(batches: &[RecordBatch]) -> Self {
        let folder = Self::empty();
        let path = folder.path("a.bfo");
        let mut writer =
            FileWriter::create(path, batches[0].schema(), WriterOptions::default()).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.finish().unwrap();
        folder
    }

    pub fn batches(&self, name: &str) -> Vec<RecordBatch> {
        let file = FileReader::open(self.path(name), ReaderOptions::default()).unwrap();
        file.scan(Query::new()).unwrap().map(Result::unwrap).collect()
    }
}
