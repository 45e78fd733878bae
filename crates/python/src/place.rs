//! Where a file or a store is, in a form that another process can use.

use std::ffi::OsString;
use std::path::PathBuf;

use bifolio::{Location, block_on};
use futures::TryStreamExt;
use object_store::ObjectMeta;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::arguments::{Any, entries, required};
use crate::errors::OrRaise;
use crate::interrupt::interruptible;

pub struct Place {
    /// A URL or an absolute path, since the working folder can change.
    pub path: OsString,
    pub storage_options: Vec<(String, String)>,
}

impl Place {
    pub fn new(path: &Bound<PyAny>, storage_options: Any) -> PyResult<Self> {
        let as_text = |(key, value): (Bound<PyAny>, Bound<PyAny>)| {
            let text = match value.extract::<bool>() {
                Ok(flag) => flag.to_string(),
                Err(_) => value.str()?.to_string(),
            };
            Ok((required("storage_options", &key)?, text))
        };
        let options = entries("storage_options", storage_options)?.into_iter().map(as_text);
        let py = path.py();
        let mut path = required::<PathBuf>("path", path)?;
        if path.starts_with("~") {
            path = py.import("os.path")?.call_method1("expanduser", (path,))?.extract()?;
        }
        if path.is_relative() && !path.to_str().is_some_and(|text| text.contains("://")) {
            path = std::path::absolute(&path).unwrap_or(path);
        }
        Ok(Self { path: path.into(), storage_options: options.collect::<PyResult<_>>()? })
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

/// The keys of all objects under a bucket's prefix, without that.
#[pyfunction]
pub fn list_objects(url: &Bound<PyAny>, storage_options: Any) -> PyResult<Vec<String>> {
    let location = Place::new(url, storage_options)?.location()?;
    let list = move || {
        block_on(location.request(|store, prefix| async move {
            let name = |object: ObjectMeta| {
                let parts = object.location.parts().skip(prefix.parts().count());
                parts.map(|part| part.as_ref().to_owned()).collect::<Vec<_>>().join("/")
            };
            store.list(Some(&prefix)).map_ok(name).try_collect().await
        }))
    };
    interruptible(url.py(), || list().or_raise())
}
