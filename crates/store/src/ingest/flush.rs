//! Pending blocks to files. A commit adds each file and advances its key's watermark together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_schema::Schema;
use bifolio::schema::new_name;
use bifolio::{FileReader, Query, check_interrupt, concat_files};
use bytes::Bytes;
use itertools::Itertools;

use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::manifest::FLUSH;
use crate::record::proto::{Flushed, Manifest};
use crate::storage::{LOG, NewFile, numbered};
use crate::sync::{EventCount, INTERRUPT_INTERVAL, Watchdog};
use crate::tail::{Blocks, Fragment, Memtable};
use crate::{Error, Result, lock};

/// How often a flush that was asked for sees its steps fail before it gives up.
const MOST_FAILURES: u64 = 3;

/// Fragments of this size gain little from being encoded again together.
const WELL_ENCODED_BYTES: usize = 512 << 10;

/// A file that has the rows of one key in some slots, and isn't committed yet.
struct Upload {
    source: Flushed,
    slots: std::ops::Range<u64>,
    file: DataFile,
}

impl Upload {
    fn new(key: String, table: String, fragments: &[Fragment], mut file: DataFile) -> Self {
        let slots = Vec::from_iter(fragments.iter().map(|fragment| fragment.slot));
        let steps = [&0].into_iter().chain(&slots).zip(&slots).map(|(last, slot)| slot - last);
        let rows = fragments.iter().map(|fragment| fragment.rows).collect();
        let name = file.entry.name.clone();
        file.entry.partition = fragments[0].partition.to_vec();
        Self {
            source: Flushed { table, key, file: name, slots: steps.collect(), rows },
            slots: slots[0]..slots[slots.len() - 1] + 1,
            file: file.with_naming(fragments[0].naming),
        }
    }
}

/// The rows that a flush is for.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    All,
    Table(&'a str),
    /// By its key.
    Stream(&'a str),
}

impl Scope<'_> {
    fn has(self, key: &str, blocks: &Blocks) -> bool {
        match self {
            Self::All => true,
            Self::Table(table) => blocks.table == table,
            Self::Stream(stream) => key.starts_with(stream),
        }
    }
}

pub struct Flusher {
    catalog: Arc<Catalog>,
    memtable: Arc<Memtable>,
    state: Mutex<State>,
    /// Tell that there may be work for an upload, and for a commit.
    pub sealed: EventCount,
    pub uploaded: EventCount,
}

#[derive(Default)]
struct State {
    uploads: Vec<Upload>,
    /// How many steps have failed, and the last error unless one has succeeded since.
    failures: u64,
    last_error: Option<Error>,
    /// How many commits are deleting slots of the log.
    trims: usize,
}

impl Flusher {
    pub fn new(catalog: Arc<Catalog>, memtable: Arc<Memtable>) -> Self {
        Self {
            catalog,
            memtable,
            state: Mutex::default(),
            sealed: EventCount::default(),
            uploaded: EventCount::default(),
        }
    }

    /// Writes the pending blocks of the key with the oldest rows to a file. Returns false if there were none.
    pub fn upload_step(&self) -> bool {
        let now = self.catalog.storage.now();
        let mut tail = self.memtable.lock();
        let ready = tail.blocks.iter_mut().filter(|(_, blocks)| {
            let rest = blocks.retry_at.unwrap_or(now).duration_since(now).unwrap_or_default();
            let is_resting = !rest.is_zero() && rest <= backoff(u32::MAX);
            blocks.sealed > 0 && !blocks.is_flushing && !is_resting
        });
        let oldest = ready.min_by_key(|(_, blocks)| blocks.fragments[0].slot);
        let Some((key, blocks)) = oldest else { return false };
        let mut bytes = 0;
        let fits = |fragment: &&Fragment| {
            bytes += fragment.memory();
            bytes - fragment.memory() <= self.catalog.options.block_bytes()
        };
        let fragments =
            Vec::from_iter(blocks.fragments.iter().take(blocks.sealed).take_while(fits).cloned());
        let key = key.clone();
        let table = blocks.table.clone();
        blocks.is_flushing = true;
        drop(tail);
        match self.write_fragments(&table, &fragments) {
            Ok(file) => {
                lock(&self.state).uploads.push(Upload::new(key, table, &fragments, file));
                self.uploaded.notify();
            }
            Err(error) => self.release([&key], Some(error)),
        }
        true
    }

