//! Cuts batches to a size, and splits them by partition.

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use foldhash::HashMap;

use crate::column::{Interleaver, logical_size};
use crate::dataset::hive::{folder_name, spell};
use crate::{ColumnPath, Error, Result};

/// How many of a batch's first rows take about `bytes`, and no more unless they are one.
pub fn rows_within(batch: &RecordBatch, bytes: u64) -> Result<usize> {
    let mut rows = batch.num_rows();
    loop {
        let size = logical_size(&batch.slice(0, rows))?;
        if size <= bytes || rows <= 1 {
            return Ok(rows);
        }
        // The large rows may all be at the end, so the first ones get the benefit of the doubt.
        let fitting = (rows as f64 * bytes as f64 / size as f64) as usize;
        rows = fitting.max(rows / 4).clamp(1, rows - 1);
    }
}

/// The positions of the partition columns.
pub fn partition_columns(names: &[String], schema: &Schema) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in names {
        let position = ColumnPath::new([name.as_str()]).resolve_in(schema)?.position;
        let data_type = schema.field(position).data_type();
        if data_type.is_nested() {
            return Err(Error::invalid(format!(
                "column {name:?} is {data_type}, which no folder can stand for"
            )));
        } else if positions.contains(&position) {
            return Err(Error::invalid(format!(
                "column {name:?} is among the partition columns twice"
            )));
        }
        positions.push(position);
    }
    Ok(positions)
}

/// The rows of one partition.
pub struct Part {
    /// Its path within the dataset's folder.
    pub folder: String,
    /// A copy, which doesn't keep the caller's batch alive.
    pub rows: RecordBatch,
}

/// The partitions come in the order of their first rows.
pub fn by_partition(batch: &RecordBatch, columns: &[usize]) -> Result<Vec<Part>> {
    let texts = columns.iter().map(|&at| spell(batch.column(at))).collect::<Result<Vec<_>>>()?;
    let mut values = Vec::from_iter(texts.iter().map(IntoIterator::into_iter));
    let mut numbers = HashMap::default();
    let mut partitions = Vec::<(Vec<Option<&str>>, Vec<(usize, usize)>)>::new();
    let mut key = Vec::new();
    for row in 0..batch.num_rows() {
        key.clear();
        key.extend(values.iter_mut().filter_map(Iterator::next));
        let number = numbers.get(&key).copied().unwrap_or_else(|| {
            numbers.insert(key.clone(), partitions.len());
            partitions.push((key.clone(), Vec::new()));
            partitions.len() - 1
        });
        partitions[number].1.push((0, row));
    }
    let schema = batch.schema_ref();
    let interleaver = Interleaver::new(schema, std::slice::from_ref(batch))?;
    let part = |(key, places): (Vec<Option<&str>>, Vec<_>)| {
        let fields = columns.iter().map(|&at| schema.field(at));
        let names =
            fields.zip(key).map(|(field, text)| folder_name(field.name(), text, field.data_type()));
        Ok(Part { folder: Vec::from_iter(names).join("/"), rows: interleaver.rows(&places)? })
    };
    partitions.into_iter().map(part).collect()
}
