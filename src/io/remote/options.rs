//! The settings of requests to an object store.

use std::time::Duration;

/// How requests to an object store are made. The defaults suit S3 and its like.
#[derive(Clone, Debug)]
#[must_use]
pub struct RemoteOptions {
    pub(super) tail_bytes: u64,
    pub(crate) merge_gap: u64,
    pub(crate) request_bytes: u64,
    pub(super) reads_in_flight: usize,
    pub(super) part_bytes: usize,
    pub(super) timeout: Duration,
}

impl Default for RemoteOptions {
    fn default() -> Self {
        Self {
            tail_bytes: 128 << 10,
            merge_gap: 128 << 10,
            request_bytes: 16 << 20,
            reads_in_flight: 64,
            part_bytes: 16 << 20,
            timeout: Duration::from_secs(120),
        }
    }
}

impl RemoteOptions {
    /// How much of a file's end opening reads, in the hope of getting all its metadata: 128 KiB.
    pub fn tail_bytes(self, bytes: usize) -> Self {
        Self { tail_bytes: bytes.max(crate::format::FOOTER_LEN) as u64, ..self }
    }

    /// The largest gap between two wanted ranges that is read rather than skipped: 128 KiB.
    pub fn merge_gap(self, bytes: usize) -> Self {
        Self { merge_gap: bytes as u64, ..self }
    }

    /// The size at which ranges stop being merged into one request: 16 MiB.
    pub fn request_bytes(self, bytes: usize) -> Self {
        Self { request_bytes: bytes as u64, ..self }
    }

    /// The most reads of one file that are under way at once: 64.
    pub fn reads_in_flight(self, reads: usize) -> Self {
        Self { reads_in_flight: reads.clamp(1, 1 << 16), ..self }
    }

    /// The size of an upload's parts: 16 MiB. S3 takes up to 10,000 parts of at least 5 MiB.
    pub fn part_bytes(self, bytes: usize) -> Self {
        Self { part_bytes: bytes.max(1), ..self }
    }

    /// How long the store may be silent while a request waits for it: two minutes. A request that
    /// keeps getting data may take any time.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}