    /// The columns of some rows that their table has a key index for.
    fn index_for(&self, table: &str, schema: &Schema, naming: u32) -> Vec<String> {
        let manifest = self.catalog.versions.known();
        let Some(table) = manifest.tables.get(table) else { return Vec::new() };
        let names = table.names_since(naming);
        let is_key =
            |own: &&String| new_name(&names, own).is_some_and(|it| table.index.contains(&it));
        schema.fields().iter().map(|field| field.name()).filter(is_key).cloned().collect()
    }

    fn write_fragments(&self, table: &str, fragments: &[Fragment]) -> Result<DataFile> {
        let Catalog { options, storage, .. } = &*self.catalog;
        let files = Vec::from_iter(fragments.iter().map(|fragment| fragment.file.clone()));
        let open = |file: &Bytes| FileReader::from_bytes(file.clone(), options.rereading());
        let schema = open(&files[0])?.schema()?;
        let mean_bytes = files.iter().map(Bytes::len).sum::<usize>() / files.len();
        let index = self.index_for(table, &schema, fragments[0].naming);
        if index.is_empty()
            && (files.len() == 1 || mean_bytes >= WELL_ENCODED_BYTES)
            && let Some(joined) = concat_files(&files)?
        {
            return self.catalog.stage_with(&schema, |key| storage.ensure(key, &joined));
        }
        let scans = files.iter().map(|file| Ok(open(file)?.scan(Query::new())?.map(|it| Ok(it?))));
        let batches = &mut scans.flatten_ok().map(Result::flatten);
        self.catalog.stage(NewFile { schema, options: options.writing(), batches }, &index)
    }

    /// Commits all the files that have been written, and trims the log. Returns false if there were none.
    pub fn commit_step(&self) -> bool {
        let uploads = std::mem::take(&mut lock(&self.state).uploads);
        if uploads.is_empty() {
            return false;
        }
        let committed = self.commit(&uploads);
        self.release(
            uploads.iter().map(|upload| &upload.source.key),
            committed.as_ref().err().cloned(),
        );
        if let Ok(trimmed) = committed {
            self.trim(&trimmed);
        }
        true
    }

    fn trim(&self, keys: &[String]) {
        // A vacuum deletes any that stay.
        _ = self.catalog.storage.delete(keys);
        lock(&self.state).trims -= 1;
        self.memtable.progress.notify();
    }

    /// Returns the keys of the slots to trim.
    fn commit(&self, uploads: &[Upload]) -> Result<Vec<String>> {
        let Self { catalog, memtable, .. } = self;
        let mut trimmed = BTreeSet::<u64>::new();
        // A slot can be read before its writer has made it last.
        catalog.storage.sync(LOG)?;
        let manifest = catalog.versions.commit(FLUSH, |manifest| {
            let log_start = manifest.log_start;
            let is_changed = self.add_uploads(manifest, uploads)?;
            trimmed.extend(memtable.lock().advance_log_start(manifest));
            Ok(is_changed || (uploads.is_empty() && manifest.log_start > log_start))
        })?;
        let is_behind = manifest.log_end > memtable.lock().end;
        let mut tail = if is_behind { memtable.refresh(catalog)? } else { memtable.lock() };
        lock(&self.state).trims += 1;
        tail.install(manifest.clone());
        Ok(trimmed.range(..manifest.log_start).map(|&slot| numbered(LOG, slot)).collect())
    }

    /// Leaves out a file if any of its rows are in the table by now, or if a vacuum may have deleted it.
    fn add_uploads(&self, manifest: &mut Manifest, uploads: &[Upload]) -> Result<bool> {
        let mut by_table = BTreeMap::<&String, Vec<DataFile>>::new();
        for Upload { source, slots, file } in uploads {
            let Flushed { key, table, .. } = source;
            if manifest.watermark(key) <= slots.start && !file.is_staged_before(manifest.floor) {
                manifest.watermarks.insert(key.clone(), slots.end);
                manifest.log_end = manifest.log_end.max(slots.end);
                manifest.flushed.push(source.clone());
                by_table.entry(table).or_default().push(file.clone());
            }
        }
        let base = manifest.base();
        let is_changed = !by_table.is_empty();
        for (name, files) in by_table {
            let unknown =
                || Error::corrupt(format!("the log has rows of an unknown table {name:?}"));
            self.catalog.append(base, manifest.tables.get_mut(name).ok_or_else(unknown)?, files)?;
        }
        Ok(is_changed)
    }

