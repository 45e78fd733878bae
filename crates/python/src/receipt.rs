//! `bifolio.Receipt`.

use std::sync::Arc;
use std::time::Duration;

use pyo3::prelude::*;

use crate::arguments::{Any, duration};
use crate::errors::{OrRaise, TimedOutError};
use crate::fork::ProcessOwned;
use crate::interrupt::interruptible;

/// Tells when an append is durable and visible.
#[pyclass(frozen, module = "bifolio")]
pub struct Receipt {
    pub receipt: ProcessOwned<Arc<bifolio_store::Receipt>>,
    pub timeout: Duration,
}

#[pymethods]
impl Receipt {
    /// Wait for up to `timeout` seconds, or the store's own, and raise if the append failed.
    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python, timeout: Any) -> PyResult<()> {
        let receipt = self.receipt.get("a receipt")?;
        let timeout = timeout.map_or(Ok(self.timeout), |seconds| duration("timeout", seconds))?;
        let late = || TimedOutError::new_err("the log didn't take the rows in time, but still may");
        interruptible(py, || receipt.wait_for(timeout).ok_or_else(late)?.or_raise())
    }
}
