//! Lets Ctrl-C through. Python runs its handler only when we hand control back or ask it to.

use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use crate::errors::OrRaise;

/// How long a signal waits for its handler.
pub const PATIENCE: Duration = Duration::from_millis(50);

/// Whether a filter could take a noticeable time to find the next batch in so much data.
pub fn is_long_to_search(rows: u64, bytes: u64) -> bool {
    rows > 1 << 25 || bytes > 1 << 28
}

/// Runs `work` without the GIL. If it `may_be_long` it gets a thread of its own, and is left to end there
/// when a signal's handler raises. So it must be safe to abandon, and hold nothing of Python's.
pub fn interruptible<T: Send + 'static>(
    py: Python,
    may_be_long: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    if !may_be_long {
        return Ok(py.detach(work));
    }
    // Nothing is sent: the sender is dropped when the work ends, even by a panic.
    let (running, ended) = channel::<()>();
    let worker = thread::Builder::new().name("bifolio-call".into()).spawn(move || {
        let _running = running;
        work()
    });
    let worker = worker.map_err(bifolio::Error::from).or_raise()?;
    py.detach(move || {
        while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            Python::attach(|py| py.check_signals())?;
        }
        Ok(worker.join().unwrap_or_else(|bug| resume_unwind(bug)))
    })
}
