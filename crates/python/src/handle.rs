//! An open file that follows its user into other processes.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bifolio::{FileReader, Location, ReaderOptions};
use pyo3::prelude::*;

use crate::errors::{OrRaise, invalid};
use crate::fork::ProcessOwned;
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

enum Opened {
    /// Its descriptor serves the child of a fork too, even if the file has lost its name.
    Local(FileReader),
    /// Its connections belong to the process that made them.
    Remote(ProcessOwned<FileReader>),
    Closed,
}

pub struct Handle {
    pub place: Place,
    pub settings: Settings,
    /// The path or the URL, without secrets.
    pub name: String,
    pub size: u64,
    pub num_rows: u64,
    /// By this another process sees that the path has come to name another file.
    pub checksum: u64,
    /// Locked only with the GIL, and so never at a fork.
    opened: Mutex<Opened>,
}

fn open(py: Python, location: Location, settings: &Settings) -> PyResult<FileReader> {
    interruptible(py, || FileReader::open(location, settings.options()).or_raise())
}

impl Handle {
    pub fn open(py: Python, place: Place, settings: Settings) -> PyResult<Self> {
        let location = place.location()?;
        let name = location.to_string();
        let is_local = location.as_path().is_some();
        let reader = open(py, location, &settings)?;
        Ok(Self {
            place,
            settings,
            name,
            size: reader.size(),
            num_rows: reader.num_rows(),
            checksum: reader.checksum(),
            opened: Mutex::new(match is_local {
                true => Opened::Local(reader),
                false => Opened::Remote(ProcessOwned::new(reader)),
            }),
        })
    }

    pub fn must_be(&self, checksum: u64) -> PyResult<()> {
        if checksum == self.checksum {
            return Ok(());
        }
        let message = format!("{}: the file was replaced while it was open", self.name);
        Err(bifolio::Error::from(io::Error::other(message))).or_raise()
    }

    /// The reader for this process.
    pub fn reader(&self, py: Python) -> PyResult<FileReader> {
        let own = match &*self.opened(py) {
            Opened::Local(reader) => Some(reader.clone()),
            Opened::Remote(reader) => reader.own().cloned(),
            Opened::Closed => return Err(invalid(format!("{}: the file is closed", self.name))),
        };
        own.map_or_else(|| self.reconnect(py), Ok)
    }

    pub fn close(&self, py: Python) {
        *self.opened(py) = Opened::Closed;
    }

    fn opened(&self, _: Python) -> MutexGuard<'_, Opened> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cold]
    fn reconnect(&self, py: Python) -> PyResult<FileReader> {
        let reader = open(py, self.place.location()?, &self.settings)?;
        self.must_be(reader.checksum())?;
        if let Opened::Remote(inherited) = &mut *self.opened(py) {
            *inherited = ProcessOwned::new(reader.clone());
        }
        Ok(reader)
    }
}
