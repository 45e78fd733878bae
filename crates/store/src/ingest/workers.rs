//! The threads that run a streaming writer's steps, from its first append until it is closed.

use std::sync::{Arc, Condvar};
use std::time::{Duration, Instant};

use super::{Core, Role, State, wait};
use crate::{Result, lock};

/// So that a block whose upload hangs doesn't hold up the others.
const UPLOADERS: usize = 2;

impl Core {
    pub(super) fn start_workers(self: &Arc<Self>, state: &mut State) -> Result<()> {
        if state.has_workers || self.catalog.storage.is_simulated() {
            return Ok(());
        }
        let start = |name: &str, work: fn(&Self)| {
            let core = self.clone();
            std::thread::Builder::new().name(format!("bifolio-{name}")).spawn(move || work(&core))
        };
        for _ in 0..UPLOADERS {
            start("upload", |core| {
                let has_work = |state: &mut State| {
                    core.seal_due(state);
                    !state.is_closed && core.next_upload(state).is_some()
                };
                core.work(&core.sealed, has_work, Self::upload_step);
            })?;
        }
        start("commit", |core| {
            core.work(
                &core.uploaded,
                |state| !state.is_closed && !state.uploads.is_empty(),
                Self::commit_step,
            );
        })?;
        // Last, as there must never be two.
        start("log", |core| {
            core.work(&core.queued, |state| !state.queue.is_empty(), Self::log_step)
        })?;
        state.has_workers = true;
        Ok(())
    }

    fn work(
        &self,
        signal: &Condvar,
        has_work: impl Fn(&mut State) -> bool,
        step: fn(&Self) -> bool,
    ) {
        // Age and the end of a back-off come with no signal.
        let tick = (self.options.flush_after / 8)
            .clamp(Duration::from_millis(1), Duration::from_millis(250));
        loop {
            let mut state = lock(&self.state);
            while !has_work(&mut state) {
                if state.is_closed {
                    return;
                }
                state = wait(signal, state, tick);
            }
            drop(state);
            step(self);
        }
    }

    /// Waits for the appends that are queued now, and reports one that failed unless its caller knows.
    pub fn drain(&self) -> Result<()> {
        let mut state = lock(&self.state);
        let (wanted, mut progress) = (state.appends.0, (state.appends.1, Instant::now()));
        while state.appends.1 < wanted {
            if state.appends.1 > progress.0 {
                progress = (state.appends.1, Instant::now());
            }
            let Some(left) = self.options.timeout.checked_sub(progress.1.elapsed()) else {
                return Err(self.timed_out("the log didn't take the queued rows", &state));
            };
            state = self.wait_for_progress(state, left)?;
        }
        let unseen = std::mem::take(&mut state.unseen);
        let failure = unseen.iter().find_map(|ticket| ticket.unseen_failure());
        failure.map_or(Ok(()), |error| Err(error.within("an append that nobody waited for failed")))
    }

    pub fn is_writer(&self) -> bool {
        matches!(lock(&self.state).role, Role::Writer)
    }

    /// Refuses more appends. The threads end when those that are queued are in the log.
    pub fn stop(&self) {
        let mut state = lock(&self.state);
        (state.is_closed, state.has_workers) = (true, false);
        [&self.queued, &self.sealed, &self.uploaded, &self.progress]
            .into_iter()
            .for_each(Condvar::notify_all);
    }
}
