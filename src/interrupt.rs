//! Stops blocking calls from outside, as Ctrl-C has to.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use crate::Result;

type ShouldStop = Option<Rc<dyn Fn() -> bool>>;

thread_local! {
    static SHOULD_STOP: RefCell<ShouldStop> = const { RefCell::new(None) };
}

/// Runs `work`, whose blocking calls fail with [`io::ErrorKind::Interrupted`] once `should_stop` returns true.
///
/// `should_stop` is called on this thread, with no lock held: between small pieces of work, so it has to be
/// quick, and several times a second during a wait. Once true, it has to stay so. A scan or a writer that was
/// interrupted has failed, and dropping it stops its other threads.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let deadline = Instant::now() + Duration::from_millis(10);
/// let never = std::future::pending::<bifolio::Result<()>>();
/// let result = bifolio::interruptible(move || Instant::now() > deadline, || bifolio::block_on(never));
/// assert_eq!(result.unwrap_err().to_string(), "it was interrupted");
/// ```
pub fn interruptible<T>(should_stop: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    let _outer = Restore(SHOULD_STOP.replace(Some(Rc::new(should_stop))));
    work()
}

/// Fails if this thread is within [`interruptible`] and should stop. Call it in long loops of your own.
pub fn check_interrupt() -> Result<()> {
    // A clone, as the function may itself make interruptible calls.
    let should_stop = SHOULD_STOP.with_borrow(Clone::clone);
    if should_stop.is_some_and(|should_stop| should_stop()) {
        return Err(io::Error::new(io::ErrorKind::Interrupted, "it was interrupted").into());
    }
    Ok(())
}

/// Puts the function of an outer call back, also after a panic.
struct Restore(ShouldStop);

impl Drop for Restore {
    fn drop(&mut self) {
        SHOULD_STOP.set(self.0.take());
    }
}
