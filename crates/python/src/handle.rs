//! An open file that follows its user into other processes.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bifolio::{FileReader, Location, ReaderOptions};
use pyo3::prelude::*;

use crate::errors::{OrRaise, invalid};
use crate::fork::Process;
use crate::interrupt::interruptible;
use crate::place::Place;

pub struct Settings {
    pub mmap: bool,
    pub threads: Option<usize>,
    pub memory_budget: Option<usize>,
    pub max_value_bytes: Option<usize>,
}

impl Settings {
    fn options(&self) -> ReaderOptions {
        let options = ReaderOptions::default().mmap(self.mmap);
        let options = self.threads.into_iter().fold(options, ReaderOptions::threads);
        let options = self.memory_budget.into_iter().fold(options, ReaderOptions::memory_budget);
        self.max_value_bytes.into_iter().fold(options, ReaderOptions::max_value_bytes)
    }
}

/// `None` once it is closed.
type Opened = Option<(Process, Arc<FileReader>)>;

pub struct Handle {
    pub place: Place,
    pub settings: Settings,
    pub location: Location,
    pub size: u64,
    pub num_rows: u64,
    /// By this another process sees that the path has come to name another file.
    pub checksum: u64,
    /// Locked only with the GIL, and so never at a fork.
    opened: Mutex<Opened>,
}

fn open(py: Python, location: Location, settings: &Settings) -> PyResult<FileReader> {
    let (is_remote, options) = (location.as_path().is_none(), settings.options());
    interruptible(py, is_remote, || FileReader::open(location, options))?.or_raise()
}

impl Handle {
    pub fn open(py: Python, place: Place, settings: Settings) -> PyResult<Self> {
        let location = place.location()?;
        let reader = open(py, location.clone(), &settings)?;
        let (size, num_rows, checksum) = (reader.size(), reader.num_rows(), reader.checksum());
        let opened = Mutex::new(Some((Process::current(), Arc::new(reader))));
        Ok(Self { place, settings, location, size, num_rows, checksum, opened })
    }

    pub fn is_remote(&self) -> bool {
        self.location.as_path().is_none()
    }

    pub fn must_be(&self, checksum: u64) -> PyResult<()> {
        if checksum == self.checksum {
            return Ok(());
        }
        let message = format!("{}: the file was replaced while it was open", self.location);
        Err(bifolio::Error::from(io::Error::other(message))).or_raise()
    }

    /// The reader for this process. Hold it for as long as it is in use.
    pub fn reader(&self, py: Python) -> PyResult<Arc<FileReader>> {
        let Some((process, reader)) = self.opened(py).clone() else {
            return Err(invalid(format!("{}: the file is closed", self.location)));
        };
        if process == Process::current() { Ok(reader) } else { self.adopt(py, reader) }
    }

    pub fn close(&self, py: Python) {
        *self.opened(py) = None;
    }

    fn opened(&self, _: Python) -> MutexGuard<'_, Opened> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A local file's descriptor serves the child of a fork too, even if the file has lost its name. But
    /// connections belong to the parent, and a thread of the parent that was reading may have held a lock.
    #[cold]
    fn adopt(&self, py: Python, inherited: Arc<FileReader>) -> PyResult<Arc<FileReader>> {
        let reopen = || {
            let reader = open(py, self.place.location()?, &self.settings)?;
            self.must_be(reader.checksum()).map(|()| Arc::new(reader))
        };
        let was_in_use = Arc::strong_count(&inherited) > 2;
        let own = match (self.is_remote(), was_in_use) {
            (true, _) => reopen()?,
            (false, true) => reopen().unwrap_or(inherited),
            (false, false) => inherited,
        };
        if let Some(opened) = self.opened(py).as_mut() {
            *opened = (Process::current(), own.clone());
        }
        Ok(own)
    }
}