    /// Lets the pending blocks that these keys still have be tried again.
    fn release<'k>(&self, keys: impl IntoIterator<Item = &'k String>, failure: Option<Error>) {
        let mut tail = self.memtable.lock();
        for key in keys {
            let Some(blocks) = tail.blocks.get_mut(key) else { continue };
            blocks.is_flushing = false;
            if failure.is_some() {
                blocks.retry_at = Some(self.catalog.storage.now() + backoff(blocks.failures));
            }
            blocks.failures = if failure.is_some() { blocks.failures + 1 } else { 0 };
        }
        let mut state = lock(&self.state);
        state.failures += u64::from(failure.is_some());
        state.last_error = failure;
        self.sealed.notify();
        self.memtable.progress.notify();
    }

    /// Flushes the rows that the log has now. It runs the steps itself unless it `has_threads` for them.
    pub fn flush(&self, scope: Scope, has_threads: impl Fn() -> bool) -> Result<()> {
        let mut tail = self.memtable.refresh(&self.catalog)?;
        let end = tail.end;
        let most_failures = lock(&self.state).failures + MOST_FAILURES;
        for (_, blocks) in tail.blocks.iter_mut().filter(|(key, blocks)| scope.has(key, blocks)) {
            blocks.seal();
            blocks.retry_at = None;
        }
        drop(tail);
        self.sealed.notify();
        let mut watchdog = Watchdog::default();
        let mut seen = 0;
        loop {
            let left = self.count_unflushed(scope, end);
            let is_stalled = watchdog.stalled_for(left) > self.catalog.options.timeout;
            if left == 0 && (lock(&self.state).trims == 0 || is_stalled) {
                let has_spent_slot = self.memtable.lock().has_spent_slot();
                if has_spent_slot {
                    self.trim(&self.commit(&[])?);
                }
                return Ok(());
            }
            let gives_up = left > 0 && lock(&self.state).failures >= most_failures;
            if let Some(error) = self.last_error().filter(|_| gives_up) {
                return Err(error.within("the rows are safe in the log, but not in files"));
            }
            if is_stalled {
                return Err(self.timed_out("the rows are safe in the log, but didn't reach files"));
            }
            check_interrupt()?;
            if has_threads() {
                self.memtable.progress.wait(&mut seen, INTERRUPT_INTERVAL);
                continue;
            }
            let uploads = (0..64).take_while(|_| self.upload_step()).count();
            if !self.commit_step() && uploads == 0 {
                self.catalog.storage.sleep(backoff(0));
            }
        }
    }

    /// The fragments from the slots before `end`.
    fn count_unflushed(&self, scope: Scope, end: u64) -> u64 {
        let tail = self.memtable.lock();
        let chosen = tail.blocks.iter().filter(|(key, blocks)| scope.has(key, blocks));
        chosen.map(|(_, blocks)| blocks.fragments.partition_point(|it| it.slot < end) as u64).sum()
    }

    pub fn last_error(&self) -> Option<Error> {
        lock(&self.state).last_error.clone()
    }

    /// The error for a wait that passed its deadline.
    pub fn timed_out(&self, what: &str) -> Error {
        let cause = match self.last_error() {
            Some(error) => format!("flushing fails: {error}"),
            None => "the storage doesn't keep up".into(),
        };
        let message = format!("{what} within {:?}, as {cause}", self.catalog.options.timeout);
        std::io::Error::new(std::io::ErrorKind::TimedOut, message).into()
    }
}

/// How long to leave a block alone after that many failures in a row.
fn backoff(failures: u32) -> Duration {
    Duration::from_millis(100) * 2u32.pow(failures.min(7))
}
