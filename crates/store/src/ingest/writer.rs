//! Takes appends in, and runs the stages on threads from the first of them until it is closed.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use bifolio::{check_interrupt, logical_size};

use super::flush::{Flusher, Scope};
use super::group::LogWriter;
use super::queue::{Append, Held, Queue};
use super::receipt::Receipt;
use super::streams::Streams;
use crate::commit::{commit_staged, stage};
use crate::files::Catalog;
use crate::rows::{CoalesceOptions, Coalescer, Dictionaries, Intake, detach};
use crate::sync::{EventCount, INTERRUPT_INTERVAL, Watchdog};
use crate::tail::Memtable;
use crate::{Error, Result, lock};

/// So that a block whose upload hangs doesn't hold up the others.
const UPLOADERS: usize = 2;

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
    /// Why the last try to flush, or to merge small files in the background, failed. It is tried again.
    pub flush_error: Option<Error>,
}

pub struct Writer {
    catalog: Arc<Catalog>,
    memtable: Arc<Memtable>,
    pub streams: Streams,
    queue: Mutex<Queue>,
    queued: EventCount,
    pub log: LogWriter,
    pub flusher: Flusher,
    has_started: Mutex<bool>,
}

fn closed() -> Error {
    Error::invalid("the store is closed")
}

impl Writer {
    pub fn new(catalog: Arc<Catalog>, memtable: Arc<Memtable>) -> Self {
        Self {
            streams: Streams::default(),
            queue: Mutex::default(),
            queued: EventCount::default(),
            log: LogWriter::new(catalog.clone(), memtable.clone()),
            flusher: Flusher::new(catalog.clone(), memtable.clone()),
            has_started: Mutex::default(),
            catalog,
            memtable,
        }
    }

    /// Queues rows of one schema as one append. Too many for the log go straight to a file.
    pub fn append(self: &Arc<Self>, table: &str, mut rows: Intake) -> Result<Receipt> {
        if self.catalog.options.shared {
            return self.append_shared(table, rows);
        }
        let mut coalescer = Coalescer::new(CoalesceOptions::only_tiny());
        let mut taken = Vec::new();
        if self.take_for_log(coalescer.over(&mut rows), &mut taken)? {
            let stream = self.streams.get(&self.catalog, table, rows.contents())?;
            return self.enqueue(Append::new(stream, taken));
        }
        while let Some(batch) = coalescer.flush()? {
            taken.push(batch);
        }
        rows.put_back(taken);
        let staged = stage(&self.catalog, table, &mut rows)?;
        let stream = self.streams.get(&self.catalog, table, rows.contents())?;
        // The empty append takes the epoch, and the flush keeps earlier rows before these.
        let earlier =
            self.enqueue(Append::new(stream.clone(), Vec::new())).and_then(|it| it.wait());
        earlier.and_then(|()| self.flush(Scope::Stream(&stream.key))).map_err(|error| {
            error.within("nothing was appended, as what has to come first failed")
        })?;
        commit_staged(&self.catalog, &self.memtable, &[staged], None).map(|_| Receipt::done())
    }

    /// Needs no log, so any number of processes may do it at once.
    fn append_shared(&self, table: &str, mut rows: Intake) -> Result<Receipt> {
        if lock(&self.queue).is_closed {
            return Err(closed());
        }
        let staged = stage(&self.catalog, table, &mut rows)?;
        commit_staged(&self.catalog, &self.memtable, &[staged], None).map(|_| Receipt::done())
    }

    /// Takes batches until they are too many for the log. Returns whether that was all of them.
    fn take_for_log(
        &self,
        mut batches: impl Iterator<Item = Result<RecordBatch>>,
        taken: &mut Vec<RecordBatch>,
    ) -> Result<bool> {
        let mut remaining = Some(self.catalog.options.block_bytes() as u64);
        while let Some(left) = remaining {
            let Some(batch) = batches.next().transpose()? else { return Ok(true) };
            let fits = logical_size(&batch)? <= left;
            let batch = if fits { detach(&batch, Dictionaries::Copied)? } else { batch };
            remaining = left.checked_sub(batch.get_array_memory_size() as u64).filter(|_| fits);
            taken.push(batch);
        }
        Ok(false)
    }

    fn enqueue(self: &Arc<Self>, append: Append) -> Result<Receipt> {
        let options = &self.catalog.options;
        // What is too large beside the active blocks has only the queue and the pending ones to wait for.
        let most_held =
            options.row_bytes().saturating_sub(append.bytes).max(options.active_bytes());
        let start = Instant::now();
        let mut seen = 0;
        self.start_threads()?;
        let mut queue = loop {
            self.log.check_not_fenced()?;
            let queue = lock(&self.queue);
            if queue.is_closed {
                return Err(closed());
            }
            let queued = queue.held.bytes as usize;
            // A longer queue would save no writes.
            let is_short = queued <= options.block_bytes();
            let fits = self.memtable.lock().memory + queued <= most_held;
            if (fits && is_short) || (queued == 0 && !self.log.is_writer()) {
                break queue;
            }
            drop(queue);
            self.wait(&mut seen, start.elapsed(), "nothing was appended: no memory was freed")?;
        };
        let completion = append.completion.clone();
        queue.push(append);
        drop(queue);
        self.queued.notify();
        Ok(Receipt { completion, timeout: options.timeout })
    }

