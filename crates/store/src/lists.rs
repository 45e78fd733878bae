//! The immutable lists that versions share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use prost::Message;

use crate::manifest::Base;
use crate::record::proto::{List, ListReference};
use crate::record::{self, FORMAT_2};
use crate::storage::{LIST_COPIES, LISTS, Storage};
use crate::{Error, Result, lock};

/// The stored size of the lists that are cached, but for the last.
const MOST_CACHED_BYTES: usize = 32 << 20;

pub struct Lists {
    storage: Arc<dyn Storage>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    lists: HashMap<String, Arc<List>>,
    bytes: usize,
}

impl ListReference {
    pub fn key(&self) -> String {
        format!("{LISTS}/{}", self.name)
    }
}

impl List {
    pub fn len(&self) -> usize {
        let entries = self.files.len() + self.tokens.len() + self.overwrites.len();
        entries + self.tables.len() + self.removed.len() + self.parts.len()
    }
}

impl Lists {
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        Self { storage, cache: Mutex::default() }
    }

    /// Some lists of that version.
    pub fn get(&self, version: u64, wanted: &[ListReference]) -> Result<Vec<Arc<List>>> {
        let cached = |list: &ListReference| lock(&self.cache).lists.get(&list.name).cloned();
        let mut found: Vec<_> = wanted.iter().map(cached).collect();
        let missing = Vec::from_iter((0..found.len()).filter(|&at| found[at].is_none()));
        let keys = Vec::from_iter(missing.iter().map(|&at| wanted[at].key()));
        for ((at, key), bytes) in missing.into_iter().zip(&keys).zip(self.storage.get_all(&keys)?) {
            let Some(bytes) = bytes else {
                let is_vacuumed = self.storage.floor()? > version;
                return Err(if is_vacuumed {
                    Error::vacuumed(version)
                } else {
                    Error::missing(key)
                });
            };
            found[at] = Some(self.keep(&wanted[at].name, record::decode(key, &bytes)?));
        }
        Ok(found.into_iter().flatten().collect())
    }

    fn keep(&self, name: &str, list: List) -> Arc<List> {
        let mut cache = lock(&self.cache);
        if cache.bytes > MOST_CACHED_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += list.encoded_len();
        let list = Arc::new(list);
        cache.lists.insert(name.to_owned(), list.clone());
        list
    }

    /// For one that has been merged into another.
    pub fn forget(&self, list: &ListReference) {
        let mut cache = lock(&self.cache);
        let bytes = cache.lists.remove(&list.name).map_or(0, |list| list.encoded_len());
        cache.bytes -= bytes;
    }

    /// Stores a list for a version after `base`. It isn't cached, so a writer's memory doesn't grow.
    pub fn write(&self, base: Base, list: &List) -> Result<ListReference> {
        let name = self.storage.fresh_name(base.version)?;
        let reference = ListReference { name, len: list.len() as u64 };
        let record = record::encode(&reference.key(), list);
        self.storage.ensure(&reference.key(), std::slice::from_ref(&record))?;
        // Parts are rows, and rows are stored once.
        if base.format >= FORMAT_2 && list.parts.is_empty() {
            self.storage.keep_copy(&format!("{LIST_COPIES}/{}", reference.name), record);
        }
        Ok(reference)
    }
}
