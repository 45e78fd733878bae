//! An open file.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bifolio::{FileReader, Location};
use pyo3::prelude::*;

use super::Settings;
use crate::errors::{OrRaise, StorageError, invalid};
use crate::file_object;
use crate::fork::ProcessOwned;
use crate::interrupt::interruptible;
use crate::place::Place;

pub enum FileSource {
    Path(Place),
    Object(Py<PyAny>),
}

impl FileSource {
    fn location(&self, py: Python) -> PyResult<Location> {
        match self {
            Self::Path(place) => place.location(),
            Self::Object(object) => file_object::location(object.bind(py)),
        }
    }
}

enum Opened {
    /// Its descriptor serves the child of a fork too, even if the file has lost its name.
    Local(FileReader),
    /// Its connections belong to the process that made them.
    Remote(ProcessOwned<FileReader>),
    Closed,
}

pub struct FileHandle {
    pub source: FileSource,
    pub is_remote: bool,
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
    interruptible(py, || match FileReader::open(location, settings.options()) {
        Err(error) if error.kind() == bifolio::ErrorKind::Io(io::ErrorKind::IsADirectory) => {
            Err(StorageError::new_err(format!("{error}: bifolio.dataset() opens a folder")))
        }
        opened => opened.or_raise(),
    })
}

impl FileHandle {
    pub fn open(py: Python, source: FileSource, settings: Settings) -> PyResult<Self> {
        let location = source.location(py)?;
        let name = location.to_string();
        let is_remote = location.is_remote();
        let reader = open(py, location, &settings)?;
        Ok(Self {
            source,
            is_remote,
            settings,
            name,
            size: reader.size(),
            num_rows: reader.num_rows(),
            checksum: reader.checksum(),
            opened: Mutex::new(match is_remote {
                true => Opened::Remote(ProcessOwned::new(reader)),
                false => Opened::Local(reader),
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
        // Dropping a file object may run Python, so the lock is let go of first.
        let opened = std::mem::replace(&mut *self.opened(py), Opened::Closed);
        drop(opened);
    }

    fn opened(&self, _: Python) -> MutexGuard<'_, Opened> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cold]
    fn reconnect(&self, py: Python) -> PyResult<FileReader> {
        let reader = open(py, self.source.location(py)?, &self.settings)?;
        self.must_be(reader.checksum())?;
        if let Opened::Remote(inherited) = &mut *self.opened(py) {
            *inherited = ProcessOwned::new(reader.clone());
        }
        Ok(reader)
    }
}