    /// Waits a while for progress on a caller's thread, unless that has `waited` too long or is interrupted.
    fn wait(&self, seen: &mut u64, waited: Duration, failure: &str) -> Result<()> {
        let left = self.catalog.options.timeout.checked_sub(waited);
        let left = left.ok_or_else(|| self.flusher.timed_out(failure))?;
        match self.catalog.storage.is_simulated() {
            true => self.catalog.storage.sleep(INTERRUPT_INTERVAL),
            false => self.memtable.progress.wait(seen, left.min(INTERRUPT_INTERVAL)),
        }
        Ok(check_interrupt()?)
    }

    /// Writes a group to the log. Returns false if nothing was queued. Only one call may be under way.
    pub fn log_step(&self) -> bool {
        let mut group = lock(&self.queue).pop_group(self.catalog.options.block_bytes() / 4);
        if group.is_empty() {
            return false;
        }
        let outcome = self.log.write(&mut group);
        self.seal_due();
        lock(&self.queue).release(&group);
        for append in &mut group {
            append.completion.settle(append.refusal.take().map_or(outcome.clone(), Err));
        }
        lock(&self.queue).note_settled(group);
        self.memtable.progress.notify();
        true
    }

    pub fn seal_due(&self) {
        let Catalog { options, storage, .. } = &*self.catalog;
        if self.log.is_writer() && self.memtable.lock().seal_due(options, storage.now()) {
            self.flusher.sealed.notify();
        }
    }

    fn start_threads(self: &Arc<Self>) -> Result<()> {
        let mut has_started = lock(&self.has_started);
        if *has_started || self.catalog.storage.is_simulated() {
            return Ok(());
        }
        let start = |name: &str, work: fn(&Self)| {
            let writer = self.clone();
            std::thread::Builder::new().name(format!("bifolio-{name}")).spawn(move || work(&writer))
        };
        for _ in 0..UPLOADERS {
            start("upload", |writer| {
                writer.work(&writer.flusher.sealed, || {
                    writer.seal_due();
                    writer.flusher.upload_step()
                })
            })?;
        }
        start("commit", |it| it.work(&it.flusher.uploaded, || it.flusher.commit_step()))?;
        // Last, as there must never be two.
        start("log", |writer| {
            writer.work(&writer.queued, || writer.log_step());
            while writer.log_step() {}
        })?;
        *has_started = true;
        Ok(())
    }

    /// Runs a step whenever there may be work for it, until this is closed.
    fn work(&self, events: &EventCount, step: impl Fn() -> bool) {
        // Age and the end of a back-off come with no event.
        let tick = self.catalog.options.flush_after / 8;
        let tick = tick.clamp(Duration::from_millis(1), Duration::from_millis(250));
        let mut seen = 0;
        while !lock(&self.queue).is_closed {
            if !step() {
                events.wait(&mut seen, tick);
            }
        }
    }

    /// Waits for the appends that are queued now, and reports one that failed unless its caller knows.
    pub fn drain(&self) -> Result<()> {
        let wanted = lock(&self.queue).submitted;
        let unsettled = || wanted.saturating_sub(lock(&self.queue).settled);
        let mut watchdog = Watchdog::default();
        let mut seen = 0;
        while let left @ 1.. = unsettled() {
            let waited = watchdog.stalled_for(left);
            self.wait(&mut seen, waited, "the log didn't take the queued rows")?;
        }
        let unseen = std::mem::take(&mut lock(&self.queue).unseen);
        let failure = unseen.iter().find_map(|completion| completion.unseen_failure());
        failure.map_or(Ok(()), |error| Err(error.within("an append that nobody waited for failed")))
    }

    /// Returns when the rows that the log has now are in files.
    pub fn flush(&self, scope: Scope) -> Result<()> {
        self.flusher.flush(scope, || *lock(&self.has_started) && !lock(&self.queue).is_closed)
    }

    /// Refuses more appends. The threads end when those that are queued are in the log.
    pub fn stop(&self) {
        lock(&self.queue).is_closed = true;
        let Flusher { sealed, uploaded, .. } = &self.flusher;
        for events in [&self.queued, sealed, uploaded, &self.memtable.progress] {
            events.notify();
        }
    }

    pub fn stats(&self) -> Stats {
        let flush_error = self.flusher.last_error();
        let queue = lock(&self.queue);
        let mut stats = Stats { queued: queue.held, flush_error, ..Stats::default() };
        for blocks in self.memtable.lock().blocks.values() {
            for (at, fragment) in blocks.fragments.iter().enumerate() {
                let held = if at < blocks.sealed { &mut stats.pending } else { &mut stats.active };
                held.rows = held.rows.saturating_add(fragment.rows);
                held.bytes += fragment.memory() as u64;
            }
        }
        stats
    }
}
