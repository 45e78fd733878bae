//! A scan or a writer, which threads use in turns.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use pyo3::prelude::*;

use crate::errors::{OrRaise, invalid};
use crate::fork::ProcessOwned;
use crate::interrupt::PATIENCE;

/// A mutex whose wait can be interrupted, and which never waits for a thread that can't let go of it: the
/// same one, from a signal's handler, or one that a fork has left behind. Use it without the GIL.
pub struct Exclusive<T> {
    /// What errors call it.
    name: &'static str,
    shared: ProcessOwned<Arc<Shared<T>>>,
}

struct Shared<T> {
    state: Mutex<State<T>>,
    turn_ended: Condvar,
}

struct State<T> {
    /// `None` during a turn, and once it is discarded.
    value: Option<T>,
    /// Whose turn it is.
    user: Option<ThreadId>,
    is_discarded: bool,
}

/// Lets the next thread in when it is dropped, also by a panic.
struct Turn<'a, T>(&'a Shared<T>);

impl<T> Exclusive<T> {
    pub fn new(name: &'static str, value: T) -> Self {
        let state = State { value: Some(value), user: None, is_discarded: false };
        let shared = Shared { state: Mutex::new(state), turn_ended: Condvar::new() };
        Self { name, shared: ProcessOwned::new(Arc::new(shared)) }
    }

    /// Waits for this thread's turn and runs `work`, or returns `None` if the value was discarded.
    /// Work that fails by an interrupt discards it, as it may have done only part of a step.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> PyResult<R>) -> PyResult<Option<R>> {
        let Turn(shared) = &self.wait_for_turn()?;
        let Some(mut value) = shared.lock().value.take() else { return Ok(None) };
        let result = work(&mut value);
        let was_interrupted = result.is_err() && bifolio::check_interrupt().is_err();
        let mut state = shared.lock();
        if !state.is_discarded && !was_interrupted {
            state.value = Some(value);
        }
        result.map(Some)
    }

    /// Drops the value now, or when the turn of the thread that has it ends.
    pub fn discard(&self) {
        let Ok(shared) = self.shared.get(self.name) else { return };
        let mut state = shared.lock();
        state.is_discarded = true;
        let value = state.value.take();
        drop(state);
        drop(value);
    }

    fn wait_for_turn(&self) -> PyResult<Turn<'_, T>> {
        let name = self.name;
        let shared = self.shared.get(name)?;
        let this_thread = thread::current().id();
        loop {
            let mut state = shared.lock();
            match state.user {
                None => {
                    state.user = Some(this_thread);
                    return Ok(Turn(shared));
                }
                Some(user) if user == this_thread => {
                    return Err(invalid(format!("{name} can't be used from within its own call")));
                }
                Some(_) => drop(shared.turn_ended.wait_timeout(state, PATIENCE)),
            }
            bifolio::check_interrupt().or_raise()?;
        }
    }
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        self.0.lock().user = None;
        self.0.turn_ended.notify_one();
    }
}
