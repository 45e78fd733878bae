//! Group commit: all the appends that are waiting go to the log as one entry.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use bifolio::{FileReader, FileWriter};
use bytes::Bytes;

use super::epoch::{Epoch, Written};
use super::queue::Append;
use super::streams::Stream;
use crate::commit::{widen, widened};
use crate::files::Catalog;
use crate::large_rows::LargeRows;
use crate::partition::{Key, Layout, check_same};
use crate::record::proto::{Manifest, Part, Table};
use crate::rows::Contents;
use crate::tail::Memtable;
use crate::{Error, ErrorKind, Result, barrier, lock};

enum Role {
    Outsider,
    Writer,
    Fenced(Error),
}

pub struct LogWriter {
    catalog: Arc<Catalog>,
    memtable: Arc<Memtable>,
    role: Mutex<Role>,
    epoch: Mutex<Option<Epoch>>,
    /// The highest version that it has passed a barrier for.
    barrier: AtomicU64,
}

impl LogWriter {
    pub fn new(catalog: Arc<Catalog>, memtable: Arc<Memtable>) -> Self {
        let role = Mutex::new(Role::Outsider);
        Self { catalog, memtable, role, epoch: Mutex::default(), barrier: AtomicU64::new(0) }
    }

    pub fn is_writer(&self) -> bool {
        matches!(*lock(&self.role), Role::Writer)
    }

    pub fn check_not_fenced(&self) -> Result<()> {
        if let Role::Fenced(error) = &*lock(&self.role) { Err(error.clone()) } else { Ok(()) }
    }

    /// The outcome is that of each append that isn't given a refusal. Only one call may be under way.
    pub fn write(&self, group: &mut [Append]) -> Result<()> {
        self.check_not_fenced()?;
        let mut outcome = self.try_write(group);
        while let Ok(false) = outcome {
            outcome = self.try_write(group);
        }
        outcome.map(drop).inspect_err(|error| {
            if error.kind() == ErrorKind::Fenced {
                *lock(&self.role) = Role::Fenced(error.clone());
            }
        })
    }

    /// Returns false if it has met a barrier instead.
    fn try_write(&self, group: &mut [Append]) -> Result<bool> {
        let Self { catalog, memtable, .. } = self;
        let barrier = self.barrier.load(Ordering::Relaxed);
        if catalog.versions.known().version < barrier {
            barrier::wait_for(catalog, barrier)?;
        }
        // Between barriers a table keeps its partition columns and its naming, so any version that has it will do.
        let mut manifest = catalog.versions.known();
        if group.iter().any(|append| !manifest.tables.contains_key(&append.stream.table)) {
            manifest = catalog.versions.latest()?;
        }
        let mut encoded = self.encode(&manifest, group);
        self.admit(&manifest, barrier, group)?;
        let kept = group.iter().filter(|append| append.refusal.is_none());
        let kept: HashSet<_> = kept.map(|append| &append.stream.key).collect();
        if kept.is_empty() {
            return Ok(true);
        }
        encoded.retain(|key, _| kept.contains(key));

        let held = lock(&self.epoch).take();
        let mut epoch = held.map_or_else(|| self.take_epoch(), Ok)?;
        *lock(&self.role) = Role::Writer;
        let written = match self.barrier.load(Ordering::Relaxed) {
            later if later > barrier => Ok(Written::Barrier(later)),
            _ => epoch.append(catalog, encoded.into_values().flatten().collect()),
        };
        *lock(&self.epoch) = Some(epoch);
        let slot = match written? {
            Written::Slot(slot) => slot,
            Written::Barrier(version) => {
                self.barrier.fetch_max(version, Ordering::Relaxed);
                return Ok(false);
            }
        };
        let number = slot.number;
        memtable.lock().push(slot, catalog.storage.now());
        if memtable.lock().end <= number {
            // Behind a fence or a barrier. If this fails, the next query or group reads them.
            drop(memtable.refresh(catalog));
        }
        Ok(true)
    }

    /// Also notes the barriers that lie before its fence.
    fn take_epoch(&self) -> Result<Epoch> {
        let Self { catalog, memtable, .. } = self;
        let epoch = Epoch::take(catalog, || memtable.refresh(catalog).map(|tail| tail.end))?;
        let tail = memtable.refresh(catalog)?;
        self.barrier.fetch_max(tail.barrier.max(tail.manifest.barrier), Ordering::Relaxed);
        Ok(epoch)
    }

