//! The one pool of threads that encoding and decoding run on, and each operation's queue of jobs.

use std::collections::VecDeque;
use std::num::NonZero;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use async_task::{FallibleTask, Runnable};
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

struct Pool {
    threads: ThreadPool,
    /// The workers that are running, or that wait for a thread.
    workers: AtomicUsize,
}

/// `None` if the system refuses threads.
fn pool() -> Option<&'static Pool> {
    static POOL: PerProcess<Option<Pool>> = PerProcess::new();
    let make = || {
        let builder =
            ThreadPoolBuilder::new().num_threads(cores()).thread_name(|n| format!("bifolio-{n}"));
        Some(Pool { threads: builder.build().ok()?, workers: AtomicUsize::new(0) })
    };
    POOL.get(make).as_ref()
}

/// Locks what stays consistent even if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How an operation's caller waits.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// In [`JobQueue::block_on`], where it runs jobs too.
    Blocking,
    /// On an executor, whose thread has other things to do.
    Async,
}

/// The jobs of one scan or one writer. They start in order, on a bounded number of threads.
/// Dropping it cancels those that haven't started, and interrupts the others.
pub struct JobQueue {
    pub caller: Caller,
    pub threads: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Runnable>,
    /// How many more of the pool's threads may work on these jobs.
    vacancies: usize,
    /// Waking a thread takes longer than a small lookup, so a lone job is left to a blocking caller.
    is_left_to_caller: bool,
    /// A blocking caller that has run out of jobs.
    idle_caller: Option<Waker>,
    is_cancelled: Arc<AtomicBool>,
}

/// The result of a job. Dropping it cancels the job.
pub struct Task<T>(FallibleTask<Result<T>>);

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let result = ready!(Pin::new(&mut self.0).poll(context));
        Poll::Ready(result.unwrap_or_else(|| Err(Error::invalid("the operation was cancelled"))))
    }
}

impl JobQueue {
    /// A blocking caller is one of the `threads`.
    pub fn new(threads: Option<usize>, caller: Caller) -> Self {
        let threads = threads.unwrap_or_else(cores).clamp(1, 1024);
        let is_left_to_caller = caller == Caller::Blocking;
        let vacancies = threads - usize::from(is_left_to_caller);
        let state = State { vacancies, is_left_to_caller, ..State::default() };
        Self { caller, threads, state: Arc::new(Mutex::new(state)) }
    }

    /// Starts a job. While it waits for another, its thread runs the next ones; then it goes first.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let (job, task) = self.spawner().prepare(work);
        enqueue(&self.state, |jobs| jobs.push_back(job));
        task
    }

    /// Maps each item on this thread, with the help of those of this queue's threads that are idle.
    /// Waking one is worth it for `items_a_thread`.
    pub fn map<T, R: Send + Sync>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        items_a_thread: usize,
        map: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let wanted = items.len().saturating_sub(1) / items_a_thread;
        let (Some(pool), helpers @ 1..) = (pool(), self.take_vacancies(wanted)) else {
            return items.map(map).collect();
        };
        let results = Vec::from_iter((0..items.len()).map(|_| OnceLock::new()));
        let remaining = Mutex::new(items.zip(&results));
        let work = || {
            for (item, result) in std::iter::from_fn(|| lock(&remaining).next()) {
                result.get_or_init(|| map(item));
            }
        };
        pool.threads.in_place_scope(|scope| {
            for _ in 0..helpers {
                // As a worker, it gets its turn even if other queues have taken every thread by now.
                pool.workers.fetch_add(1, Ordering::Relaxed);
                scope.spawn(|_| {
                    work();
                    pool.workers.fetch_sub(1, Ordering::Relaxed);
                    self.return_vacancy();
                });
            }
            work();
        });
        drop(remaining);
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Takes up to `wanted`, for as many of the pool's threads as are idle.
    fn take_vacancies(&self, wanted: usize) -> usize {
        let idle =
            pool().map_or(0, |it| cores().saturating_sub(it.workers.load(Ordering::Relaxed)));
        let mut state = lock(&self.state);
        let taken = state.vacancies.min(wanted).min(idle);
        state.vacancies -= taken;
        taken
    }

    /// It goes to a worker if jobs have come meanwhile.
    fn return_vacancy(&self) {
        let mut state = lock(&self.state);
        if state.jobs.is_empty() {
            state.vacancies += 1;
        } else {
            drop(state);
            start_worker(self.state.clone());
        }
    }

    fn cancel(&self) {
        let mut state = lock(&self.state);
        state.is_cancelled.store(true, Ordering::Relaxed);
        let cancelled = std::mem::take(&mut state.jobs);
        drop(state);
        drop(cancelled);
    }

    pub fn spawner(&self) -> Spawner {
        Spawner(Arc::downgrade(&self.state))
    }

    /// Runs `future` on this thread, and this queue's jobs while it waits. An interrupt ends it.
    pub fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        thread_local! {
            static SIGNAL: Arc<Signal> = Arc::new(Signal { thread: thread::current(), is_set: false.into() });
        }
        let signal = SIGNAL.with(Arc::clone);
        let waker = Waker::from(signal.clone());
        let mut future = pin!(future);
        loop {
            check_interrupt()?;
            signal.is_set.store(false, Ordering::SeqCst);
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            let mut state = lock(&self.state);
            let job = state.jobs.pop_front();
            state.idle_caller = job.is_none().then(|| waker.clone());
            drop(state);
            match job {
                Some(job) => _ = job.run(),
                None => signal.wait(),
            }
        }
    }
}

