//! Pending blocks to files. A commit adds each file and advances its key's watermark together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::MutexGuard;
use std::time::Instant;

use bifolio::{FileReader, Query, concat_files};
use bytes::Bytes;

use super::{Core, Role, State};
use crate::files::DataFile;
use crate::record::proto::Manifest;
use crate::rows::chained;
use crate::storage::{LOG, numbered};
use crate::tail::{Piece, backoff};
use crate::{Error, Result, lock};

/// How often a flush that was asked for sees its steps fail before it gives up.
const MOST_FAILURES: u64 = 3;

/// Pieces of this size gain little from being encoded again together.
const WELL_ENCODED_BYTES: usize = 512 << 10;

/// A file that has the rows of one key in some slots, and isn't committed yet.
pub struct Upload {
    key: String,
    table: String,
    slots: std::ops::Range<u64>,
    file: DataFile,
}

impl Core {
    pub fn seal_due(&self, state: &mut State) {
        if matches!(state.role, Role::Writer)
            && state.tail.seal_due(&self.options, self.catalog.storage.now())
        {
            self.sealed.notify_all();
        }
    }

    /// The key whose pending blocks are next to be written: the one with the oldest rows.
    pub(super) fn next_upload(&self, state: &State) -> Option<String> {
        let now = self.catalog.storage.now();
        let ready = state.tail.blocks.iter().filter(|(_, blocks)| {
            let is_resting = blocks
                .retry_at
                .duration_since(now)
                .is_ok_and(|left| !left.is_zero() && left <= backoff(u32::MAX));
            blocks.sealed > 0 && !blocks.is_flushing && !is_resting
        });
        ready.min_by_key(|(_, blocks)| blocks.pieces[0].slot).map(|(key, _)| key.clone())
    }

    /// Writes the pending blocks of one key to a file. Returns false if there were none.
    pub fn upload_step(&self) -> bool {
        let mut state = lock(&self.state);
        let Some(key) = self.next_upload(&state) else { return false };
        let Some(blocks) = state.tail.blocks.get_mut(&key) else { return false };
        let mut bytes = 0;
        let fits = |piece: &&Piece| {
            bytes += piece.memory();
            bytes - piece.memory() <= self.options.block_bytes()
        };
        let pieces: Vec<Piece> =
            blocks.pieces.iter().take(blocks.sealed).take_while(fits).cloned().collect();
        let (table, slots) =
            (blocks.table.clone(), pieces[0].slot..pieces[pieces.len() - 1].slot + 1);
        blocks.is_flushing = true;
        drop(state);
        let partition = pieces[0].partition.to_vec();
        match self.write_pieces(pieces).map(|file| file.in_partition(partition)) {
            Ok(file) => {
                lock(&self.state).uploads.push(Upload { key, table, slots, file });
                self.uploaded.notify_one();
                self.progress.notify_all();
            }
            Err(error) => self.release(lock(&self.state), [&key], Some(error)),
        }
        true
    }

    fn write_pieces(&self, pieces: Vec<Piece>) -> Result<DataFile> {
        let open =
            |piece: &Piece| FileReader::from_bytes(piece.file.clone(), self.options.rereading());
        let (schema, files) = (
            open(&pieces[0])?.schema()?,
            Vec::from_iter(pieces.iter().map(|piece| piece.file.clone())),
        );
        let mean_bytes = files.iter().map(Bytes::len).sum::<usize>() / files.len();
        if (files.len() == 1 || mean_bytes >= WELL_ENCODED_BYTES)
            && let Some(joined) = concat_files(&files)?
        {
            return self
                .catalog
                .stage_with(&schema, |key| self.catalog.storage.ensure(key, &joined));
        }
        let scans =
            pieces.iter().map(|piece| Ok(open(piece)?.scan(Query::new())?.map(|batch| Ok(batch?))));
        self.catalog.stage(schema, self.options.writing(), &mut chained(scans))
    }

    /// Commits all the files that have been written, and trims the log. Returns false if there were none.
    pub fn commit_step(&self) -> bool {
        let uploads = std::mem::take(&mut lock(&self.state).uploads);
        if uploads.is_empty() {
            return false;
        }
        let (storage, mut trimmed) = (&self.catalog.storage, BTreeSet::<u64>::new());
        let mut commit = || {
            // A slot can be read before its writer has made it last.
            storage.sync(LOG)?;
            let manifest = self.catalog.versions.commit("flush", |manifest| {
                let is_changed = self.add_uploads(manifest, &uploads)?;
                trimmed.extend(self.advance_log(manifest));
                Ok(is_changed)
            })?;
            let is_behind = manifest.log_end > lock(&self.state).tail.end;
            let mut state = if is_behind { self.refresh()? } else { lock(&self.state) };
            state.tail.install(manifest.clone());
            state.trims += 1;
            Ok(manifest.log_start)
        };
        let committed: Result<u64> = commit();
        let keys = uploads.iter().map(|upload| &upload.key);
        self.release(lock(&self.state), keys, committed.as_ref().err().cloned());
        if let Ok(log_start) = committed {
            // A vacuum deletes any that stay.
            _ = storage.delete(&Vec::from_iter(
                trimmed.range(..log_start).map(|&slot| numbered(LOG, slot)),
            ));
            lock(&self.state).trims -= 1;
            self.progress.notify_all();
        }
        true
    }

