//! Group commit: all the appends that are waiting go to the log as one entry.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_schema::SchemaRef;
use bifolio::FileWriter;
use bytes::Bytes;

use super::queue::{Append, Kind};
use super::{Core, Role};
use crate::log::Epoch;
use crate::record::proto::{Entry, Part};
use crate::rows::{Schemas, union};
use crate::{Error, ErrorKind, Result, lock};

/// The failures that are kept until a caller has seen them, or a flush reports the first.
const MOST_UNSEEN: usize = 1024;

/// An append, and why it is refused if it is.
type Member = (Append, Option<Error>);

impl Core {
    /// Returns false if nothing was queued. Only one call may be under way.
    pub fn log_step(&self) -> bool {
        let (mut state, mut group, mut bytes) = (lock(&self.state), Vec::<Member>::new(), 0);
        let most = self.options.block_bytes() / 4;
        while let Some(append) =
            state.queue.pop_front_if(|next| bytes == 0 || bytes + next.bytes <= most)
        {
            bytes += append.bytes;
            group.push((append, None));
        }
        drop(state);
        if group.is_empty() {
            return false;
        }
        let outcome = self.write_group(&mut group);

        let mut state = lock(&self.state);
        if let Err(error) = &outcome
            && error.kind() == ErrorKind::Fenced
        {
            state.role = Role::Fenced(error.clone());
        }
        self.seal_due(&mut state);
        state.queued.bytes -= bytes as u64;
        state.queued.rows -= group.iter().map(|(append, _)| append.rows).sum::<u64>();
        drop(state);
        let (count, mut failed) = (group.len() as u64, Vec::new());
        for (Append { ticket, .. }, refusal) in group {
            ticket.settle(refusal.map_or(outcome.clone(), Err));
            failed.extend(ticket.unseen_failure().map(|_| ticket));
        }
        let mut state = lock(&self.state);
        state.unseen.retain(|ticket| ticket.unseen_failure().is_some());
        state.unseen.extend(failed);
        state.unseen.truncate(MOST_UNSEEN);
        state.appends.1 += count;
        self.progress.notify_all();
        true
    }

    fn write_group(&self, group: &mut [Member]) -> Result<()> {
        if let Role::Fenced(error) = &lock(&self.state).role {
            return Err(error.clone());
        }
        let mut parts = self.encode(group);
        self.admit(group)?;
        let kept: HashSet<_> = group
            .iter()
            .filter(|member| member.1.is_none())
            .map(|(append, _)| &append.kind.key)
            .collect();
        if kept.is_empty() {
            return Ok(());
        }
        parts.retain(|part| kept.contains(&part.key) && part.rows > 0);

        let (storage, held) = (&*self.catalog.storage, lock(&self.epoch).take());
        let mut epoch = match held {
            Some(epoch) => epoch,
            None => Epoch::take(&self.catalog, || self.refresh().map(|state| state.tail.end))?,
        };
        lock(&self.state).role = Role::Writer;
        let written = epoch.append(storage, Entry { parts, ..Entry::default() });
        *lock(&self.epoch) = Some(epoch);
        let slot = written.map_err(|error| match error.kind() {
            ErrorKind::Fenced => error,
            _ => error.within("the rows may or may not be stored"),
        })?;
        let (number, mut state) = (slot.number, lock(&self.state));
        state.tail.push(slot, storage.now());
        if state.tail.end <= number {
            drop(state);
            // Behind a fence. If this fails, the next query or group reads them.
            drop(self.refresh());
        }
        Ok(())
    }

    /// A part for each key. An append with rows that no file can hold is refused, and the others go on.
    fn encode(&self, group: &mut [Member]) -> Vec<Part> {
        let mut by_key = BTreeMap::<String, Vec<&mut Member>>::new();
        for member in group {
            by_key.entry(member.0.kind.key.clone()).or_default().push(member);
        }
        let encode_all = |mut members: Vec<&mut Member>| {
            let part = self.encode_part(&members).or_else(|_| {
                for member in &mut members {
                    member.1 = self.encode_part(std::slice::from_ref(member)).err();
                }
                self.encode_part(&members)
            });
            for (append, refusal) in members {
                append.batches = Vec::new();
                *refusal = refusal.take().or(part.as_ref().err().cloned());
            }
            part.ok()
        };
        by_key.into_values().filter_map(encode_all).collect()
    }

    fn encode_part(&self, members: &[&mut Member]) -> Result<Part> {
        let Kind { table, schema, key, .. } = &*members[0].0.kind;
        let raw: usize = members.iter().map(|member| member.0.bytes).sum();
        // The rows of a group bound what the writer holds, and a tight budget would only cut its tasks short.
        let options = self.options.writing().memory_budget(self.options.memory_budget);
        let mut writer =
            FileWriter::try_new(Vec::with_capacity(raw + raw / 16), schema.clone(), options)?;
        let mut rows = 0;
        for (append, _) in members.iter().filter(|member| member.1.is_none()) {
            append.batches.iter().try_for_each(|batch| writer.write(batch))?;
            rows += append.rows;
        }
        // A copy, since an allocator may keep all of a block that is shrunk.
        let file = Bytes::copy_from_slice(&writer.finish()?);
        Ok(Part { table: table.clone(), key: key.clone(), rows, file })
    }

    /// Commits the tables and columns that are new, before any of their rows are in the log. So the
    /// manifest alone decides what conflicts, whichever process writes.
    fn admit(&self, group: &mut [Member]) -> Result<()> {
        let is_new = |(append, refusal): &&mut Member| {
            refusal.is_none() && !append.kind.is_admitted.load(Ordering::Relaxed)
        };
        let mut new: Vec<&mut Member> = group.iter_mut().filter(is_new).collect();
        if new.is_empty() {
            return Ok(());
        }
        self.catalog.versions.commit("add tables or columns", |manifest| {
            let mut changed = HashMap::<String, SchemaRef>::new();
            for (append, refusal) in &mut new {
                let Kind { table, with_metadata: schema, .. } = &*append.kind;
                let widened = match changed.get(table) {
                    Some(so_far) => union(so_far, schema).map(|wide| Some(Arc::new(wide))),
                    None => self.catalog.widened(manifest, table, schema),
                };
                *refusal = widened.as_ref().err().cloned();
                changed.extend(widened.ok().flatten().map(|schema| (table.clone(), schema)));
            }
            for (table, schema) in &changed {
                manifest.tables.entry(table.clone()).or_default().schema = Schemas::encode(schema)?;
            }
            Ok(!changed.is_empty())
        })?;
        for (append, refusal) in new {
            append.kind.is_admitted.store(refusal.is_none(), Ordering::Relaxed);
        }
        Ok(())
    }
}
