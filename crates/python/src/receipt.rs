//! `bifolio.Receipt`.

use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::arguments::{Any, duration};
use crate::errors::{OrRaise, timed_out};
use crate::fork::Process;
use crate::interrupt::PATIENCE;

/// Tells when an append is durable and visible.
#[pyclass(frozen, module = "bifolio")]
pub struct Receipt {
    pub receipt: bifolio_store::Receipt,
    pub timeout: Duration,
    pub process: Process,
}

#[pymethods]
impl Receipt {
    /// Wait for up to `timeout` seconds, or the store's own, and raise if the append failed.
    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python, timeout: Any) -> PyResult<()> {
        self.process.must_be_current("a receipt")?;
        let timeout = timeout.map_or(Ok(self.timeout), |seconds| duration("timeout", seconds))?;
        let start = Instant::now();
        loop {
            let left = timeout.saturating_sub(start.elapsed());
            match py.detach(|| self.receipt.wait_for(left.min(PATIENCE))) {
                Some(outcome) => return outcome.or_raise(),
                None if left.is_zero() => {
                    let message = "the log didn't take the rows in time, but still may";
                    return Err(timed_out(message.into()));
                }
                None => py.check_signals()?,
            }
        }
    }
}
