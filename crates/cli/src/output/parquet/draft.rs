//! A row group on its way out.
//!
//! Arrow's writer orders a dictionary page by first use, and other programs take that for the order of the
//! categories. So it writes each row group to memory with the keys in the place of a dictionary. Those columns
//! then get their own dictionary page, and the others are copied as they are.

use std::io::Write;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::{DEFAULT_MAX_ROW_GROUP_ROW_COUNT, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::categories::Categories;
use super::types::{INTERVAL_BYTES, interval_bytes};
use crate::leaves;

/// Parquet's writer holds a whole row group, and counts it in rows alone.
const ROW_GROUP_BYTES: usize = 128 << 20;

pub struct Draft {
    writer: ArrowWriter<Vec<u8>>,
    /// With keys for dictionaries, and bytes for intervals.
    schema: SchemaRef,
    /// For each leaf that is a dictionary.
    categories: Vec<Option<Categories>>,
    rows: usize,
}

impl Draft {
    pub fn new(portable: &Schema) -> Result<Self> {
        let keyed = leaves::map_schema(portable, |leaf| match leaf.data_type() {
            DataType::Dictionary(..) => Ok(leaf.with_data_type(DataType::Int32)),
            _ => Ok(leaf),
        })?;
        let columns = ArrowSchemaConverter::new().convert(&keyed)?;
        let schema = leaves::map_schema(&keyed, |leaf| match leaf.data_type() {
            DataType::Interval(_) => {
                Ok(leaf.with_data_type(DataType::FixedSizeBinary(INTERVAL_BYTES)))
            }
            _ => Ok(leaf),
        })?;
        let leaves = leaves::fields(portable.fields());
        let categories: Vec<_> = leaves.iter().map(|leaf| Categories::of(leaf)).collect();

        let mut properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
        for (column, categories) in columns.columns().iter().zip(&categories) {
            if categories.is_some() {
                properties = properties.set_column_dictionary_enabled(column.path().clone(), false);
            }
        }
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_parquet_schema(columns)
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
        Ok(Self { writer, schema, categories, rows: 0 })
    }

    pub fn has_room_for(&self, batch: &RecordBatch) -> bool {
        let added: usize = self.categories.iter().flatten().map(Categories::added_bytes).sum();
        let mut leaves = self.categories.iter().zip(leaves::arrays(batch.columns()));
        self.rows + batch.num_rows() <= DEFAULT_MAX_ROW_GROUP_ROW_COUNT
            && self.writer.memory_size() + added <= ROW_GROUP_BYTES
            && leaves.all(|(categories, leaf)| categories.as_ref().is_none_or(|it| it.admit(&leaf)))
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut categories = self.categories.iter_mut().map(Option::as_mut);
        let batch = leaves::map_batch(batch, &self.schema, |leaf, _| {
            match (categories.next().flatten(), leaf.data_type()) {
                (Some(categories), _) => categories.keys(leaf),
                (None, DataType::Interval(_)) => interval_bytes(leaf),
                (None, _) => Ok(leaf.clone()),
            }
        })?;
        self.rows += batch.num_rows();
        Ok(self.writer.write(&batch)?)
    }

    pub fn append_to(mut self, file: &mut SerializedFileWriter<impl Write + Send>) -> Result<()> {
        let metadata = self.writer.finish()?;
        let drafted = Bytes::from(std::mem::take(self.writer.inner_mut()));
        let columns = file.schema_descr().columns().to_vec();
        // One huge batch makes several.
        for (index, group) in metadata.row_groups().iter().enumerate() {
            let page_index = metadata.page_index_for_row_group(index);
            let mut out = file.next_row_group()?;
            for (leaf, chunk) in group.columns().iter().enumerate() {
                let chunk = ColumnCloseResult {
                    bytes_written: chunk.compressed_size().unsigned_abs(),
                    rows_written: group.num_rows().unsigned_abs(),
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: page_index.column_index(leaf).cloned(),
                    offset_index: page_index.offset_index(leaf).cloned(),
                };
                match &self.categories[leaf] {
                    Some(categories) => {
                        let chunk = categories.chunk(&drafted, chunk, &columns[leaf])?;
                        out.append_column(&chunk.pages, chunk.metadata)?;
                    }
                    None => out.append_column(&drafted, chunk)?,
                }
            }
            out.close()?;
        }
        Ok(())
    }
}
