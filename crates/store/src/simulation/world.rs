//! Simulated storage, time and threads. One task runs at a time, and each stops before every call.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use bifolio::{FileReader, FileWriter, Location, ReadAt, ReaderOptions};
use bytes::Bytes;

use crate::storage::{
    DATA, LIST_COPIES, LISTS, MANIFEST_COPIES, NewFile, Object, PREFIX_LEN, Storage,
};
use crate::{Result, lock};

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Succeeds,
    Fails,
    SucceedsButReportsFailure,
    /// It reports failure, and what it creates arrives some time later.
    IsLate,
    /// It says that there is an object and creates none, as S3 does while another request is under way.
    Conflicts,
    /// There is no space for what it creates.
    DiskIsFull,
}

#[derive(Default)]
pub struct World {
    pub objects: BTreeMap<String, (Bytes, SystemTime)>,
    pub late: Vec<(String, Bytes)>,
    pub time: Duration,
    /// The most bytes that its objects can have, if there is a limit.
    pub capacity: Option<usize>,
    /// Whether anything has happened that a reader could notice.
    pub has_changed: bool,
    /// The folders in which a deleted key was made again.
    pub revived: BTreeSet<String>,
    deleted: BTreeSet<String>,
    /// For each random number so far, the edit that drew it.
    pub draws: Vec<Option<usize>>,
    readers: BTreeMap<String, FileReader>,
}

impl World {
    pub fn size(&self) -> usize {
        self.objects.values().map(|(bytes, _)| bytes.len()).sum()
    }

    fn has_space_for(&self, bytes: &[u8]) -> bool {
        bytes.is_empty() || self.capacity.is_none_or(|most| self.size() + bytes.len() <= most)
    }

    pub fn create(&mut self, key: &str, bytes: Bytes) -> bool {
        let folder = key.split('/').next().unwrap();
        let is_new = !self.objects.contains_key(key);
        if is_new {
            self.objects.insert(key.into(), (bytes, SystemTime::UNIX_EPOCH + self.time));
            self.has_changed |= ![DATA, LISTS, LIST_COPIES, MANIFEST_COPIES].contains(&folder);
            self.revived.extend(self.deleted.contains(key).then(|| folder.into()));
        }
        is_new
    }
}

/// The world as one process sees it.
#[derive(Clone)]
pub struct Process {
    pub world: Arc<Mutex<World>>,
    pub is_dead: Arc<AtomicBool>,
    /// How far its clock is ahead.
    pub skew: Duration,
}

thread_local! {
    /// In a task: how it says what it is about to do, and how it learns what becomes of that.
    static GATE: RefCell<Option<(Sender<String>, Receiver<Fate>)>> = const { RefCell::new(None) };
/// The number of the edit that a task makes.
pub static EDIT: Cell<Option<usize>> = const { Cell::new(None) };
}

pub struct Task<T> {
    /// What it waits to do; `None` once it has ended.
    pub next_call: Option<String>,
    calls: Receiver<String>,
    fates: Sender<Fate>,
    thread: JoinHandle<T>,
}

impl<T: Send + 'static> Task<T> {
    /// Runs `work` up to its first call.
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (announce, calls) = channel();
        let (fates, hear) = channel();
        let thread = thread::spawn(move || {
            GATE.set(Some((announce, hear)));
            let result = work();
            GATE.take();
            result
        });
        Self { next_call: calls.recv().ok(), calls, fates, thread }
    }

    /// Runs it through that call, and up to the next.
    pub fn advance(&mut self, fate: Fate) {
        self.fates.send(fate).unwrap();
        self.next_call = self.calls.recv().ok();
    }

    pub fn result(self) -> T {
        self.thread.join().unwrap()
    }
}

