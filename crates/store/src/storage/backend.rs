//! The calls that each kind of storage has to offer, and those that are built on them.

use std::time::{Duration, SystemTime};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bifolio::{FileReader, FileWriter, Location, ReaderOptions, WriterOptions};
use bytes::Bytes;

use super::keys::{FLOORS, number_of};
use crate::{ErrorKind, Result};

/// Enough to hold much of the random id that a manifest or a slot starts with, and less than the shortest
/// of them, since some servers answer a range of a whole object as if none had been asked for.
pub const PREFIX_LEN: u64 = 32;
const ATTEMPTS: u32 = 4;
/// With the pauses between them, these take ten seconds.
const CLAIM_ATTEMPTS: u32 = 10;

/// A .bfo file that is yet to be written.
pub struct NewFile<'a> {
    pub schema: SchemaRef,
    pub options: WriterOptions,
    pub batches: &'a mut dyn Iterator<Item = Result<RecordBatch>>,
}

impl NewFile<'_> {
    pub fn write_to(self, location: Location) -> Result<()> {
        let mut writer = FileWriter::create(location, self.schema, self.options)?;
        for batch in self.batches {
            writer.write(&batch?)?;
        }
        Ok(writer.finish().map(drop)?)
    }
}

pub struct Object {
    /// Within its folder.
    pub name: String,
    pub size: u64,
    pub modified: SystemTime,
}

/// Objects that never change, by keys of the form `folder/name`. A call that fails may have taken effect.
pub trait Storage: Send + Sync {
    /// Stores an object durably, unless there is one or another is on its way. Returns whether it did.
    fn create(&self, key: &str, parts: &[Bytes]) -> Result<bool>;
    fn get_each(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>>;
    /// The first [`PREFIX_LEN`] bytes of each.
    fn get_prefixes(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>>;
    /// Without what is in folders below it, and in no order. It may leave out the names up to `after`.
    fn list(&self, folder: &str, after: &str) -> Result<Vec<Object>>;
    /// Keys that aren't there are no failure.
    fn delete(&self, keys: &[String]) -> Result<()>;
    /// Writes a .bfo file at a key that nobody else uses.
    fn write_file(&self, key: &str, file: NewFile) -> Result<()>;
    /// Where a .bfo file is, for reading.
    fn locate(&self, key: &str) -> Location;

    fn open_file(&self, key: &str, options: ReaderOptions) -> Result<FileReader> {
        Ok(FileReader::open(self.locate(key), options)?)
    }

    /// Makes sure that the objects that can be seen in a folder last, where that isn't a given.
    fn sync(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// When an object last came to a folder or left it, if that is known and saves a slow listing.
    fn changed_at(&self, _folder: &str) -> Result<Option<SystemTime>> {
        Ok(None)
    }

    /// A simulation runs the writer's steps itself, in place of threads.
    fn is_simulated(&self) -> bool {
        false
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    fn random(&self) -> Result<[u8; 16]> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(bytes)
    }
}

/// Whose bytes are at a key that one has tried to create.
pub enum Claim {
    Ours,
    Theirs(Bytes),
}

impl dyn Storage {
    pub fn get_all(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        self.retrying(|| self.get_each(keys))
    }

    pub fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.get_all(&[key.to_owned()])?.pop().flatten())
    }

    pub fn get_prefix(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.retrying(|| self.get_prefixes(&[key.to_owned()]))?.pop().flatten())
    }

    /// The numbers of the objects in a folder from `least` on, ascending.
    pub fn numbers(&self, folder: &str, least: u64) -> Result<Vec<u64>> {
        let after = least.checked_sub(1).map_or(String::new(), |last| format!("{last:020}"));
        let objects = self.retrying(|| self.list(folder, &after))?;
        let numbers = objects.iter().filter_map(|object| number_of(folder, &object.name));
        let mut numbers: Vec<u64> = numbers.filter(|&number| number >= least).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Manifests below this may have been deleted, and then made again by a writer that had stalled. So
    /// a manifest is to be believed only if this, read after it, isn't above it.
    pub fn floor(&self) -> Result<u64> {
        Ok(self.numbers(FLOORS, 0)?.pop().unwrap_or(0))
    }

    /// Keeps a second copy of a record, for a repair. The record counts without it, so a failure is none.
    pub fn keep_copy(&self, key: &str, record: Bytes) {
        _ = self.create(key, &[record]);
    }

    /// Creates an object whose bytes nobody else would write. A retry can meet its own first try, so what
    /// is there is read back. After an error, the object may be there or may yet arrive.
    pub fn claim(&self, key: &str, parts: &[Bytes]) -> Result<Claim> {
        for attempt in 0..CLAIM_ATTEMPTS {
            if self.retrying(|| self.create(key, parts))? {
                return Ok(Claim::Ours);
            }
            match self.get(key)? {
                Some(found) if found.iter().eq(parts.iter().flatten()) => return Ok(Claim::Ours),
                Some(found) => return Ok(Claim::Theirs(found)),
                // It has been deleted since, or another request for the key is under way.
                None => self.sleep(Duration::from_millis(10) * 2u32.pow(attempt)),
            }
        }
        let message = format!(
            "{key} can't be created: the storage keeps reporting a conflict, but has nothing there"
        );
        Err(std::io::Error::new(std::io::ErrorKind::ResourceBusy, message).into())
    }

    /// Makes sure that there is an object, where anyone would write the same bytes.
    pub fn ensure(&self, key: &str, parts: &[Bytes]) -> Result<()> {
        self.claim(key, parts).map(drop)
    }

    /// A name that no other object has, which tells that it was made after that version was.
    pub fn fresh_name(&self, version: u64) -> Result<String> {
        Ok(format!("{version:020}-{:032x}", u128::from_le_bytes(self.random()?)))
    }

    pub fn retrying<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        use std::io::ErrorKind::{NotFound, Other, TimedOut};
        for attempt in 1..ATTEMPTS {
            match call() {
                // A vacuum may remove a temporary file that is in use.
                Err(error)
                    if matches!(error.kind(), ErrorKind::Io(Other | TimedOut | NotFound)) => {}
                result => return result,
            }
            self.sleep(Duration::from_millis(25) * 2u32.pow(attempt));
        }
        call()
    }
}
