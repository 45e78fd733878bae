//! Runs jobs ahead of their consumer, within a budget, and yields their results in order.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};

use crate::budget::ReadBudget;
use crate::pool::JobQueue;
use crate::read::fetch::Scheduler;
use crate::{Error, Result};

/// A job that has been started.
pub struct Started<T> {
    pub result: BoxFuture<'static, Result<T>>,
    /// What its result will take.
    pub memory: u64,
}

pub struct Ordered<T> {
    /// Polling this starts the next job.
    jobs: Option<BoxStream<'static, Result<Started<T>>>>,
    running: VecDeque<Started<T>>,
    /// What ended `jobs`, to be reported after the results before it.
    failure: Option<Error>,
    budget: ReadBudget,
    /// How many jobs may run ahead now, and at most.
    depth: usize,
    max_depth: usize,
    /// Outlives `jobs`, or the last of them would be cancelled.
    _queue: Arc<JobQueue>,
}

impl<T> Ordered<T> {
    /// With `may_stop`, it runs further ahead only as results are taken.
    pub fn new(
        jobs: BoxStream<'static, Result<Started<T>>>,
        scheduler: &Scheduler,
        may_stop: bool,
    ) -> Self {
        let max_depth = if scheduler.jobs.threads == 1 { 1 } else { 3 * scheduler.jobs.threads };
        Self {
            jobs: Some(jobs),
            running: VecDeque::new(),
            failure: None,
            budget: scheduler.file.options.budget,
            depth: if may_stop { 1 } else { max_depth },
            max_depth,
            _queue: scheduler.jobs.clone(),
        }
    }

    fn may_start_job(&self) -> bool {
        let held = self.running.iter().map(|job| job.memory).fold(0, u64::saturating_add);
        self.running.len() < self.depth && held <= self.budget.waiting_results(self.running.len())
    }

    fn start_jobs(&mut self, context: &mut Context) {
        while self.may_start_job()
            && let Some(jobs) = &mut self.jobs
            && let Poll::Ready(job) = jobs.poll_next_unpin(context)
        {
            match job {
                Some(Ok(job)) => self.running.push_back(job),
                ended => {
                    self.jobs = None;
                    self.failure = ended.and_then(Result::err);
                }
            }
        }
    }
}

impl<T> Stream for Ordered<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        self.start_jobs(context);
        let Some(job) = self.running.front_mut() else {
            return if self.jobs.is_some() {
                Poll::Pending
            } else {
                Poll::Ready(self.failure.take().map(Err))
            };
        };
        let result = std::task::ready!(job.result.poll_unpin(context));
        self.running.pop_front();
        self.depth = self.max_depth.min(self.depth + 1);
        Poll::Ready(Some(result))
    }
}
