//! Parquet's old timestamps, which Spark and Hive still write. Arrow reads them as nanoseconds, in which
//! 9999-12-31 wraps round to 1816.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use parquet::column::reader::ColumnReader;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::exit::Status;

const ROWS_AT_ONCE: usize = 8192;

/// Reads a column of them in microseconds if nanoseconds don't hold its values.
pub fn reader(file: File) -> Result<ParquetRecordBatchReaderBuilder<File>> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file.try_clone()?)?;
    let (leaves, mut fields) = (builder.parquet_schema(), builder.schema().fields().to_vec());
    for leaf in
        (0..leaves.num_columns()).filter(|&leaf| leaves.column(leaf).physical_type() == Type::INT96)
    {
        let (is_far, is_fine) = survey(file.try_clone()?, leaf)?;
        if is_far && let Some(field) = fields.get_mut(leaves.get_column_root_idx(leaf)) {
            let why = "has times outside the years 1678 to 2261, and others with nanoseconds";
            ensure!(
                !is_fine,
                Status::Unsupported.because(format!("column {:?} {why}", field.name()))
            );
            let before = (0..leaf).filter(|&other| {
                leaves.get_column_root_idx(other) == leaves.get_column_root_idx(leaf)
            });
            *field = in_microseconds(field, &mut (before.count() as isize));
        }
    }
    if fields[..] == builder.schema().fields()[..] {
        return Ok(builder);
    }
    let schema = Schema::new_with_metadata(fields, builder.schema().metadata().clone());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    Ok(ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?)
}

/// Whether any value is too far off for nanoseconds, and whether any is too fine for microseconds.
fn survey(file: File, leaf: usize) -> Result<(bool, bool)> {
    let (file, mut is_far, mut is_fine) = (SerializedFileReader::new(file)?, false, false);
    for group in 0..file.num_row_groups() {
        let column = file.get_row_group(group)?.get_column_reader(leaf)?;
        let ColumnReader::Int96ColumnReader(mut column) = column else { continue };
        loop {
            let (mut present, mut repeated, mut times) = (Vec::new(), Vec::new(), Vec::new());
            column.read_records(
                ROWS_AT_ONCE,
                Some(&mut present),
                Some(&mut repeated),
                &mut times,
            )?;
            if present.is_empty() && times.is_empty() {
                break;
            }
            for time in times {
                let nanos = time.to_nanos().wrapping_sub(time.to_micros().wrapping_mul(1000));
                is_far |= time
                    .to_micros()
                    .checked_mul(1000)
                    .and_then(|whole| whole.checked_add(nanos))
                    .is_none();
                is_fine |= nanos != 0;
            }
        }
    }
    Ok((is_far, is_fine))
}

/// With that unit for the leaf that has `before` others before it.
fn in_microseconds(field: &FieldRef, before: &mut isize) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => {
            Struct(fields.iter().map(|field| in_microseconds(field, before)).collect())
        }
        List(item) => List(in_microseconds(item, before)),
        LargeList(item) => LargeList(in_microseconds(item, before)),
        FixedSizeList(item, size) => FixedSizeList(in_microseconds(item, before), *size),
        Map(entries, is_sorted) => Map(in_microseconds(entries, before), *is_sorted),
        leaf => {
            *before -= 1;
            match leaf {
                Timestamp(TimeUnit::Nanosecond, zone) if *before == -1 => {
                    Timestamp(TimeUnit::Microsecond, zone.clone())
                }
                _ => leaf.clone(),
            }
        }
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
