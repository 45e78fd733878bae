//! Where a file or a store is, in a form that another process can use.

use std::ffi::OsString;
use std::path::PathBuf;

use bifolio::Location;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::arguments::{Any, entries, items, required};
use crate::errors::OrRaise;

pub struct Place {
    /// A URL or an absolute path, since the working folder can change.
    pub path: OsString,
    pub storage_options: Vec<(String, String)>,
}

impl Place {
    pub fn new(path: &Bound<PyAny>, storage_options: Any) -> PyResult<Self> {
        Ok(Self { path: absolute(path)?, storage_options: options(storage_options)? })
    }

    pub fn options_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.storage_options.iter().into_py_dict(py)
    }

    /// For a URL, this makes a client with connections of its own.
    pub fn location(&self) -> PyResult<Location> {
        match self.path.to_str() {
            Some(text) => Location::parse(text, &self.storage_options).or_raise(),
            None => Ok((&self.path).into()),
        }
    }
}

/// The paths, folders and globs of a dataset.
pub struct Places {
    pub paths: Vec<OsString>,
    pub storage_options: Vec<(String, String)>,
}

impl Places {
    /// Of one path, or of a list of them.
    pub fn new(source: &Bound<PyAny>, storage_options: Any) -> PyResult<Self> {
        let paths = match source.extract::<PathBuf>() {
            Ok(_) => vec![absolute(source)?],
            Err(_) => {
                items("source", source)?.map(|path| absolute(&path?)).collect::<PyResult<_>>()?
            }
        };
        Ok(Self { paths, storage_options: options(storage_options)? })
    }

    pub fn locations(&self) -> PyResult<Vec<Location>> {
        let texts = self.paths.iter().filter_map(|path| path.to_str());
        let mut parsed = Location::parse_all(texts, &self.storage_options).or_raise()?.into_iter();
        let location = |path: &OsString| {
            path.to_str().and_then(|_| parsed.next()).unwrap_or_else(|| path.into())
        };
        Ok(self.paths.iter().map(location).collect())
    }
}

fn absolute(path: &Bound<PyAny>) -> PyResult<OsString> {
    let py = path.py();
    let mut path = required::<PathBuf>("path", path)?;
    if path.starts_with("~") {
        path = py.import("os.path")?.call_method1("expanduser", (path,))?.extract()?;
    }
    if path.is_relative() && !path.to_str().is_some_and(|text| text.contains("://")) {
        path = std::path::absolute(&path).unwrap_or(path);
    }
    Ok(path.into())
}

fn options(storage_options: Any) -> PyResult<Vec<(String, String)>> {
    let as_text = |(key, value): (Bound<PyAny>, Bound<PyAny>)| {
        let text = match value.extract::<bool>() {
            Ok(flag) => flag.to_string(),
            Err(_) => value.str()?.to_string(),
        };
        Ok((required("storage_options", &key)?, text))
    };
    entries("storage_options", storage_options)?.into_iter().map(as_text).collect()
}
