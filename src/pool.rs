//! The one pool of threads that all CPU work runs on, and each operation's share of it.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// A value that owns threads, and so is made anew in the child of a fork, which has none of them.
pub struct PerProcess<T>(OnceLock<Box<(u32, T, PerProcess<T>)>>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn get(&self, make: impl Fn() -> T) -> &T {
        let process = std::process::id();
        let (owner, value, next) =
            &**self.0.get_or_init(|| Box::new((process, make(), Self::new())));
        if *owner == process { value } else { next.get(make) }
    }
}

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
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
/// Dropping it cancels those that haven't started.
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

    /// Runs `future` on this thread, and this crew's jobs while it waits.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        thread_local! {
            static SIGNAL: Arc<Signal> = Arc::new(Signal(thread::current(), AtomicBool::new(false)));
        }
        let signal = SIGNAL.with(Arc::clone);
        let (waker, mut future) = (Waker::from(signal.clone()), pin!(future));
        loop {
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
        let cancelled = std::mem::take(&mut lock(&self.queue).jobs);
        drop(cancelled);
    }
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
        if let Some(job) = next_job(queue) {
            job();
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
        while !self.1.load(Ordering::SeqCst) {
            if start.elapsed() < Duration::from_micros(100) {
                thread::yield_now()
            } else {
                thread::park()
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