/// Lets a job start others, without keeping their queue from being dropped.
#[derive(Clone)]
pub struct Spawner(Weak<Mutex<State>>);

impl Spawner {
    /// Starts a job ahead of those that wait.
    pub fn spawn_next<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let (job, task) = self.clone().prepare(work);
        job.schedule();
        task
    }

    fn prepare<T: Send + 'static>(
        self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> (Runnable, Task<T>) {
        let resume = move |job| {
            if let Some(state) = self.0.upgrade() {
                enqueue(&state, |jobs| jobs.push_front(job));
            }
        };
        let (job, task) = async_task::Builder::new().propagate_panic(true).spawn(|()| work, resume);
        (job, Task(task.fallible()))
    }
}

impl Drop for JobQueue {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// A queue whose jobs may hold it themselves, so that only its owner's end can cancel them.
pub struct OwnedQueue(pub Arc<JobQueue>);

impl Drop for OwnedQueue {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Waits for a future on this thread, with no runtime, unless it is [interrupted](interruptible).
pub fn block_on<T, E: From<Error>>(future: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    JobQueue::new(Some(1), Caller::Blocking).block_on(async { Ok(future.await) })?
}

fn enqueue(shared: &Arc<Mutex<State>>, push: impl FnOnce(&mut VecDeque<Runnable>)) {
    let mut state = lock(shared);
    if state.is_cancelled.load(Ordering::Relaxed) {
        // Dropping a job may cancel others, which come here too.
        drop(state);
        return;
    }
    push(&mut state.jobs);
    state.is_left_to_caller &= state.jobs.len() == 1;
    if let Some(caller) = state.idle_caller.take() {
        caller.wake();
    }
    if !state.is_left_to_caller && state.vacancies > 0 {
        state.vacancies -= 1;
        drop(state);
        start_worker(shared.clone());
    }
}

/// Has a thread of the pool run a queue's jobs. If more queues want threads than there are, they take turns.
fn start_worker(shared: Arc<Mutex<State>>) {
    let Some(pool) = pool() else {
        while run_next_job(&shared) {}
        return;
    };
    pool.workers.fetch_add(1, Ordering::Relaxed);
    pool.threads.spawn_fifo(move || {
        // Staying on one thread saves waking another, which may well be on the caller's core.
        let mut has_more = run_next_job(&shared);
        while has_more && pool.workers.load(Ordering::Relaxed) <= cores() {
            has_more = run_next_job(&shared);
        }
        pool.workers.fetch_sub(1, Ordering::Relaxed);
        if has_more {
            start_worker(shared);
        }
    });
}

/// If there is none, it gives up the worker's place and returns false.
fn run_next_job(shared: &Mutex<State>) -> bool {
    let mut state = lock(shared);
    let Some(job) = state.jobs.pop_front() else {
        state.vacancies += 1;
        return false;
    };
    let is_cancelled = state.is_cancelled.clone();
    drop(state);
    interruptible(move || is_cancelled.load(Ordering::Relaxed), || job.run());
    true
}

/// Wakes a blocking caller.
struct Signal {
    thread: Thread,
    is_set: AtomicBool,
}

impl Signal {
    fn wait(&self) {
        // The last job of a short read often ends sooner than a parked thread would wake.
        let start = Instant::now();
        while !self.is_set.load(Ordering::SeqCst) && start.elapsed() < INTERRUPT_INTERVAL {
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
        self.is_set.store(true, Ordering::SeqCst);
        self.thread.unpark();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn dropping_a_queue_interrupts_the_jobs_that_are_running() {
        let jobs = JobQueue::new(Some(1), Caller::Async);
        let (start, started) = channel();
        let task: Task<()> = jobs.spawn(async move {
            start.send(()).unwrap();
            loop {
                check_interrupt()?;
                thread::yield_now();
            }
        });
        started.recv().unwrap();
        drop(jobs);
        assert_eq!(block_on(task).unwrap_err().to_string(), "it was interrupted");
    }
}
