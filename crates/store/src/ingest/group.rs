//! Group commit: all the appends that are waiting go to the log as one entry.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::Ordering;

use arrow_array::RecordBatch;
use bifolio::{FileReader, FileWriter};
use bytes::Bytes;

use super::epoch::Epoch;
use super::queue::{Append, Kind};
use super::{Core, Role};
use crate::commit::widen;
use crate::large_rows::LargeRows;
use crate::partition::{Key, Layout, check_same};
use crate::record::proto::{Manifest, Part};
use crate::rows::Contents;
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
        // A table's partition columns never change, so any version that has the table will do.
        let mut manifest = self.catalog.versions.known();
        if group.iter().any(|(append, _)| !manifest.tables.contains_key(&append.kind.table)) {
            manifest = self.catalog.versions.latest()?;
        }
        let encoded = self.encode(&manifest, group);
        self.admit(&manifest, group)?;
        let kept: HashSet<_> = group
            .iter()
            .filter(|member| member.1.is_none())
            .map(|(append, _)| &append.kind.key)
            .collect();
        if kept.is_empty() {
            return Ok(());
        }
        let kept = encoded.into_iter().filter(|(key, _)| kept.contains(key));
        let parts = kept.flat_map(|(_, parts)| parts).collect();

        let (storage, held) = (&*self.catalog.storage, lock(&self.epoch).take());
        let mut epoch = match held {
            Some(epoch) => epoch,
            None => Epoch::take(&self.catalog, || self.refresh().map(|state| state.tail.end))?,
        };
        lock(&self.state).role = Role::Writer;
        let written = epoch.append(&self.catalog, parts);
        *lock(&self.epoch) = Some(epoch);
        let slot = written?;
        let (number, mut state) = (slot.number, lock(&self.state));
        state.tail.push(slot, storage.now());
        if state.tail.end <= number {
            drop(state);
            // Behind a fence. If this fails, the next query or group reads them.
            drop(self.refresh());
        }
        Ok(())
    }

    /// The parts of each kind, by its key. An append with rows that no file or no partition can hold is
    /// refused, and the others go on.
    fn encode(&self, manifest: &Manifest, group: &mut [Member]) -> Vec<(String, Vec<Part>)> {
        let mut by_key = BTreeMap::<String, Vec<&mut Member>>::new();
        for member in group {
            by_key.entry(member.0.kind.key.clone()).or_default().push(member);
        }
        let encode_all = |(key, mut members): (String, Vec<&mut Member>)| {
            let parts = self.encode_kind(manifest, &members).or_else(|_| {
                for member in &mut members {
                    member.1 = self.encode_kind(manifest, std::slice::from_ref(member)).err();
                }
                self.encode_kind(manifest, &members)
            });
            for (append, refusal) in members {
                append.batches = Vec::new();
                *refusal = refusal.take().or(parts.as_ref().err().cloned());
            }
            Some((key, parts.ok()?))
        };
        by_key.into_iter().filter_map(encode_all).collect()
    }

    /// A part for each partition.
    fn encode_kind(&self, manifest: &Manifest, members: &[&mut Member]) -> Result<Vec<Part>> {
        let kind = &*members[0].0.kind;
        let layout = Layout::new(manifest.partition_by(&kind.table), &kind.schema)?;
        let mut by_partition = BTreeMap::<Key, Vec<RecordBatch>>::new();
        for batch in members.iter().filter(|it| it.1.is_none()).flat_map(|it| &it.0.batches) {
            for (partition, rows) in layout.split(batch).map_err(|it| it.in_table(&kind.table))? {
                by_partition.entry(partition).or_default().push(rows);
            }
        }
        let raw =
            members.iter().map(|member| member.0.bytes).sum::<usize>() / by_partition.len().max(1);
        let options = self.options.log_writing();
        let encode = |(partition, batches): (Key, Vec<RecordBatch>)| {
            let sink = Vec::with_capacity(raw + raw / 16);
            let mut writer = FileWriter::try_new(sink, kind.schema.clone(), options.clone())?;
            let mut large_rows = LargeRows::new(&self.options.reading);
            for batch in &batches {
                large_rows.note(batch)?;
                writer.write(batch)?;
            }
            // A copy, since an allocator may keep all of a block that is shrunk.
            let file = Bytes::copy_from_slice(&writer.finish()?);
            large_rows.read_back(|options| Ok(FileReader::from_bytes(file.clone(), options)?))?;
            Ok(Part {
                table: kind.table.clone(),
                key: kind.key_in(&partition),
                rows: batches.iter().map(|batch| batch.num_rows() as u64).sum(),
                file,
                partition,
            })
        };
        by_partition.into_iter().map(encode).collect()
    }

    /// Commits the tables and columns that are new, before any of their rows are in the log. So the
    /// manifest alone decides what conflicts, whichever process writes. The rows were split as `split_by` has it.
    fn admit(&self, split_by: &Manifest, group: &mut [Member]) -> Result<()> {
        let is_new = |(append, refusal): &&mut Member| {
            refusal.is_none() && !append.kind.is_admitted.load(Ordering::Relaxed)
        };
        let mut new: Vec<&mut Member> = group.iter_mut().filter(is_new).collect();
        if new.is_empty() {
            return Ok(());
        }
        self.catalog.versions.commit("add tables or columns", |manifest| {
            let mut changed = HashMap::<String, Contents>::new();
            for (append, refusal) in &mut new {
                let Kind { table, contents, .. } = &*append.kind;
                let partition_by = split_by.partition_by(table);
                let widened = match changed.get(table) {
                    Some(so_far) => widen(Some(so_far), contents, partition_by),
                    None => check_same(manifest.partition_by(table), partition_by)
                        .and_then(|()| self.catalog.widened(manifest, table, contents)),
                };
                *refusal = widened.as_ref().err().cloned();
                changed.extend(widened.ok().flatten().map(|wide| (table.clone(), wide)));
            }
            changed.iter().try_for_each(|(table, wide)| manifest.set_contents(table, wide))?;
            Ok(!changed.is_empty())
        })?;
        for (append, refusal) in new {
            append.kind.is_admitted.store(refusal.is_none(), Ordering::Relaxed);
        }
        Ok(())
    }
}
