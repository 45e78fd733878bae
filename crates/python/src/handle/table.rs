//! A snapshot of a store's table.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bifolio::ReaderOptions;
use bifolio_store::{Store, StoreOptions, Table};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::fork::ProcessOwned;
use crate::interrupt::interruptible;
use crate::place::Place;

/// How a store was opened.
pub struct Origin {
    pub place: Place,
    pub is_remote: bool,
    pub mmap: bool,
    pub max_value_bytes: usize,
}

pub struct TableHandle {
    /// Locked only with the GIL, and so never at a fork.
    snapshot: Mutex<ProcessOwned<Table>>,
    pub origin: Arc<Origin>,
}

impl TableHandle {
    pub fn new(snapshot: Table, origin: Arc<Origin>) -> Self {
        Self { snapshot: Mutex::new(ProcessOwned::new(snapshot)), origin }
    }

    fn lock(&self, _: Python) -> MutexGuard<'_, ProcessOwned<Table>> {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The snapshot for what is known of it without a lock or a request. It may be that of a parent process.
    pub fn facts(&self, py: Python) -> Table {
        self.lock(py).peek().clone()
    }

    /// The snapshot for this process. The child of a fork makes its own, as if it had been sent a pickle.
    pub fn snapshot(&self, py: Python) -> PyResult<Table> {
        if let Some(own) = self.lock(py).own() {
            return Ok(own.clone());
        }
        let inherited = self.facts(py);
        let Origin { place, mmap, max_value_bytes, .. } = &*self.origin;
        let reading = ReaderOptions::default().mmap(*mmap).max_value_bytes(*max_value_bytes);
        let own = interruptible(py, || {
            let store = Store::open(
                place.location()?,
                StoreOptions::default().read_only(true).reading(reading),
            );
            store.and_then(|store| store.table_from_bytes(&inherited.to_bytes())).or_raise()
        })?;
        *self.lock(py) = ProcessOwned::new(own.clone());
        Ok(own)
    }
}
