//! An open dataset.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bifolio::Dataset;
use pyo3::prelude::*;

use super::Settings;
use crate::errors::OrRaise;
use crate::fork::ProcessOwned;
use crate::interrupt::interruptible;
use crate::place::Places;

pub struct DatasetHandle {
    pub places: Arc<Places>,
    pub settings: Settings,
    pub is_remote: bool,
    /// Locked only with the GIL, and so never at a fork.
    dataset: Mutex<ProcessOwned<Dataset>>,
}

impl DatasetHandle {
    /// Lists the files, unless it is given the `state` of a dataset that has.
    pub fn open(
        py: Python,
        places: Places,
        settings: Settings,
        state: Option<&[u8]>,
    ) -> PyResult<Self> {
        let dataset = open(py, &places, settings, state)?;
        Ok(Self::new(dataset, Arc::new(places), settings))
    }

    pub fn new(dataset: Dataset, places: Arc<Places>, settings: Settings) -> Self {
        let is_remote = dataset.shards().iter().any(|shard| shard.location().is_remote());
        Self { places, settings, is_remote, dataset: Mutex::new(ProcessOwned::new(dataset)) }
    }

    fn lock(&self, _: Python) -> MutexGuard<'_, ProcessOwned<Dataset>> {
        self.dataset.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The dataset for what is known of it without a request. It may be that of a parent process.
    pub fn facts(&self, py: Python) -> Dataset {
        self.lock(py).peek().clone()
    }

    /// The dataset for this process. The child of a fork needs connections of its own.
    pub fn dataset(&self, py: Python) -> PyResult<Dataset> {
        let dataset = self.facts(py);
        if !self.is_remote || self.lock(py).own().is_some() {
            return Ok(dataset);
        }
        let own = open(py, &self.places, self.settings, Some(&dataset.to_bytes().or_raise()?))?;
        *self.lock(py) = ProcessOwned::new(own.clone());
        Ok(own)
    }
}

fn open(
    py: Python,
    places: &Places,
    settings: Settings,
    state: Option<&[u8]>,
) -> PyResult<Dataset> {
    interruptible(py, || match state {
        Some(state) => {
            Dataset::from_bytes(state, places.locations()?, settings.options()).or_raise()
        }
        None => Dataset::open_all(places.locations()?, settings.options()).or_raise(),
    })
}
