//! The one pool of threads that all CPU work runs on, and each operation's share of it.

use std::collections::VecDeque;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use once_cell::race::OnceNonZeroUsize;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::interrupt::{check_interrupt, interruptible};
use crate::process::PerProcess;
use crate::{Error, Result};

/// How long a blocking caller waits before it checks for an interrupt.
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

pub fn cores() -> usize {
    static CORES: OnceNonZeroUsize = OnceNonZeroUsize::new();
    CORES.get_or_init(|| thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN)).get()
}

/// `None` if the system refuses threads.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: PerProcess<Option<ThreadPool>> = PerProcess::new();
    let builder =
        || ThreadPoolBuilder::new().num_threads(cores()).thread_name(|n| format!("bifolio-{n}"));
    POOL.get(|| builder().build().ok()).as_ref()
}

/// Locks what stays consistent even if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How an operation's caller waits.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// In [`Crew::block_on`], where it runs jobs too.
    Blocking,
    /// On an executor, whose thread has other things to do.
    Async,
}

/// The jobs of one scan or one writer. They start in order, on a bounded number of threads.
/// Dropping it cancels those that haven't started, and interrupts the others.
pub struct Crew {
    pub caller: Caller,
    pub threads: usize,
    queue: Arc<Mutex<Queue>>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    /// The pool's threads that work on this queue now.
    workers: usize,
    has_hired: bool,
    is_cancelled: Arc<AtomicBool>,
}

pub struct Job(Box<dyn FnOnce() + Send>);

impl Job {
    pub fn new<T: Send + 'static>(
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> (Self, Task<T>) {
        let (sender, receiver) = oneshot::channel();
        let job = move || {
            if !sender.is_canceled() {
                _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
            }
        };
        (Self(Box::new(job)), Task(receiver))
    }
}

/// The result of a job.
pub struct Task<T>(oneshot::Receiver<thread::Result<Result<T>>>);

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Poll::Ready(match ready!(Pin::new(&mut self.0).poll(context)) {
            Ok(outcome) => outcome.unwrap_or_else(|bug| resume_unwind(bug)),
            Err(oneshot::Canceled) => Err(Error::invalid("the operation was cancelled")),
        })
    }
}

impl Crew {
    /// A blocking caller is one of the `threads`.
    pub fn new(threads: Option<usize>, caller: Caller) -> Self {
        Self {
            caller,
            threads: threads.unwrap_or_else(cores).clamp(1, 1024),
            queue: Arc::default(),
        }
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Task<T> {
        let (job, task) = Job::new(work);
        self.start(job);
        task
    }

    pub fn start(&self, job: Job) {
        let mut queue = lock(&self.queue);
        queue.jobs.push_back(job);
        // Waking a thread takes longer than a small lookup, so a lone job is left to the caller.
        let helps = self.caller == Caller::Blocking;
        let is_lone = helps && !queue.has_hired && queue.jobs.len() == 1;
        if !is_lone && queue.workers + usize::from(helps) < self.threads {
            (queue.workers, queue.has_hired) = (queue.workers + 1, true);
            drop(queue);
            hire(self.queue.clone());
        }
    }

    /// Runs `future` on this thread, and this crew's jobs while it waits. An interrupt ends it.
    pub fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        thread_local! {
            static SIGNAL: Arc<Signal> = Arc::new(Signal(thread::current(), AtomicBool::new(false)));
        }
        let signal = SIGNAL.with(Arc::clone);
        let (waker, mut future) = (Waker::from(signal.clone()), pin!(future));
        loop {
            check_interrupt()?;
            signal.1.store(false, Ordering::SeqCst);
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            match next_job(lock(&self.queue)) {
                Some(job) => job(),
                None => signal.wait(),
            }
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        let mut queue = lock(&self.queue);
        queue.is_cancelled.store(true, Ordering::Relaxed);
        let cancelled = std::mem::take(&mut queue.jobs);
        drop(queue);
        drop(cancelled);
    }
}

/// Waits for a future on this thread, with no runtime, unless it is [interrupted](interruptible).
pub fn block_on<T, E: From<Error>>(future: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    Crew::new(Some(1), Caller::Blocking).block_on(async { Ok(future.await) })?
}

/// Takes the guard, so that the job runs without the lock.
fn next_job(mut queue: MutexGuard<Queue>) -> Option<Box<dyn FnOnce() + Send>> {
    queue.jobs.pop_front().map(|job| job.0)
}

/// Has the pool run one job and then come back, so that crews take turns.
fn hire(shared: Arc<Mutex<Queue>>) {
    let work = move || {
        let mut queue = lock(&shared);
        queue.workers -= usize::from(queue.jobs.is_empty());
        let is_cancelled = queue.is_cancelled.clone();
        if let Some(job) = next_job(queue) {
            interruptible(move || is_cancelled.load(Ordering::Relaxed), job);
            hire(shared);
        }
    };
    match pool() {
        Some(pool) => pool.spawn_fifo(work),
        None => work(),
    }
}

struct Signal(Thread, AtomicBool);

impl Signal {
    fn wait(&self) {
        // The last job of a short read often ends sooner than a parked thread would wake.
        let start = Instant::now();
        while !self.1.load(Ordering::SeqCst) && start.elapsed() < INTERRUPT_INTERVAL {
            if start.elapsed() < Duration::from_micros(100) {
                thread::yield_now()
            } else {
                thread::park_timeout(INTERRUPT_INTERVAL)
            }
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.1.store(true, Ordering::SeqCst);
        self.0.unpark();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn dropping_a_crew_interrupts_the_jobs_that_are_running() {
        let crew = Crew::new(Some(1), Caller::Async);
        let (start, started) = channel();
        let task = crew.spawn(move || -> Result<()> {
            start.send(()).unwrap();
            loop {
                check_interrupt()?;
                thread::yield_now();
            }
        });
        started.recv().unwrap();
        drop(crew);
        assert_eq!(block_on(task).unwrap_err().to_string(), "it was interrupted");
    }
}
