//! Runs jobs ahead of their consumer, within a budget, and yields their results in order.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};

use super::scheduler::Scheduler;
use crate::pool::Crew;
use crate::{Error, Result};

/// A job that has been started, and the memory that its result will take.
pub type Started<T> = (BoxFuture<'static, Result<T>>, u64);

pub struct Ordered<T> {
    /// Polling this starts the next job.
    jobs: Option<BoxStream<'static, Result<Started<T>>>>,
    running: VecDeque<Started<T>>,
    /// What ended `jobs`, to be reported after the results before it.
    failure: Option<Error>,
    budget: u64,
    /// How many jobs may run ahead now, and at most.
    depth: (usize, usize),
    /// Outlives `jobs`, or the last of them would be cancelled.
    _crew: Arc<Crew>,
}

impl<T> Ordered<T> {
    /// With `may_stop`, it runs further ahead only as results are taken.
    pub fn new(
        jobs: BoxStream<'static, Result<Started<T>>>,
        scheduler: &Scheduler,
        may_stop: bool,
    ) -> Self {
        let most = if scheduler.crew.threads == 1 { 1 } else { 3 * scheduler.crew.threads };
        Self {
            jobs: Some(jobs),
            running: VecDeque::new(),
            failure: None,
            budget: scheduler.file.options.memory_budget,
            _crew: scheduler.crew.clone(),
            depth: (if may_stop { 1 } else { most }, most),
        }
    }

    /// Results that wait have an eighth of the budget, and more if it takes that to have a second one under way.
    fn has_room(&self) -> bool {
        let held = self.running.iter().map(|job| job.1).fold(0, u64::saturating_add);
        held <= self.budget / if self.running.len() < 2 { 3 } else { 8 }
    }

    fn start_jobs(&mut self, context: &mut Context) {
        while self.running.len() < self.depth.0
            && self.has_room()
            && let Some(Poll::Ready(job)) =
                self.jobs.as_mut().map(|jobs| jobs.poll_next_unpin(context))
        {
            match job {
                Some(Ok(job)) => self.running.push_back(job),
                ended => (self.jobs, self.failure) = (None, ended.and_then(Result::err)),
            }
        }
    }
}

impl<T> Stream for Ordered<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        self.start_jobs(context);
        let Some((task, _)) = self.running.front_mut() else {
            return if self.jobs.is_some() {
                Poll::Pending
            } else {
                Poll::Ready(self.failure.take().map(Err))
            };
        };
        let result = std::task::ready!(task.poll_unpin(context));
        self.running.pop_front();
        self.depth.0 = self.depth.1.min(self.depth.0 + 1);
        Poll::Ready(Some(result))
    }
}
