//! Locks, and waits for other threads.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a caller waits before it checks for an interrupt.
pub const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

/// Locks what stays consistent even if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wakes threads that wait on state behind other locks. It counts its events, so that none is missed.
#[derive(Default)]
pub struct EventCount {
    count: Mutex<u64>,
    changed: Condvar,
}

impl EventCount {
    pub fn notify(&self) {
        *lock(&self.count) += 1;
        self.changed.notify_all();
    }

    /// Waits for an event after the `seen` ones, and then counts those too.
    pub fn wait(&self, seen: &mut u64, most: Duration) {
        let waited = self.changed.wait_timeout_while(lock(&self.count), most, |it| it == seen);
        *seen = *waited.unwrap_or_else(PoisonError::into_inner).0;
    }
}

/// Tells for how long the work that is left hasn't become less.
#[derive(Default)]
pub struct Watchdog {
    least: u64,
    since: Option<Instant>,
}

impl Watchdog {
    pub fn stalled_for(&mut self, left: u64) -> Duration {
        if self.since.is_none() || left < self.least {
            *self = Self { least: left, since: Some(Instant::now()) };
        }
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
