//! How a file or a dataset is read.

use bifolio::ReaderOptions;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{Any, optional};

#[derive(Clone, Copy)]
pub struct Settings {
    mmap: bool,
    threads: Option<usize>,
    memory_budget: Option<usize>,
    max_value_bytes: Option<usize>,
}

impl Settings {
    pub fn new(
        mmap: Any,
        threads: Any,
        memory_budget: Any,
        max_value_bytes: Any,
    ) -> PyResult<Self> {
        Ok(Self {
            mmap: optional("mmap", mmap)?.unwrap_or(false),
            threads: optional("threads", threads)?,
            memory_budget: optional("memory_budget", memory_budget)?,
            max_value_bytes: optional("max_value_bytes", max_value_bytes)?,
        })
    }

    pub fn options(&self) -> ReaderOptions {
        let options = ReaderOptions::default().mmap(self.mmap);
        let options = self.threads.into_iter().fold(options, ReaderOptions::threads);
        let options = self.memory_budget.into_iter().fold(options, ReaderOptions::memory_budget);
        self.max_value_bytes.into_iter().fold(options, ReaderOptions::max_value_bytes)
    }

    pub fn keywords<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let keywords = PyDict::new(py);
        keywords.set_item("mmap", self.mmap)?;
        keywords.set_item("threads", self.threads)?;
        keywords.set_item("memory_budget", self.memory_budget)?;
        keywords.set_item("max_value_bytes", self.max_value_bytes)?;
        Ok(keywords)
    }
}
