//! An open file's bounded cache of page headers, models and dictionaries, or of decoded chunks.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;

use crate::budget::ReadBudget;
use crate::format::Block;
use crate::pool::lock;
use crate::process::PerProcess;

/// A leaf's number in the file, and a place in the file or in that leaf.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Header(u64, usize),
    Model(u64, Block),
    /// With the start and the end of its entries.
    Dictionary(u64, [u64; 2]),
    /// Of its key index, by the numbers of the segment and of the bucket in it.
    Bucket(u64, [usize; 2]),
    /// Of its key index, by the number of the segment.
    Filter(u64, usize),
    /// With its first byte.
    Chunk(u64, u64),
    /// An open file itself, in a dataset's cache of those.
    File,
}

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

/// Keeps two generations of half the capacity each, so that what is in use outlives what isn't.
///
/// The files of a dataset share one, each under a number of its own.
pub struct Cache {
    capacity: usize,
    file: u64,
    generations: Arc<PerProcess<Mutex<Generations>>>,
}

#[derive(Default)]
struct Generations {
    young: HashMap<(u64, Key), Entry>,
    old: HashMap<(u64, Key), Entry>,
    young_bytes: usize,
    half: usize,
}

impl Cache {
    pub fn new(capacity: u64) -> Self {
        Self { capacity: capacity as usize, file: 0, generations: Arc::new(PerProcess::new()) }
    }

    /// The same cache, as another file sees it.
    pub fn for_file(&self, file: u64) -> Self {
        Self { file, generations: self.generations.clone(), ..*self }
    }

    fn lock(&self) -> MutexGuard<'_, Generations> {
        let empty =
            || Mutex::new(Generations { half: self.capacity / 2, ..Generations::default() });
        lock(self.generations.get(empty))
    }

    /// Looks up several keys under one lock.
    pub fn get<T: Any + Send + Sync>(
        &self,
        keys: impl Iterator<Item = Key>,
    ) -> Vec<Option<Arc<T>>> {
        let mut generations = self.lock();
        keys.map(|key| generations.get((self.file, key))?.downcast().ok()).collect()
    }

    pub fn insert<T: Any + Send + Sync>(&self, key: Key, value: Arc<T>, bytes: usize) {
        self.lock().insert((self.file, key), Entry { value, bytes: bytes + 128 });
    }
}

impl Generations {
    fn get(&mut self, key: (u64, Key)) -> Option<Arc<dyn Any + Send + Sync>> {
        if let Some(entry) = self.young.get(&key) {
            return Some(entry.value.clone());
        }
        let entry = self.old.remove(&key)?;
        self.insert(key, entry.clone());
        Some(entry.value)
    }

    fn insert(&mut self, key: (u64, Key), entry: Entry) {
        if entry.bytes > self.half {
            return;
        }
        if self.young_bytes + entry.bytes > self.half {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += entry.bytes;
        self.young.insert(key, entry);
    }
}

pub struct Caches {
    /// Page headers, models and dictionaries.
    pub metadata: Cache,
    /// Apart from those, so that chunks never push out a header that takes a request to get back.
    pub chunks: Cache,
}

impl Caches {
    pub fn new(budget: ReadBudget) -> Self {
        Self { metadata: Cache::new(budget.cache()), chunks: Cache::new(budget.chunk_cache()) }
    }

    pub fn for_file(&self, file: u64) -> Self {
        Self { metadata: self.metadata.for_file(file), chunks: self.chunks.for_file(file) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_within_its_capacity_and_keeps_what_is_used() {
        let cache = Cache::new(100_000);
        let key = |page| Key::Header(0, page);
        for page in 0..1000 {
            cache.insert(key(page), Arc::new(page), 1000);
            assert!(cache.get::<usize>([key(0)].into_iter())[0].is_some());
        }
        let generations = cache.lock();
        assert!(generations.young.len() + generations.old.len() <= 100);
    }
}