    /// The parts of each stream, by its key. An append with rows that no file or no partition can hold is
    /// refused, and the others go on.
    fn encode(&self, manifest: &Manifest, group: &mut [Append]) -> BTreeMap<String, Vec<Part>> {
        let mut by_key = BTreeMap::<String, Vec<&mut Append>>::new();
        for append in group {
            by_key.entry(append.stream.key.clone()).or_default().push(append);
        }
        let mut encoded = BTreeMap::new();
        for (key, mut appends) in by_key {
            let parts = self.encode_stream(manifest, &appends).or_else(|_| {
                for append in &mut appends {
                    let failure = self.encode_stream(manifest, std::slice::from_ref(append)).err();
                    append.refusal = append.refusal.take().or(failure);
                }
                self.encode_stream(manifest, &appends)
            });
            for append in appends {
                append.refusal = append.refusal.take().or(parts.as_ref().err().cloned());
            }
            encoded.insert(key, parts.unwrap_or_default());
        }
        encoded
    }

    /// A part for each partition.
    fn encode_stream(&self, manifest: &Manifest, appends: &[&mut Append]) -> Result<Vec<Part>> {
        let options = &self.catalog.options;
        let stream = &*appends[0].stream;
        let layout = Layout::new(manifest.partition_by(&stream.table), &stream.schema)?;
        let mut by_partition = BTreeMap::<Key, Vec<RecordBatch>>::new();
        for batch in appends.iter().filter(|it| it.refusal.is_none()).flat_map(|it| &it.batches) {
            for (partition, rows) in layout.split(batch).map_err(|it| it.in_table(&stream.table))? {
                by_partition.entry(partition).or_default().push(rows);
            }
        }
        let raw = appends.iter().map(|it| it.bytes).sum::<usize>() / by_partition.len().max(1);
        let writing = options.log_writing();
        let naming = manifest.tables.get(&stream.table).map_or(0, Table::naming);
        let encode = |(partition, batches): (Key, Vec<RecordBatch>)| {
            let sink = Vec::with_capacity(raw + raw / 16);
            let mut writer = FileWriter::try_new(sink, stream.schema.clone(), writing.clone())?;
            let mut large_rows = LargeRows::new(&options.reading);
            for batch in &batches {
                large_rows.note(batch)?;
                writer.write(batch)?;
            }
            // A copy, since an allocator may keep all of a block that is shrunk.
            let file = Bytes::copy_from_slice(&writer.finish()?);
            large_rows.read_back(|options| Ok(FileReader::from_bytes(file.clone(), options)?))?;
            Ok(Part {
                table: stream.table.clone(),
                key: stream.key_in(&partition, naming),
                rows: batches.iter().map(|batch| batch.num_rows() as u64).sum(),
                file,
                partition,
                naming,
                slot: 0,
            })
        };
        by_partition.into_iter().map(encode).collect()
    }

    /// Commits the tables and columns that are new, before any of their rows are in the log. So the
    /// manifest alone decides what conflicts, whichever process writes. The rows were split as `split_by` has it.
    fn admit(&self, split_by: &Manifest, barrier: u64, group: &mut [Append]) -> Result<()> {
        let mut new = Vec::from_iter(group);
        new.retain(|it| it.refusal.is_none() && !it.stream.is_admitted_since(barrier));
        if new.is_empty() {
            return Ok(());
        }
        let committed = self.catalog.versions.commit("add tables or columns", |manifest| {
            let mut changed = HashMap::<String, Contents>::new();
            for append in &mut new {
                let Stream { table, contents, .. } = &*append.stream;
                let partition_by = split_by.partition_by(table);
                let wider = match changed.get(table) {
                    Some(so_far) => widen(Some(so_far), contents, partition_by),
                    None => check_same(manifest.partition_by(table), partition_by)
                        .and_then(|()| widened(&self.catalog, manifest, table, contents)),
                };
                append.refusal = wider.as_ref().err().cloned();
                changed.extend(wider.ok().flatten().map(|wide| (table.clone(), wide)));
            }
            changed.iter().try_for_each(|(table, wide)| manifest.set_contents(table, wide))?;
            Ok(!changed.is_empty())
        })?;
        for append in new {
            let version = if append.refusal.is_none() { committed.version } else { 0 };
            append.stream.admitted_in.store(version, Ordering::Relaxed);
        }
        Ok(())
    }
}
