//! Parquet's old timestamps, which Spark and Hive still write. Arrow reads them as nanoseconds, in which
//! 9999-12-31 wraps round to 1816.

use std::fs::File;

use anyhow::{Result, ensure};
use parquet::column::reader::ColumnReader;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::exit::Status;

const ROWS_AT_ONCE: usize = 8192;

/// Whether nanoseconds don't hold the values of that leaf of the `column`.
pub fn needs_microseconds(file: File, leaf: usize, column: &str) -> Result<bool> {
    let file = SerializedFileReader::new(file)?;
    // Whether any value is too far off for nanoseconds, and whether any is too fine for microseconds.
    let mut is_far = false;
    let mut is_fine = false;
    for group in 0..file.num_row_groups() {
        let column = file.get_row_group(group)?.get_column_reader(leaf)?;
        let ColumnReader::Int96ColumnReader(mut column) = column else { continue };
        loop {
            let mut present = Vec::new();
            let mut repeated = Vec::new();
            let mut times = Vec::new();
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
    let why = "has times outside the years 1678 to 2261, and others with nanoseconds";
    ensure!(!(is_far && is_fine), Status::Unsupported.because(format!("column {column:?} {why}")));
    Ok(is_far)
}
