//! State that the child of a fork must not share with its parent.
//!
//! The child has none of its parent's threads, and a lock that one of them held stays held for good. So
//! whatever outlives a call is either [`PerProcess`], or is made lazily without a lock, by `once_cell::race`.

use std::sync::OnceLock;

use once_cell::race::OnceBox;

use crate::kernel::process_id;

/// A value with threads or locks, which each process makes for itself.
pub struct PerProcess<T>(OnceBox<Owned<T>>);

struct Owned<T> {
    process: u32,
    value: OnceLock<T>,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub fn get(&self, make: impl FnOnce() -> T) -> &T {
        let process = process_id();
        let claim = || Box::new(Owned { process, value: OnceLock::new(), child: Self::new() });
        let mut owned = self.0.get_or_init(claim);
        while owned.process != process {
            owned = owned.child.0.get_or_init(claim);
        }
        owned.value.get_or_init(make)
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // A thread of the parent may have been halfway through changing it.
        if self.process != process_id() {
            std::mem::forget(self.value.take());
        }
    }
}
