//! What `bifolio.repair` is built on.

use bifolio_store::StoreOptions;
use pyo3::prelude::*;

use crate::arguments::{Any, required};
use crate::errors::OrRaise;
use crate::interrupt::interruptible;
use crate::place::Place;

/// An object, its table, the rows that are lost, and a message.
type Repair = (String, Option<String>, Option<u64>, String);

#[pyfunction]
pub fn repair(
    path: &Bound<PyAny>,
    storage_options: Any,
    dry_run: &Bound<PyAny>,
) -> PyResult<Vec<Repair>> {
    let location = Place::new(path, storage_options)?.location()?;
    let options = StoreOptions::default().read_only(required("dry_run", dry_run)?);
    let repairs = interruptible(path.py(), || bifolio_store::repair(location, options).or_raise())?;
    Ok(repairs.into_iter().map(|it| (it.object, it.table, it.lost_rows, it.message)).collect())
}
