//! Python's file objects as places to read from and write to. `bifolio/_file_objects.py` makes their calls.

use std::io::{self, Write};

use bifolio::{Location, ReadAt};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

const MODULE: &str = "bifolio._file_objects";

/// Whether `place` is a file object with that method. Some paths have such methods too, but can't be closed.
pub fn is_one(place: &Bound<PyAny>, method: &str) -> PyResult<bool> {
    if place.is_instance_of::<PyString>() || !place.hasattr(method)? {
        return Ok(false);
    }
    Ok(place.hasattr("closed")? || !place.hasattr("__fspath__")?)
}

/// An adapter, which any thread may call.
pub struct FileObject(Py<PyAny>);

impl FileObject {
    fn new(class: &str, object: &Bound<PyAny>) -> PyResult<(String, Self)> {
        let adapter = object.py().import(MODULE)?.call_method1(class, (object,))?;
        Ok((adapter.getattr("name")?.extract()?, Self(adapter.unbind())))
    }

    /// One to write to, and its name.
    pub fn sink(object: &Bound<PyAny>) -> PyResult<(String, Self)> {
        Self::new("Sink", object)
    }

    fn call<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> io::Result<T> {
        let called = Python::try_attach(|py| {
            call(self.0.bind(py)).map_err(|error| {
                // Only the handler of a signal raises that, and it has to reach the caller as it is.
                if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                    _ = py
                        .import("_thread")
                        .and_then(|module| module.call_method0("interrupt_main"));
                }
                io::Error::other(error.to_string())
            })
        });
        called.unwrap_or_else(|| Err(io::Error::other("Python is shutting down")))
    }
}

pub fn location(object: &Bound<PyAny>) -> PyResult<Location> {
    let (name, source) = FileObject::new("Source", object)?;
    Ok(Location::from_source(name, source))
}

impl ReadAt for FileObject {
    fn size(&self) -> io::Result<u64> {
        self.call(|source| source.call_method0("size")?.extract())
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let is_whole = self.call(|source| {
            let bytes = source.call_method1("read_at", (offset, buffer.len()))?;
            let bytes: &[u8] = bytes.extract()?;
            let is_whole = bytes.len() == buffer.len();
            if is_whole {
                buffer.copy_from_slice(bytes);
            }
            Ok(is_whole)
        })?;
        if is_whole { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Write for FileObject {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.call(|sink| {
            sink.call_method1("write_all", (PyBytes::new(sink.py(), bytes),)).map(|_| bytes.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.call(|sink| sink.call_method0("flush").map(drop))
    }
}
