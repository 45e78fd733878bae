//! Barriers: how a commit stops the streaming writer from adding rows whose meaning it changes.
//!
//! The writer doesn't read manifests as it goes, so it wouldn't notice that a table has been dropped or a
//! column renamed. Such a commit first takes the next slot of the log. The writer runs into that, waits until
//! the barrier's version exists, and checks its rows against it. A release of format 1 can't read the slot.

use std::time::Duration;

use bifolio::Compatibility;
use prost::Message;

use crate::files::Catalog;
use crate::record::proto::{Entry, Manifest};
use crate::record::{self, FORMAT_2, HEADER_LEN};
use crate::storage::{Claim, LOG, numbered};
use crate::{Error, Result};

/// In place of the first half of a writer's random id.
const MARK: [u8; 8] = [0; 8];
/// The id, and its tag and length.
const ENTRY_LEN: usize = 18;
/// With the pauses between them, these take a second.
const POLLS: u32 = 10;

/// The version that a slot with this writer is a barrier for, if it is one.
pub fn version_of(writer: &[u8]) -> Option<u64> {
    writer.strip_prefix(&MARK)?.try_into().ok().map(u64::from_le_bytes)
}

/// The same by the first bytes of a slot.
pub fn version_in(prefix: &[u8]) -> Option<u64> {
    version_of(&Entry::decode(prefix.get(HEADER_LEN..HEADER_LEN + ENTRY_LEN)?).ok()?.writer)
}

impl Manifest {
    /// Puts a barrier for this version at the end of the log, and moves the store to format 2. Nothing that can
    /// refuse the commit should follow, as it would leave the writer waiting.
    pub fn bar_log(&mut self, catalog: &Catalog) -> Result<()> {
        self.check_upgradable(catalog)?;
        if self.barrier == self.version {
            return Ok(());
        }
        let writer = [MARK, self.version.to_le_bytes()].concat().into();
        let barrier = Entry { writer, ..Entry::default() };
        let last = catalog.storage.numbers(LOG, self.log_start)?.pop();
        for slot in last.map_or(self.log_start, |last| last + 1).. {
            let key = numbered(LOG, slot);
            let record = record::encode_in(FORMAT_2, &key, &barrier);
            if let Claim::Ours = catalog.storage.claim(&key, &[record])? {
                self.log_end = self.log_end.max(slot + 1);
                break;
            }
        }
        self.barrier = self.version;
        self.format = FORMAT_2;
        Ok(())
    }

    /// Moves the store to format 2, unless it has that.
    pub fn upgrade(&mut self, catalog: &Catalog) -> Result<()> {
        if self.store_format() < FORMAT_2 { self.bar_log(catalog) } else { Ok(()) }
    }

    pub fn check_upgradable(&self, catalog: &Catalog) -> Result<()> {
        let is_held_back = catalog.options.compatibility != Compatibility::default();
        if is_held_back && self.store_format() < FORMAT_2 {
            return Err(Error::unsupported(
                "this needs store format 2, which the first release doesn't read: open the store \
                 without the option `compatibility`",
            ));
        }
        Ok(())
    }
}

/// Returns when a barrier's version exists. If whoever put it there doesn't commit soon, this takes the version
/// from them, and they have to put another.
pub fn wait_for(catalog: &Catalog, version: u64) -> Result<()> {
    for poll in 0..POLLS {
        if catalog.versions.latest()?.version >= version {
            return Ok(());
        }
        catalog.storage.sleep(Duration::from_millis(1 << poll));
    }
    catalog.versions.commit("pass a barrier", |next| Ok(next.version <= version)).map(drop)
}
