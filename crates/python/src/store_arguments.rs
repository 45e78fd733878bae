//! The arguments of a store's calls.

use bifolio::{Profile, ReaderOptions};
use bifolio_store::{ReplaceOptions, StagedFiles, StoreOptions, Trigger, Version};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::arguments::{duration, items, required};
use crate::errors::{OrRaise, invalid, wrong_type};
use crate::interrupt::interruptible;
use crate::table::Table;
use crate::writer::compatibility;

pub const TRIGGERS: [(&str, Trigger); 2] =
    [("person", Trigger::Person), ("schedule", Trigger::Schedule)];

pub fn options(settings: &Bound<PyAny>) -> PyResult<StoreOptions> {
    fn get<'py, T: FromPyObjectOwned<'py>>(
        settings: &Bound<'py, PyAny>,
        name: &str,
    ) -> PyResult<T> {
        required(name, &settings.get_item(name)?)
    }
    let reading = ReaderOptions::default()
        .mmap(get(settings, "mmap")?)
        .max_value_bytes(get(settings, "max_value_bytes")?);
    Ok(StoreOptions::default()
        .read_only(get(settings, "read_only")?)
        .shared(get(settings, "shared")?)
        .auto_compact(get(settings, "auto_compact")?)
        .memory_budget(get(settings, "memory_budget")?)
        .flush_after(duration("flush_after", &settings.get_item("flush_after")?)?)
        .file_bytes(get(settings, "file_bytes")?)
        .profile(get::<String>(settings, "profile")?.parse::<Profile>().or_raise()?)
        .compatibility(compatibility(get::<Option<String>>(settings, "compatibility")?.as_deref())?)
        .reading(reading))
}

pub fn staged_files(staged: &Bound<PyAny>) -> PyResult<Vec<StagedFiles>> {
    if staged.is_instance_of::<PyBytes>() {
        return Err(wrong_type("staged must be a list of what stage() returned".into()));
    }
    let decode =
        |bytes: Bound<PyAny>| StagedFiles::from_bytes(required("staged", &bytes)?).or_raise();
    items("staged", staged)?.map(|bytes| decode(bytes?)).collect()
}

/// From a `Replacing` of `bifolio/_edits.py`.
pub fn replace_options(settings: &Bound<PyAny>) -> PyResult<ReplaceOptions> {
    let trigger: String = required("trigger", &settings.getattr("trigger")?)?;
    let unknown = || invalid(format!("trigger is \"person\" or \"schedule\", not {trigger:?}"));
    let (_, trigger) = TRIGGERS.iter().find(|named| named.0 == trigger).ok_or_else(unknown)?;
    let mut options = ReplaceOptions::default()
        .trigger(*trigger)
        .new_schema(settings.getattr("has_new_schema")?.extract()?);
    if let Some(time) = required("valid_through", &settings.getattr("valid_through")?)? {
        options = options.valid_through(time);
    }
    let unchanged = settings.getattr("if_unchanged")?;
    if let Some(table) = required::<Option<Bound<Table>>>("if_unchanged", &unchanged)? {
        let snapshot = table.get().snapshot(settings.py())?;
        options = interruptible(settings.py(), || Ok(options.if_unchanged(&snapshot)))?;
    }
    Ok(options)
}

/// A number, or the text of an exact version or of a tag.
pub fn version(version: &Bound<PyAny>) -> PyResult<Version> {
    if let Some(exact) = version.getattr_opt("exact")? {
        return Ok(exact.extract::<&str>()?.into());
    } else if version.is_instance_of::<PyString>() {
        return Ok(required::<&str>("version", version)?.into());
    }
    Ok(required::<u64>("version", version)?.into())
}

pub fn names(name: &str, list: &Bound<PyAny>) -> PyResult<Vec<String>> {
    items(name, list)?.map(|item| required(name, &item?)).collect()
}
