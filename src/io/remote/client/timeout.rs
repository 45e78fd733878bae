//! Times each wait for the network, so that a request may take any time as long as data moves.

use std::cell::Cell;
use std::time::Duration;

use object_store::client::{HttpError, HttpErrorKind};

use crate::io::remote::stall::Stalled;

/// A request is given up at this many stalls, whatever retries it has left.
const MOST_STALLS: u32 = 3;

struct Patience {
    timeout: Duration,
    stalls: Cell<u32>,
}

tokio::task_local! {
    /// Clients are shared and time-outs aren't, so a time-out travels with its request.
    static PATIENCE: Patience;
}

/// Sets the time-out for the waits within `request`.
pub async fn with_timeout<T>(timeout: Duration, request: impl Future<Output = T>) -> T {
    PATIENCE.scope(Patience { timeout, stalls: Cell::new(0) }, request).await
}

/// Waits for one step of a request, in which `sent_bytes` are sent. A stall is an error that the
/// store retries where that is safe.
pub async fn unless_stalled<T>(
    sent_bytes: usize,
    step: impl Future<Output = T>,
) -> Result<T, HttpError> {
    // A caller may read a body that a request has returned, and then on any executor.
    let Ok(timeout) = PATIENCE.try_with(|patience| patience.timeout) else {
        return Ok(step.await);
    };
    if PATIENCE.with(|patience| patience.stalls.get()) >= MOST_STALLS {
        // No store retries this kind.
        return Err(HttpError::new(HttpErrorKind::Unknown, Stalled(timeout)));
    }
    // The HTTP client doesn't tell how far it has got with sending, so each MiB gets the time again.
    let mebibytes = u32::try_from(sent_bytes >> 20).unwrap_or(u32::MAX);
    let allowed = timeout.saturating_mul(mebibytes.saturating_add(1));
    tokio::time::timeout(allowed, step).await.map_err(|_| {
        _ = PATIENCE.try_with(|patience| patience.stalls.update(|stalls| stalls + 1));
        HttpError::new(HttpErrorKind::Timeout, Stalled(allowed))
    })
}
