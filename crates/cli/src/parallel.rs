//! Work on all cores, with its results in order.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};

/// Takes a few items ahead on the caller's thread, and none after an error.
pub fn map<T: Send + 'static, U: Send + 'static>(
    mut items: impl Iterator<Item = Result<T>>,
    work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<U>> {
    let ahead = 2 * rayon_core::current_num_threads().min(8);
    let work = Arc::new(work);
    let mut results = VecDeque::new();
    let mut has_ended = false;
    std::iter::from_fn(move || {
        while !has_ended && results.len() < ahead {
            let item = items.next();
            has_ended = !matches!(item, Some(Ok(_)));
            let Some(item) = item else { break };
            let work = work.clone();
            let (sender, result) = mpsc::sync_channel(1);
            rayon_core::spawn_fifo(move || _ = sender.send(item.and_then(&*work)));
            results.push_back(result);
        }
        Some(results.pop_front()?.recv().context("a worker was lost").flatten())
    })
}
