//! Keeps the child of a fork away from the threads, locks and connections of its parent.

use std::sync::atomic::{AtomicU32, Ordering};

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction};

use crate::errors::invalid;

/// Tells a process from its parent, without a system call.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// A reference-counted value that only the process that made it may use. A child doesn't even drop it, as that
/// could wait for a lock too.
pub struct ProcessOwned<T: Clone> {
    value: T,
    forks: u32,
}

impl<T: Clone> ProcessOwned<T> {
    pub fn new(value: T) -> Self {
        Self { value, forks: FORKS.load(Ordering::Relaxed) }
    }

    /// The value, unless it is inherited.
    pub fn own(&self) -> Option<&T> {
        (self.forks == FORKS.load(Ordering::Relaxed)).then_some(&self.value)
    }

    /// The same, with an error that calls it `name`.
    pub fn get(&self, name: &str) -> PyResult<&T> {
        self.own().ok_or_else(|| invalid(format!("{name} can't be used in the child of a fork")))
    }

    /// The value in any process, for what takes no lock and makes no request.
    pub fn peek(&self) -> &T {
        &self.value
    }
}

impl<T: Clone> Drop for ProcessOwned<T> {
    fn drop(&mut self) {
        if self.own().is_none() {
            std::mem::forget(self.value.clone());
        }
    }
}

pub fn watch(py: Python) -> PyResult<()> {
    let Some(register) = py.import("os")?.getattr_opt("register_at_fork")? else { return Ok(()) };
    let count =
        PyCFunction::new_closure(py, None, None, |_, _| FORKS.fetch_add(1, Ordering::Relaxed))?;
    register.call((), Some(&[("after_in_child", count)].into_py_dict(py)?)).map(drop)
}
