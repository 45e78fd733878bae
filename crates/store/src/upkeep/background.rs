//! Merges small files on a thread of its own, in the tables that this process adds rows to.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use bifolio::interruptible;

use super::compact::{Effort, compact};
use crate::files::Catalog;
use crate::sync::EventCount;
use crate::{Error, ErrorKind, Result, lock};

/// The time between two looks at the tables is `flush_after`, within these.
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(5);

pub struct Compactor {
    catalog: Arc<Catalog>,
    tables: Mutex<BTreeSet<String>>,
    /// The thread writes it. It never waits for it, so a reader may take it twice.
    turn: RwLock<()>,
    is_stopped: AtomicBool,
    stopped: EventCount,
    last_error: Mutex<Option<Error>>,
}

impl Compactor {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self {
            catalog,
            tables: Mutex::default(),
            turn: RwLock::default(),
            is_stopped: AtomicBool::new(false),
            stopped: EventCount::default(),
            last_error: Mutex::default(),
        }
    }

    /// Looks after a table from now on. The first starts the thread.
    pub fn watch(self: &Arc<Self>, table: &str) {
        let mut tables = lock(&self.tables);
        let is_off = !self.catalog.options.auto_compact || self.catalog.storage.is_simulated();
        if is_off || tables.contains(table) {
            return;
        }
        if tables.is_empty() {
            let own = self.clone();
            let thread = std::thread::Builder::new().name("bifolio-compact".into());
            if let Err(error) = thread.spawn(move || own.run()) {
                *lock(&self.last_error) = Some(error.into());
                return;
            }
        }
        tables.insert(table.into());
    }

    /// Waits for a merge that is under way, and starts none until the guard is dropped. Its commit could make
    /// this process's own edit or compaction start again.
    pub fn pause(&self) -> RwLockReadGuard<'_, ()> {
        self.turn.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives up a merge that is under way.
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.stopped.notify();
    }

    pub fn last_error(&self) -> Option<Error> {
        lock(&self.last_error).clone()
    }

    fn run(self: Arc<Self>) {
        let rest = self.catalog.options.flush_after.clamp(SHORTEST_REST, LONGEST_REST);
        let own = self.clone();
        let is_stopped = move || own.is_stopped.load(Ordering::Relaxed);
        let mut checked_version = 0;
        loop {
            self.stopped.wait(&mut 0, rest);
            if is_stopped() {
                return;
            }
            let version = self.catalog.versions.known().version;
            if version != checked_version
                && let Ok(_turn) = self.turn.try_write()
            {
                checked_version = version;
                let outcome = interruptible(is_stopped.clone(), || self.merge_small_files());
                let failure = outcome.err().filter(|_| !is_stopped());
                *lock(&self.last_error) = failure.map(|it| it.within("merging small files failed"));
            }
        }
    }

    fn merge_small_files(&self) -> Result<()> {
        let tables = lock(&self.tables).clone();
        let mut outcome = Ok(());
        for table in tables {
            match compact(&self.catalog, &table, Effort::Cheap) {
                // The table has been dropped, or another process has merged its files and vacuumed.
                Err(error)
                    if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Vacuumed) => {}
                result => outcome = outcome.and(result.map(drop)),
            }
        }
        outcome
    }
}
