//! The streaming writer: append -> queue -> log -> active block -> pending blocks -> files and a commit.
//!
//! Each stage is a step that does a bounded piece of work, and holds no lock while it calls the storage.
//! Threads of the store's own run the steps, or else the simulation does.

mod epoch;
mod flush;
mod group;
mod queue;
mod receipt;
mod workers;

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use receipt::Receipt;

use self::epoch::Epoch;
use crate::files::Catalog;
use crate::log;
use crate::storage::Storage;
use crate::tail::Tail;
use crate::{Error, Result, StoreOptions, lock};

/// How long a caller waits before it checks for an interrupt.
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

/// All that one open store holds.
pub struct Core {
    pub catalog: Catalog,
    pub options: StoreOptions,
    pub state: Mutex<State>,
    pub kinds: queue::Kinds,
    /// Only the log's step uses it.
    epoch: Mutex<Option<Epoch>>,
    /// Signal that there may be work for that step.
    queued: Condvar,
    sealed: Condvar,
    uploaded: Condvar,
    /// Signals that memory was freed, or that a flush failed.
    progress: Condvar,
}

#[derive(Default)]
pub struct State {
    pub tail: Tail,
    queue: VecDeque<queue::Append>,
    /// Of the queue, and of the group that is on its way to the log.
    queued: Held,
    /// How many appends have been queued, and how many of those have their outcome.
    appends: (u64, u64),
    /// Failures that no caller has seen yet.
    unseen: Vec<Arc<receipt::Ticket>>,
    role: Role,
    uploads: Vec<flush::Upload>,
    /// How many steps of flushes have failed, and the last error unless one has succeeded since.
    flush_failures: (u64, Option<Error>),
    /// How many commits are deleting slots of the log.
    trims: usize,
    has_workers: bool,
    is_closed: bool,
}

#[derive(Default)]
enum Role {
    #[default]
    Outsider,
    Writer,
    Fenced(Error),
}

/// Some rows in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Held {
    /// How many.
    pub rows: u64,
    /// The memory that they take. Once they are in the log, they are held encoded.
    pub bytes: u64,
}

/// What this process holds of the rows that aren't in files yet, over all tables.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Appended, and not yet durable.
    pub queued: Held,
    /// Durable, in blocks that still take rows.
    pub active: Held,
    /// Durable, in sealed blocks that are on their way to files.
    pub pending: Held,
    /// Why the last try to flush failed, if it did. It is tried again.
    pub flush_error: Option<Error>,
}

fn wait<'a>(
    signal: &Condvar,
    state: MutexGuard<'a, State>,
    most: Duration,
) -> MutexGuard<'a, State> {
    signal.wait_timeout(state, most).unwrap_or_else(PoisonError::into_inner).0
}

impl Core {
    pub fn new(storage: Arc<dyn Storage>, options: StoreOptions) -> Self {
        Self {
            catalog: Catalog::new(storage),
            options,
            state: Mutex::default(),
            kinds: Default::default(),
            epoch: Mutex::default(),
            queued: Condvar::new(),
            sealed: Condvar::new(),
            uploaded: Condvar::new(),
            progress: Condvar::new(),
        }
    }

    /// Brings the tail up to all that was acknowledged or committed before the call, by any process.
    pub fn refresh(&self) -> Result<MutexGuard<'_, State>> {
        let cursor = lock(&self.state).tail.cursor();
        let (manifest, slots) = log::read(&self.catalog, &cursor)?;
        let mut state = lock(&self.state);
        state.tail.advance(manifest, slots, self.catalog.storage.now());
        self.progress.notify_all();
        Ok(state)
    }

    pub fn stats(&self) -> Stats {
        let state = lock(&self.state);
        let flush_error = state.flush_failures.1.clone();
        let mut stats = Stats { queued: state.queued, flush_error, ..Stats::default() };
        for blocks in state.tail.blocks.values() {
            for (at, piece) in blocks.pieces.iter().enumerate() {
                let held = if at < blocks.sealed { &mut stats.pending } else { &mut stats.active };
                held.rows += piece.rows;
                held.bytes += piece.memory() as u64;
            }
        }
        stats
    }

    /// Waits a while for `progress`, on a caller's thread, and fails if that is interrupted.
    fn wait_for_progress<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
        most: Duration,
    ) -> Result<MutexGuard<'a, State>> {
        drop(wait(&self.progress, state, most.min(INTERRUPT_INTERVAL)));
        bifolio::check_interrupt()?;
        Ok(lock(&self.state))
    }

    /// The error for a wait that passed its deadline.
    fn timed_out(&self, what: &str, state: &State) -> Error {
        let cause = match &state.flush_failures.1 {
            Some(error) => format!("flushing fails: {error}"),
            None => "the storage doesn't keep up".into(),
        };
        let message = format!("{what} within {:?}, as {cause}", self.options.timeout);
        std::io::Error::new(std::io::ErrorKind::TimedOut, message).into()
    }
}
