//! What `bifolio.recover` is built on.

use std::path::PathBuf;

use bifolio::{FileWriter, Location, ReaderOptions, Recovery, WriterOptions};
use pyo3::prelude::*;

use crate::arguments::{self, Any, items, required};
use crate::errors::{OrRaise, invalid};
use crate::interrupt::interruptible;
use crate::place::Place;
use crate::reports::Damage;

#[derive(IntoPyObject)]
pub struct Report {
    rows: usize,
    /// The start and the end of each run of them.
    missing_rows: Vec<(u64, u64)>,
    missing_from: Option<u64>,
    damage: Vec<Damage>,
}

#[pyfunction]
pub fn recover(
    path: &Bound<PyAny>,
    output: &Bound<PyAny>,
    columns: Any,
    storage_options: Any,
) -> PyResult<Report> {
    required::<PathBuf>("output", output)?;
    let input = locate(path, storage_options)?;
    let output = locate(output, storage_options)?;
    if input.is_same_file(&output) {
        return Err(invalid(format!(
            "{input} may hold more than can be recovered; name another output"
        )));
    }
    let paths =
        |columns| items("columns", columns)?.map(|column| arguments::path(&column?)).collect();
    let columns: Option<Vec<_>> = columns.map(paths).transpose()?;
    interruptible(path.py(), || {
        let options = ReaderOptions::default();
        let recovery = match columns {
            Some(columns) => Recovery::open_columns(input, columns, options).or_raise()?,
            None => Recovery::open(input, options).or_raise()?,
        };
        Ok(Report {
            rows: write(&recovery, output).or_raise()?,
            missing_rows: recovery
                .missing_rows()
                .iter()
                .map(|rows| (rows.start, rows.end))
                .collect(),
            missing_from: recovery.missing_from(),
            damage: recovery.damage().iter().cloned().map(Damage).collect(),
        })
    })
}

/// The options are for whichever of the two files has a URL.
fn locate(path: &Bound<PyAny>, storage_options: Any) -> PyResult<Location> {
    let mut place = Place::new(path, storage_options)?;
    if !place.path.to_string_lossy().contains("://") {
        place.storage_options.clear();
    }
    place.location()
}

/// Returns the number of rows.
fn write(recovery: &Recovery, output: Location) -> bifolio::Result<usize> {
    let batches = recovery.scan()?;
    let mut writer = FileWriter::create(output, batches.schema(), WriterOptions::default())?;
    let mut rows = 0;
    for batch in batches {
        let batch = batch?;
        rows += batch.num_rows();
        writer.write(&batch)?;
    }
    writer.finish()?;
    Ok(rows)
}
