//! What one manifest tells.

use std::time::SystemTime;

use crate::partition::from_micros;
use crate::record::FORMAT_1;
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

/// What a list is written for: a version after this one, in this format.
#[derive(Clone, Copy)]
pub struct Base {
    pub version: u64,
    pub format: u32,
}

/// The operation of a flush.
pub const FLUSH: &str = "flush";

/// That of a bulk commit.
pub fn adding_files(count: usize) -> String {
    format!("add {count} staged files")
}

impl Manifest {
    pub fn store_format(&self) -> u32 {
        self.format.max(FORMAT_1)
    }

    /// For one that is about to be committed.
    pub fn base(&self) -> Base {
        Base { version: self.version - 1, format: self.store_format() }
    }

    /// The same state without what is true of this commit alone.
    pub fn successor(&self) -> Self {
        let mut next = Self { version: self.version + 1, ..self.clone() };
        next.set_trigger(proto::Trigger::None);
        next.flushed = Vec::new();
        next.dropped = None;
        next.is_stand_in = false;
        next
    }

    /// What a table records as the version of a change. Format 1 has no place for it.
    pub fn stamp(&self) -> u64 {
        if self.format == 0 { 0 } else { self.version }
    }

    /// By its operation, which is all that a manifest of format 1 has to tell it by.
    pub fn only_adds_files(&self) -> bool {
        let count = self.operation.split(' ').nth(1).and_then(|word| word.parse().ok());
        self.operation == FLUSH || count.is_some_and(|count| self.operation == adding_files(count))
    }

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
