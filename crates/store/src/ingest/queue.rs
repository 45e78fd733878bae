//! Takes appends in: checks their schema, copies their rows, and waits for memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_schema::{Fields, Schema, SchemaRef};
use bifolio::logical_size;
use twox_hash::XxHash3_128;

use super::receipt::{Receipt, Ticket};
use super::{Core, Role};
use crate::partition::{Point, encode_key};
use crate::rows::{CoalesceOptions, Coalescer, Contents, Dictionaries, Intake, Schemas, detach};
use crate::{Error, Result, lock};

const MOST_KINDS: usize = 4096;

/// A table and one schema of its rows.
pub struct Kind {
    pub table: String,
    /// Without metadata, which often differs from batch to batch.
    pub schema: SchemaRef,
    /// What the table has to hold for them.
    pub contents: Contents,
    /// The keys of its partitions start with this.
    pub key: String,
    /// Whether the table as it is committed holds that. Its schema then does for good.
    pub is_admitted: AtomicBool,
}

impl Kind {
    /// The key of the blocks of one partition.
    pub fn key_in(&self, partition: &[Point]) -> String {
        match partition {
            [] => self.key.clone(),
            _ => format!("{}{:032x}", self.key, XxHash3_128::oneshot(&encode_key(partition))),
        }
    }
}

pub type Kinds = Mutex<HashMap<(String, Fields), Arc<Kind>>>;

pub struct Append {
    pub kind: Arc<Kind>,
    pub batches: Vec<RecordBatch>,
    pub rows: u64,
    pub bytes: usize,
    pub ticket: Arc<Ticket>,
}

impl Core {
    /// Fails for a schema that conflicts with the table's, as far as this process knows that.
    fn kind(&self, table: &str, mut contents: Contents) -> Result<Arc<Kind>> {
        let name = (table.to_owned(), contents.schema.fields().clone());
        let known = lock(&self.kinds).get(&name).cloned();
        let admitted = known.filter(|kind| kind.is_admitted.load(Ordering::Relaxed));
        if let Some(kind) = admitted.filter(|kind| kind.contents.is_like(&contents)) {
            let null_columns = &kind.contents.null_columns;
            if null_columns.is_subset(&contents.null_columns) {
                return Ok(kind);
            }
            // So that rows with nulls now here and now there soon need no more checks.
            contents.null_columns.retain(|name| null_columns.contains(name));
        }
        let (catalog, known) = (&self.catalog, self.catalog.versions.known());
        let widened = match catalog.widened(&known, table, &contents) {
            // Another process may have created it with partitions of its own.
            Err(_) if !known.tables.contains_key(table) => {
                catalog.widened(&*catalog.versions.latest()?, table, &contents)
            }
            widened => widened,
        };
        let is_admitted = widened?.is_none();
        let bare = Arc::new(Schema::new(contents.schema.fields().clone()));
        let identity = [&Schemas::encode(&bare)?, table.as_bytes()].concat();
        let kind = Arc::new(Kind {
            table: table.into(),
            schema: bare,
            contents,
            key: format!("{:032x}", XxHash3_128::oneshot(&identity)),
            is_admitted: is_admitted.into(),
        });
        let mut kinds = lock(&self.kinds);
        if kinds.len() >= MOST_KINDS {
            kinds.clear();
        }
        kinds.insert(name, kind.clone());
        Ok(kind)
    }

    /// Queues rows of one schema as one append. Too many for the log go straight to a file.
    pub fn append(self: &Arc<Self>, table: &str, mut rows: Intake) -> Result<Receipt> {
        let mut coalescer = Coalescer::new(CoalesceOptions::only_tiny());
        let mut taken = Vec::new();
        if self.take_for_log(coalescer.over(&mut rows), &mut taken)? {
            return self.enqueue(self.kind(table, rows.contents())?, taken);
        }
        while let Some(batch) = coalescer.flush()? {
            taken.push(batch);
        }
        rows.put_back(taken);
        let staged = self.stage(table, &mut rows, |_| Ok(()))?;
        let kind = self.kind(table, rows.contents())?;
        // The empty append takes the epoch, and the flush keeps earlier rows before these.
        let earlier = self.enqueue(kind.clone(), Vec::new()).and_then(|receipt| receipt.wait());
        earlier.and_then(|()| self.flush(&kind.key)).map_err(|error| {
            error.within("nothing was appended, as what has to come first failed")
        })?;
        self.commit_staged(&[staged], None).map(|_| Receipt::done())
    }

    /// Takes batches until they are too many for the log. Returns whether that was all of them.
    fn take_for_log(
        &self,
        mut batches: impl Iterator<Item = Result<RecordBatch>>,
        taken: &mut Vec<RecordBatch>,
    ) -> Result<bool> {
        let mut room = Some(self.options.block_bytes() as u64);
        while let Some(left) = room {
            let Some(batch) = batches.next().transpose()? else { return Ok(true) };
            let fits = logical_size(&batch)? <= left;
            let batch = if fits { detach(&batch, Dictionaries::Copied)? } else { batch };
            room = left.checked_sub(batch.get_array_memory_size() as u64).filter(|_| fits);
            taken.push(batch);
        }
        Ok(false)
    }

    fn enqueue(self: &Arc<Self>, kind: Arc<Kind>, batches: Vec<RecordBatch>) -> Result<Receipt> {
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        let sizes = batches.iter().map(RecordBatch::get_array_memory_size);
        let (bytes, start) = (sizes.sum::<usize>() + size_of::<Append>(), Instant::now());
        let mut state = lock(&self.state);
        loop {
            if let Role::Fenced(error) = &state.role {
                return Err(error.clone());
            }
            if state.is_closed {
                return Err(Error::invalid("the store is closed"));
            }
            // What is too large beside the active blocks has only the queue and the pending ones to wait for.
            let held = state.tail.memory + state.queued.bytes as usize;
            let room =
                self.options.row_bytes().saturating_sub(bytes).max(self.options.active_bytes());
            // A longer queue would save no writes.
            let is_short = state.queued.bytes as usize <= self.options.block_bytes();
            if (held <= room && is_short)
                || (state.queued.bytes == 0 && !matches!(state.role, Role::Writer))
            {
                break;
            }
            let Some(left) = self.options.timeout.checked_sub(start.elapsed()) else {
                return Err(self.timed_out("nothing was appended: no memory was freed", &state));
            };
            state = self.wait_for_progress(state, left)?;
        }
        self.start_workers(&mut state)?;
        let ticket = Arc::new(Ticket::default());
        state.queue.push_back(Append { kind, batches, rows, bytes, ticket: ticket.clone() });
        state.queued.rows += rows;
        state.queued.bytes += bytes as u64;
        state.appends.0 += 1;
        drop(state);
        self.queued.notify_one();
        Ok(Receipt { ticket, timeout: self.options.timeout })
    }
}
