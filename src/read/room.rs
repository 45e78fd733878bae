//! A bound on what is held for one batch, counted as it is decoded, since a file's own sizes may lie.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result};

pub struct Room {
    limit: u64,
    used: AtomicU64,
}

impl Room {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: AtomicU64::new(0) }
    }

    pub fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.used())
    }

    /// Fails with [`crate::ErrorKind::LimitExceeded`], after which fewer rows at a time may do.
    #[inline]
    pub fn take(&self, bytes: u64) -> Result<()> {
        if bytes > self.left() {
            return Err(self.exceeded());
        }
        self.used.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    pub fn share(&self) -> Share<'_> {
        Share { room: self, size: 0, taken: 0 }
    }

    pub fn exceeded(&self) -> Error {
        let limit = self.limit;
        Error::limit(format!(
            "it decodes to over {limit} bytes; raise the reader's max_value_bytes"
        ))
    }
}

/// What one growing thing has taken of a room. It tells others only now and then, since an atomic
/// write waits for all the stores of decoding.
pub struct Share<'a> {
    room: &'a Room,
    size: u64,
    taken: u64,
}

impl Share<'_> {
    #[inline]
    pub fn grow_to(&mut self, size: u64) -> Result<()> {
        self.size = self.size.max(size);
        let more = self.size - self.taken;
        if more > self.room.left().min(1 << 20) {
            self.taken = self.size;
            self.room.take(more)?;
        }
        Ok(())
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.room.used.fetch_add(self.size - self.taken, Ordering::Relaxed);
    }
}
