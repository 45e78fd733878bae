//! The id of this process, without a system call each time.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

/// Zero until it is known.
static ID: AtomicU32 = AtomicU32::new(0);

/// What [`std::process::id`] gives. A lookup in many files asks hundreds of times.
#[inline]
pub fn process_id() -> u32 {
    match ID.load(Ordering::Relaxed) {
        0 => ask_system(),
        known => known,
    }
}

#[cold]
fn ask_system() -> u32 {
    static HEARS_OF_FORKS: AtomicBool = AtomicBool::new(false);
    let id = std::process::id();
    // Threads that race may each add the handler, which does no harm.
    if HEARS_OF_FORKS.load(Ordering::Acquire) || forget_after_forks() {
        HEARS_OF_FORKS.store(true, Ordering::Release);
        ID.store(id, Ordering::Relaxed);
    }
    id
}

#[cfg(unix)]
fn forget_after_forks() -> bool {
    extern "C" fn forget() {
        ID.store(0, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, which the child of a fork may do.
    unsafe { libc::pthread_atfork(None, None, Some(forget)) == 0 }
}

#[cfg(not(unix))]
fn forget_after_forks() -> bool {
    true
}
