//! Tells a request that has stalled from one that is only long.

use std::error::Error;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::sync::Notify;

/// Nothing arrived for this long.
#[derive(Debug, thiserror::Error)]
#[error("the request timed out, as nothing arrived for {0:?}")]
pub struct Stalled(pub Duration);

impl Stalled {
    pub fn caused(error: &(dyn Error + 'static)) -> bool {
        std::iter::successors(Some(error), |&cause| cause.source()).any(|cause| cause.is::<Self>())
    }
}

/// Waits for a request to a store whose traffic can't be seen. Whatever it receives wakes it, so it
/// has stalled once nothing has woken it for `timeout`.
pub async fn while_active<T>(timeout: Duration, request: impl Future<Output = T>) -> io::Result<T> {
    let activity = Arc::new(Activity(Notify::new()));
    let waker = Waker::from(activity.clone());
    let mut request = pin!(request);
    loop {
        if let Poll::Ready(output) = request.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(output);
        }
        if tokio::time::timeout(timeout, activity.0.notified()).await.is_err() {
            return Err(io::Error::new(io::ErrorKind::TimedOut, Stalled(timeout)));
        }
        // A request that wakes itself must not keep the thread.
        tokio::task::coop::consume_budget().await;
    }
}

struct Activity(Notify);

impl Wake for Activity {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}
