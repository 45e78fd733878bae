//! Tells a process from its parent, without a system call.

use std::sync::atomic::{AtomicU32, Ordering};

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction};

use crate::errors::invalid;

static FORKS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy, PartialEq)]
pub struct Process(u32);

impl Process {
    pub fn current() -> Self {
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// Fails in a child, which has none of the threads and connections that `what` would wait for.
    pub fn must_be_current(self, what: &str) -> PyResult<()> {
        if self != Self::current() {
            return Err(invalid(format!("{what} can't be used in the child of a fork")));
        }
        Ok(())
    }
}

pub fn watch(py: Python) -> PyResult<()> {
    let Some(register) = py.import("os")?.getattr_opt("register_at_fork")? else { return Ok(()) };
    let count =
        PyCFunction::new_closure(py, None, None, |_, _| FORKS.fetch_add(1, Ordering::Relaxed))?;
    register.call((), Some(&[("after_in_child", count)].into_py_dict(py)?)).map(drop)
}
