//! Runs calls without the GIL, and stops them for Ctrl-C or for lack of memory.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use pyo3::prelude::*;

use crate::allocator::refill_reserve;
use crate::errors::{OrRaise, invalid, out_of_memory};

/// How long a signal waits for its handler. Getting the GIL back can take long, so it isn't done more often.
pub const PATIENCE: Duration = Duration::from_millis(50);

/// Why a call has to stop.
enum Stop {
    /// What the handler of a signal raised.
    Signal(PyErr),
    OutOfMemory,
}

struct Watch {
    signals_checked: Cell<Instant>,
    stop: OnceCell<Stop>,
}

impl Watch {
    fn should_stop(&self) -> bool {
        if self.stop.get().is_none()
            && let Some(stop) = self.find_reason()
        {
            _ = self.stop.set(stop);
        }
        self.stop.get().is_some()
    }

    fn find_reason(&self) -> Option<Stop> {
        if !refill_reserve() {
            return Some(Stop::OutOfMemory);
        }
        if self.signals_checked.get().elapsed() < PATIENCE {
            return None;
        }
        // Python runs a signal's handler only when it is asked to.
        let handled = Python::try_attach(|py| py.check_signals());
        self.signals_checked.set(Instant::now());
        handled?.err().map(Stop::Signal)
    }
}

/// Runs `work` on this thread, without the GIL. If that is stopped, the reason takes the place of its error.
pub fn interruptible<T: Send>(
    py: Python,
    work: impl FnOnce() -> PyResult<T> + Send,
) -> PyResult<T> {
    let (result, stop) = py.detach(|| {
        let watch =
            Rc::new(Watch { signals_checked: Cell::new(Instant::now()), stop: OnceCell::new() });
        let watching = watch.clone();
        let result = bifolio::interruptible(move || watching.should_stop(), work);
        (result, Rc::into_inner(watch).and_then(|watch| watch.stop.into_inner()))
    });
    match stop {
        Some(Stop::Signal(raised)) => Err(raised),
        Some(Stop::OutOfMemory) if result.is_err() => Err(out_of_memory()),
        _ => result,
    }
}

/// For each item of a loop that needs the GIL: runs the handlers of signals, and now and then other threads.
pub fn yield_to_python(py: Python, item: usize) -> PyResult<()> {
    if (item + 1).is_multiple_of(1 << 16) {
        py.detach(|| ());
    }
    py.check_signals()
}

/// [`interruptible`] for another crate's code, which can't be stopped. It runs on a thread of its own, and is
/// left to end there.
pub fn abandonable<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    /// That of a main thread.
    const STACK_BYTES: usize = 8 << 20;
    let (sender, receiver) = oneshot::channel();
    let builder = thread::Builder::new().name("bifolio-call".into()).stack_size(STACK_BYTES);
    builder.spawn(move || drop(sender.send(work()))).or_raise()?;
    interruptible(py, || {
        let outcome = bifolio::block_on(async { Ok::<_, bifolio::Error>(receiver.await) });
        outcome.or_raise()?.map_err(invalid)
    })
}
