//! Keeps the clients that were used last, for the opens that follow.

use std::sync::Mutex;

use object_store::Result;

use crate::pool::lock;
use crate::process::PerProcess;

const CAPACITY: usize = 32;

/// The child of a fork starts with none, since their connections and locks are its parent's.
pub struct Shared<K, V>(PerProcess<Mutex<Vec<(K, V)>>>);

impl<K: PartialEq, V: Clone> Shared<K, V> {
    pub const fn new() -> Self {
        Self(PerProcess::new())
    }

    /// `key` must hold all that `make` depends on. Threads that ask at once get the same value.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut entries = lock(self.0.get(Mutex::default));
        let value = match entries.iter().position(|(known, _)| *known == key) {
            Some(place) => entries.remove(place).1,
            None => make()?,
        };
        entries.insert(0, (key, value.clone()));
        entries.truncate(CAPACITY);
        Ok(value)
    }
}
