//! The outcome of an append that doesn't wait.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use crate::sync::INTERRUPT_INTERVAL;
use crate::{Error, Result, lock};

#[derive(Default)]
pub struct Completion {
    state: Mutex<CompletionState>,
    settled: Condvar,
}

#[derive(Default)]
struct CompletionState {
    outcome: Option<Result<()>>,
    is_seen: bool,
    waker: Option<Waker>,
}

impl CompletionState {
    fn see(&mut self) -> Option<Result<()>> {
        self.is_seen = self.outcome.is_some();
        self.outcome.clone()
    }
}

impl Completion {
    pub fn settle(&self, outcome: Result<()>) {
        let mut state = lock(&self.state);
        state.outcome = Some(outcome);
        let waker = state.waker.take();
        drop(state);
        self.settled.notify_all();
        waker.into_iter().for_each(Waker::wake);
    }

    fn wait_for(&self, time: Duration) -> Option<Result<()>> {
        let is_pending = |state: &mut CompletionState| state.outcome.is_none();
        let waited = self.settled.wait_timeout_while(lock(&self.state), time, is_pending);
        waited.unwrap_or_else(PoisonError::into_inner).0.see()
    }

    pub fn unseen_failure(&self) -> Option<Error> {
        let state = lock(&self.state);
        state.outcome.clone().filter(|_| !state.is_seen)?.err()
    }
}

/// Tells when an append is durable and visible. Wait on it, or await it, which has no deadline.
///
/// Dropping it doesn't cancel the append. If that fails, the next flush or close says so.
pub struct Receipt {
    pub(super) completion: Arc<Completion>,
    pub(super) timeout: Duration,
}

impl Receipt {
    pub(crate) fn done() -> Self {
        let completion = Arc::new(Completion::default());
        completion.settle(Ok(()));
        Self { completion, timeout: Duration::ZERO }
    }

    /// Waits for up to the store's time-out. After an error of the storage or a time-out, the rows may
    /// yet be stored, all of them or none.
    pub fn wait(&self) -> Result<()> {
        self.wait_for(self.timeout).unwrap_or_else(|| {
            let message =
                format!("the log didn't take the rows within {:?}, but still may", self.timeout);
            Err(io::Error::new(io::ErrorKind::TimedOut, message).into())
        })
    }

    /// The outcome, if there is one within that time. An [interrupt](bifolio::interruptible) ends the wait
    /// with its error, and the rows may yet be stored.
    pub fn wait_for(&self, time: Duration) -> Option<Result<()>> {
        let start = Instant::now();
        loop {
            let left = time.saturating_sub(start.elapsed());
            let outcome = self.completion.wait_for(left.min(INTERRUPT_INTERVAL));
            if outcome.is_some() || left.is_zero() {
                return outcome;
            }
            if let Err(interrupt) = bifolio::check_interrupt() {
                return Some(Err(interrupt.into()));
            }
        }
    }
}

impl Future for Receipt {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let mut state = lock(&self.completion.state);
        state.waker = Some(context.waker().clone());
        state.see().map_or(Poll::Pending, Poll::Ready)
    }
}
