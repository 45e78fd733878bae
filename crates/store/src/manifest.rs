//! What one manifest tells.

use std::time::SystemTime;

use crate::partition::from_micros;
use crate::record::proto::{self, Manifest};
use crate::{Error, Result};

/// The highest `writer_version` of a manifest that this release can build on without losing any of it.
pub const WRITER_VERSION: u32 = 0;

/// One version of a store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// It counts from 1.
    pub version: u64,
    /// When it was made, by the clock of the process that made it.
    pub time: SystemTime,
    /// What made it, for people to read.
    pub operation: String,
    /// Who asked, for a replace or a run.
    pub trigger: Option<Trigger>,
}

/// Who asked for a replace or a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trigger {
    /// Somebody, by hand.
    #[default]
    Person,
    /// A schedule.
    Schedule,
}

impl Manifest {
    pub fn commit(&self) -> Commit {
        let trigger = match self.trigger() {
            proto::Trigger::None => None,
            proto::Trigger::Person => Some(Trigger::Person),
            proto::Trigger::Schedule => Some(Trigger::Schedule),
        };
        let time = from_micros(self.time);
        Commit { version: self.version, time, operation: self.operation.clone(), trigger }
    }

    pub fn table(&self, name: &str) -> Result<&proto::Table> {
        self.tables.get(name).ok_or_else(|| no_table(name))
    }

    pub fn table_mut(&mut self, name: &str) -> Result<&mut proto::Table> {
        self.tables.get_mut(name).ok_or_else(|| no_table(name))
    }

    /// Version 0 stands for a store that hasn't been read yet, and so may be any.
    pub fn is_of_store(&self, store_id: &[u8]) -> bool {
        self.version == 0 || self.store_id == store_id
    }

    pub fn check_writer_version(&self) -> Result<()> {
        if self.writer_version > WRITER_VERSION {
            return Err(Error::unsupported(format!(
                "this release can read the store, but writing it needs a newer one: it has writer \
                 version {}, and this release {WRITER_VERSION}",
                self.writer_version
            )));
        }
        Ok(())
    }

    /// The slot of the log before which all rows of a block's key are in files.
    pub fn watermark(&self, key: &str) -> u64 {
        self.watermarks.get(key).map_or(self.log_start, |&slot| slot.max(self.log_start))
    }
}

fn no_table(name: &str) -> Error {
    Error::invalid(format!("there is no table {name:?}"))
}