impl Process {
    fn call<T>(&self, what: String, effect: impl FnOnce(&mut World, Fate) -> T) -> Result<T> {
        let killed = || io::Error::new(io::ErrorKind::BrokenPipe, "the process was killed");
        let is_dead = || self.is_dead.load(Ordering::SeqCst);
        let fate = GATE.with_borrow(|gate| match gate {
            Some((announce, hear)) => announce.send(what).ok().and_then(|()| hear.recv().ok()),
            None => Some(Fate::Succeeds),
        });
        let fate = fate.filter(|_| !is_dead()).ok_or_else(killed)?;
        if fate == Fate::DiskIsFull {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        let result = (fate != Fate::Fails).then(|| effect(&mut lock(&self.world), fate));
        Ok(result
            .filter(|_| matches!(fate, Fate::Succeeds | Fate::Conflicts))
            .ok_or(io::Error::other("an injected failure"))?)
    }
}

/// A file that a scan opens. It keeps its bytes from then on, as a local one does.
struct StoredFile {
    process: Process,
    key: String,
    opened: Mutex<Bytes>,
}

impl ReadAt for StoredFile {
    fn size(&self) -> io::Result<u64> {
        let get = |world: &mut World, _| Some(world.objects.get(&self.key)?.0.clone());
        let found = self.process.call(format!("open {}", self.key), get).map_err(|error| {
            match error.kind() {
                crate::ErrorKind::Io(kind) => io::Error::new(kind, error),
                _ => io::Error::other(error),
            }
        })?;
        let mut opened = lock(&self.opened);
        *opened = found.ok_or(io::ErrorKind::NotFound)?;
        Ok(opened.len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        buffer.copy_from_slice(&lock(&self.opened)[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

impl Storage for Process {
    fn create(&self, key: &str, parts: &[Bytes]) -> Result<bool> {
        let bytes = Bytes::from(parts.concat());
        if !lock(&self.world).has_space_for(&bytes) {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        self.call(format!("create {key}"), |world, fate| {
            match fate {
                Fate::IsLate => world.late.push((key.into(), bytes)),
                Fate::Conflicts => {}
                _ => return world.create(key, bytes),
            }
            false
        })
    }

    fn get_each(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        let get = |key: &String| {
            self.call(format!("get {key}"), |world, _| Some(world.objects.get(key)?.0.clone()))
        };
        keys.iter().map(get).collect()
    }

    fn get_prefixes(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        let prefix = |bytes: Option<Bytes>| Some(bytes?.slice(..PREFIX_LEN as usize));
        Ok(self.get_each(keys)?.into_iter().map(prefix).collect())
    }

    fn list(&self, folder: &str, _: &str) -> Result<Vec<Object>> {
        self.call(format!("list {folder}"), |world, _| {
            let objects = world.objects.iter().rev().filter_map(|(key, (bytes, modified))| {
                let name = key.strip_prefix(folder)?[1..].into();
                Some(Object { name, size: bytes.len() as u64, modified: *modified })
            });
            objects.collect()
        })
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        keys.iter().try_for_each(|key| {
            self.call(format!("delete {key}"), |world, _| {
                world.has_changed |= world.objects.remove(key).is_some();
                world.readers.remove(key);
                world.deleted.insert(key.clone());
            })
        })
    }

    fn write_file(&self, key: &str, file: NewFile) -> Result<()> {
        let NewFile { schema, options, batches } = file;
        let mut writer = FileWriter::try_new(Vec::new(), schema, options.threads(1))?;
        for batch in batches {
            writer.write(&batch?)?;
        }
        let is_stored = self.create(key, &[writer.finish()?.into()])?;
        Ok(is_stored.then_some(()).ok_or(io::Error::other("an injected conflict"))?)
    }

    fn locate(&self, key: &str) -> Location {
        Location::from_source(
            key,
            StoredFile { process: self.clone(), key: key.into(), opened: Mutex::default() },
        )
    }

    fn open_file(&self, key: &str, options: ReaderOptions) -> Result<FileReader> {
        let reader = self.call(format!("open {key}"), |world, _| {
            let bytes = world.objects.get(key)?.0.clone();
            let open = || FileReader::from_bytes(bytes, options.threads(1)).unwrap();
            Some(world.readers.entry(key.into()).or_insert_with(open).clone())
        })?;
        Ok(reader.ok_or(io::Error::from(io::ErrorKind::NotFound))?)
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + lock(&self.world).time + self.skew
    }

    fn sleep(&self, time: Duration) {
        _ = self.call("sleep".into(), |world, _| world.time += time);
    }

    fn random(&self) -> Result<[u8; 16]> {
        let mut world = lock(&self.world);
        world.draws.push(EDIT.get());
        Ok((world.draws.len() as u128).to_le_bytes())
    }
}
