//! The store under repair, and the report so far.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use crate::Result;
use crate::files::Catalog;
use crate::storage::SET_ASIDE;

/// What a repair did about one object, or would do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repair {
    /// Its key within the store.
    pub object: String,
    /// The table that it belongs to, if that can be told.
    pub table: Option<String>,
    /// How many rows that table loses, unless only the object itself could have told.
    pub lost_rows: Option<u64>,
    /// What is wrong with it, and what is kept and lost.
    pub message: String,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.iter().try_for_each(|table| write!(f, "table {table:?}: "))?;
        write!(f, "{} {}", self.object, self.message)
    }
}

pub struct Site {
    pub catalog: Arc<Catalog>,
    pub repairs: Vec<Repair>,
}

impl Site {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, repairs: Vec::new() }
    }

    pub fn report(&mut self, object: &str, lost_rows: Option<u64>, message: String) {
        self.repairs.push(Repair { object: object.into(), table: None, lost_rows, message });
    }

    /// Copies an object to where nothing deletes it, if it is there.
    pub fn copy_aside(&self, key: &str) -> Result<()> {
        let storage = &self.catalog.storage;
        let Some(bytes) = storage.get(key)? else { return Ok(()) };
        // By its content, so that a repair that is run again makes no second copy.
        let hash = twox_hash::XxHash3_64::oneshot(&bytes);
        storage.ensure(&format!("{SET_ASIDE}/{hash:016x}-{}", key.replace('/', "-")), &[bytes])
    }

    pub fn move_aside(&self, key: &str) -> Result<()> {
        self.copy_aside(key)?;
        self.catalog.storage.delete(&[key.into()])
    }

    pub fn replace(&self, key: &str, record: Bytes) -> Result<()> {
        self.move_aside(key)?;
        self.catalog.storage.ensure(key, &[record])
    }
}

/// For a message.
pub fn fault(is_there: bool) -> &'static str {
    if is_there { "is damaged" } else { "is missing" }
}
