//! The versions of one of the caller's dictionaries. One that grows or comes back shares its entries.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_data::ArrayData;

use crate::column::{self, Shape};
use crate::format::proto;

/// How many earlier versions a new one is compared with.
const MAX_REMEMBERED: usize = 32;

#[derive(Default)]
pub struct Versions {
    /// The memory for earlier versions; `None` if they may not share entries.
    pub memory: Option<u64>,
    /// The entries of all versions that are stored so far.
    rows: u64,
    current: Option<ArrayData>,
    /// The latest first.
    remembered: VecDeque<Stored>,
    described: proto::Dictionary,
    has_shared: bool,
    /// The last version that a checkpoint has described.
    checkpointed: usize,
}

struct Stored {
    entries: ArrayData,
    start: u64,
    size: u64,
}

impl Versions {
    /// Makes `entries` the current version, and says whether that is a change.
    pub fn change_to(&mut self, shape: &Shape, tree: usize, entries: &ArrayData) -> bool {
        let last = self.current.replace(entries.clone());
        !last.is_some_and(|last| column::same_rows(shape, tree, &last, entries))
    }

    /// Adds a version that decodes to `size`, and returns those of its entries that have to be stored.
    pub fn add(
        &mut self,
        shape: &Shape,
        tree: usize,
        entries: &ArrayData,
        size: u64,
        first_row: u64,
    ) -> Range<usize> {
        let is_usable = |old: &Stored| {
            let is_last = old.start + old.entries.len() as u64 == self.rows;
            (is_last || entries.len() <= old.entries.len())
                && column::start_alike(shape, tree, &old.entries, entries)
        };
        let old =
            self.remembered.iter().position(is_usable).and_then(|at| self.remembered.remove(at));
        let start = old.as_ref().map_or(self.rows, |old| old.start);
        let known = old.as_ref().map_or(0, |old| old.entries.len().min(entries.len()));
        self.has_shared |= start != self.rows;
        self.rows += (entries.len() - known) as u64;
        self.described.first_rows.push(first_row);
        self.described.entries.push(entries.len() as u64);
        self.described.starts.push(start);
        let longer = old.filter(|_| known == entries.len());
        self.remember(longer.unwrap_or_else(|| Stored { entries: entries.clone(), start, size }));
        known..entries.len()
    }

    fn remember(&mut self, stored: Stored) {
        let Some(memory) = self.memory else { return };
        self.remembered.push_front(stored);
        // The latest is held anyway.
        let mut total = 0;
        let earlier = self.remembered.iter().skip(1).take(MAX_REMEMBERED);
        let fitting = earlier.take_while(|stored| {
            total += stored.size;
            total <= memory
        });
        self.remembered.truncate(1 + fitting.count());
    }

    /// Where the current version's entries start.
    pub fn current_start(&self) -> u64 {
        self.described.starts.last().copied().unwrap_or(0)
    }

    pub fn has_shared(&self) -> bool {
        self.has_shared
    }

    /// The versions that rows since the last call may use.
    pub fn checkpoint_description(&mut self) -> proto::Dictionary {
        let proto::Dictionary { first_rows, entries, starts } = &self.described;
        let first = std::mem::replace(&mut self.checkpointed, entries.len().saturating_sub(1));
        proto::Dictionary {
            first_rows: first_rows[first..].to_vec(),
            entries: entries[first..].to_vec(),
            starts: starts[first..].to_vec(),
        }
    }

    pub fn take_description(&mut self) -> proto::Dictionary {
        if !self.has_shared {
            self.described.starts.clear();
        }
        std::mem::take(&mut self.described)
    }
}
