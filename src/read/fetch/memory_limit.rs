//! A bound on what is held for one batch, counted as it is made, since a file's own sizes may lie.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result};

pub struct MemoryLimit {
    limit: u64,
    used: AtomicU64,
}

impl MemoryLimit {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: AtomicU64::new(0) }
    }

    pub fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub fn available(&self) -> u64 {
        self.limit.saturating_sub(self.used())
    }

    /// Fails unless that many more bytes fit.
    #[inline]
    pub fn check(&self, bytes: u64) -> Result<()> {
        if bytes <= self.available() {
            return Ok(());
        }
        let limit = self.limit;
        Err(Error::limit(format!(
            "it decodes to over {limit} bytes; raise the reader's max_value_bytes"
        )))
    }

    #[inline]
    pub fn reserve(&self, bytes: u64) -> Result<()> {
        self.check(bytes)?;
        self.used.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    pub fn reservation(&self) -> Reservation<'_> {
        Reservation { limit: self, size: 0, reserved: 0 }
    }
}

/// The memory of one thing that grows. It tells the limit only now and then, since an atomic write
/// waits for all the stores of decoding.
pub struct Reservation<'a> {
    limit: &'a MemoryLimit,
    size: u64,
    reserved: u64,
}

impl Reservation<'_> {
    #[inline]
    pub fn grow_to(&mut self, size: u64) -> Result<()> {
        self.size = self.size.max(size);
        let more = self.size - self.reserved;
        if more > self.limit.available().min(1 << 20) {
            self.reserved = self.size;
            self.limit.reserve(more)?;
        }
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.limit.used.fetch_add(self.size - self.reserved, Ordering::Relaxed);
    }
}
