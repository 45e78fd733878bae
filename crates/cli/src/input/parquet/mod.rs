//! Parquet, with what Arrow's reader would drop: an interval's months, time zones and the order of categories.

mod categories;
mod int96;
mod interval;
mod schema;

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, IntervalUnit, SchemaRef};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};

use self::categories::Categories;
use super::part::Batches;
use crate::leaves;

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: i64 = 16 << 20;

pub struct ParquetFile {
    file: File,
    pub schema: SchemaRef,
    /// Has the types that Arrow's reader decodes to, from which those of `schema` are restored.
    decoding: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(file: File) -> Result<Self> {
        let stated = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
        let schema = schema::as_written(&file, &stated)?;
        let decoded = leaves::map_schema(&schema, |leaf| {
            let data_type = decoded_type(leaf.data_type());
            Ok(leaf.with_data_type(data_type))
        })?;
        if decoded == *stated.schema() {
            return Ok(Self { file, schema, decoding: stated });
        }
        let columns = interval::without_annotations(stated.parquet_schema(), &schema)?;
        let options = ArrowReaderOptions::new().with_parquet_schema(Arc::new(columns));
        let decoding = ArrowReaderMetadata::load(&file, options.with_schema(decoded))?;
        Ok(Self { file, schema, decoding })
    }

    pub fn num_rows(&self) -> u64 {
        self.decoding.metadata().file_metadata().num_rows().unsigned_abs()
    }

    /// No batch spans row groups, as Arrow would number its categories anew.
    pub fn into_batches(self) -> impl Iterator<Item = Result<RecordBatch>> {
        let groups = 0..self.decoding.metadata().num_row_groups();
        groups.map(move |group| self.row_group(group)).flatten_ok().map(Result::flatten)
    }

    fn row_group(&self, index: usize) -> Result<Batches> {
        let group = self.decoding.metadata().row_group(index);
        let mut categories = Vec::new();
        for (leaf, chunk) in leaves::fields(self.schema.fields()).iter().zip(group.columns()) {
            let read = Categories::read(&self.file, chunk, leaf.data_type());
            categories.push(read.with_context(|| format!("column {}", chunk.column_path()))?);
        }
        let row_bytes = group.total_byte_size() / group.num_rows().max(1);
        let batch_rows = (BATCH_BYTES / row_bytes.max(1)) as usize;
        let file = self.file.try_clone()?;
        let batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.decoding.clone())
                .with_row_groups(vec![index])
                .with_batch_size(batch_rows.clamp(1, BATCH_ROWS))
                .build()?;
        let schema = self.schema.clone();
        Ok(Box::new(batches.map(move |batch| {
            let mut categories = categories.iter().map(Option::as_ref);
            leaves::map_batch(&batch?, &schema, |leaf, target| {
                restore(leaf, target, categories.next().flatten())
            })
        })))
    }
}

fn decoded_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Interval(IntervalUnit::MonthDayNano) => DataType::FixedSizeBinary(12),
        DataType::Dictionary(_, values) => categories::decoded_type(values),
        other => other.clone(),
    }
}

fn restore(
    leaf: &ArrayRef,
    target: &DataType,
    categories: Option<&Categories>,
) -> Result<ArrayRef> {
    match target {
        DataType::Interval(IntervalUnit::MonthDayNano) => interval::from_bytes(leaf),
        DataType::Dictionary(..) => categories::restore(leaf, target, categories),
        _ => Ok(leaf.clone()),
    }
}