    /// Moves the start of the log to its oldest row that isn't in a file. Returns the slots to trim.
    pub fn advance_log(&self, manifest: &mut Manifest) -> Vec<u64> {
        let tail = &lock(&self.state).tail;
        manifest.log_start = manifest.log_start.max(tail.oldest_unflushed(manifest));
        manifest.log_end = manifest.log_end.max(manifest.log_start);
        manifest.watermarks.retain(|_, slot| *slot > manifest.log_start);
        tail.trimmable.range(..manifest.log_start).copied().collect()
    }

    /// Leaves out a file if any of its rows are in the table by now, or if a vacuum may have deleted it.
    fn add_uploads(&self, manifest: &mut Manifest, uploads: &[Upload]) -> Result<bool> {
        let mut by_table = BTreeMap::<&String, Vec<DataFile>>::new();
        for Upload { key, table, slots, file } in uploads {
            if manifest.watermark(key) <= slots.start && !file.is_staged_before(manifest.floor) {
                manifest.watermarks.insert(key.clone(), slots.end);
                manifest.log_end = manifest.log_end.max(slots.end);
                by_table.entry(table).or_default().push(file.clone());
            }
        }
        let (base, is_changed) = (manifest.version - 1, !by_table.is_empty());
        for (name, files) in by_table {
            let unknown =
                || Error::corrupt(format!("the log has rows of an unknown table {name:?}"));
            self.catalog.append(base, manifest.tables.get_mut(name).ok_or_else(unknown)?, files)?;
        }
        Ok(is_changed)
    }

    /// Lets the pending blocks that these keys still have be tried again.
    fn release<'k>(
        &self,
        mut state: MutexGuard<State>,
        keys: impl IntoIterator<Item = &'k String>,
        failure: Option<Error>,
    ) {
        for key in keys {
            if let Some(blocks) = state.tail.blocks.get_mut(key) {
                blocks.is_flushing = false;
                blocks.failures = if failure.is_some() { blocks.failures + 1 } else { 0 };
                if failure.is_some() {
                    blocks.retry_at = self.catalog.storage.now() + backoff(blocks.failures - 1);
                }
            }
        }
        state.flush_failures = (state.flush_failures.0 + u64::from(failure.is_some()), failure);
        self.sealed.notify_all();
        self.progress.notify_all();
    }

    /// Returns when the rows that the log has now, under the keys that start with `prefix`, are in files.
    pub fn flush(&self, prefix: &str) -> Result<()> {
        let mut state = self.refresh()?;
        let (end, failures) = (state.tail.end, state.flush_failures.0);
        for (_, blocks) in state.tail.blocks.iter_mut().filter(|(key, _)| key.starts_with(prefix)) {
            blocks.seal();
            blocks.retry_at = std::time::SystemTime::UNIX_EPOCH;
        }
        self.sealed.notify_all();
        let mut progress = (usize::MAX, Instant::now());
        loop {
            let blocks = state.tail.blocks.iter();
            let left: usize = blocks
                .filter(|(key, _)| key.starts_with(prefix))
                .map(|(_, blocks)| blocks.pieces.partition_point(|piece| piece.slot < end))
                .sum();
            match &state.flush_failures {
                _ if left == 0
                    && (state.trims == 0 || progress.1.elapsed() > self.options.timeout) =>
                {
                    return Ok(());
                }
                (count, Some(error)) if left > 0 && count - failures >= MOST_FAILURES => {
                    return Err(error
                        .clone()
                        .within("the rows are safe in the log, but not in files"));
                }
                _ if left < progress.0 => progress = (left, Instant::now()),
                _ if progress.1.elapsed() > self.options.timeout => {
                    return Err(self.timed_out(
                        "the rows are safe in the log, but didn't reach files",
                        &state,
                    ));
                }
                _ => {}
            }
            if state.has_workers {
                state = self.wait_for_progress(state, backoff(0))?;
                continue;
            }
            drop(state);
            bifolio::check_interrupt()?;
            let uploads = (0..64).take_while(|_| self.upload_step()).count();
            if !self.commit_step() && uploads == 0 {
                self.catalog.storage.sleep(backoff(0));
            }
            state = lock(&self.state);
        }
    }
}
