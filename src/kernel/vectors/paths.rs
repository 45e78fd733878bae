//! Lets a test run a kernel as a CPU with narrower vectors would.

#[cfg(not(test))]
#[inline(always)]
pub fn is_allowed(_bits: u32) -> bool {
    true
}

#[cfg(test)]
thread_local!(static WIDEST: std::cell::Cell<u32> = const { std::cell::Cell::new(512) });

#[cfg(test)]
pub fn is_allowed(bits: u32) -> bool {
    bits <= WIDEST.get()
}

/// Runs a test as a CPU without vectors would, as one with 256 bits of them would, and as this one does.
#[cfg(test)]
pub fn on_each_path(mut test: impl FnMut()) {
    for bits in [0, 256, 512] {
        WIDEST.set(bits);
        test();
    }
}
