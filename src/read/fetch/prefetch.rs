//! Starts a remote scan's reads ahead of its decoding: lowest row first, within a byte budget.
//!
//! It only saves time. Whatever it misses, the scheduler reads when it is needed.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::scheduler::Scheduler;
use crate::Result;
use crate::filter::Selection;
use crate::io::Tuning;
use crate::read::open::OpenLeaf;
use crate::read::plan::{ModelRef, PageRef, chunk_runs, length, touched_pages};

/// Some bytes that some rows will need.
struct Want {
    end: u64,
    rows: Range<u64>,
}

/// Orders wants by when they are needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Urgency {
    first_row: u64,
    first_byte: u64,
}

/// A page that is read in parts, which its header has to tell.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PartedPage {
    first_row: u64,
    leaf: usize,
    page: usize,
}

pub struct Prefetch {
    leaves: Arc<[Arc<OpenLeaf>]>,
    tuning: Tuning,
    budget: u64,
    /// How much of the budget is in use yet. It grows with what is consumed, if a limit may end the scan.
    allowed: u64,
    /// The size of a part of a page, such that two of each leaf fit in the budget.
    part_bytes: u64,
    /// What isn't asked for yet, by its first byte.
    wants: BTreeMap<u64, Want>,
    urgency: BTreeSet<Urgency>,
    parted: VecDeque<PartedPage>,
}

impl Prefetch {
    pub fn new(
        leaves: Arc<[Arc<OpenLeaf>]>,
        rows: &Selection,
        tuning: Tuning,
        budget: u64,
        may_stop: bool,
    ) -> Self {
        let mut prefetch = Self {
            leaves: leaves.clone(),
            tuning,
            budget,
            allowed: if may_stop { 0 } else { budget },
            part_bytes: (budget / 2 / leaves.len().max(1) as u64).max(16 << 10),
            wants: BTreeMap::new(),
            urgency: BTreeSet::new(),
            parted: VecDeque::new(),
        };
        let usual_page = |leaf: &Arc<OpenLeaf>| {
            let pages = &leaf.meta.pages;
            pages.iter().map(|page| length(&page.extent)).sum::<u64>() / pages.len().max(1) as u64
        };
        let pages_fit =
            leaves.iter().map(usual_page).fold(0, u64::saturating_add) <= budget / 8 * 7;
        for (index, leaf) in leaves.iter().enumerate() {
            for number in touched_pages(leaf, rows) {
                let page = &leaf.meta.pages[number];
                let wanted = rows.head(page.touched_rows(), u64::MAX);
                let is_dense = 4 * wanted.count() >= 3 * length(&page.touched_rows()) && !may_stop;
                let fits = pages_fit || length(&page.extent) <= prefetch.part_bytes;
                // Reading a page whole gets its header and its new models in the same request.
                if fits && (is_dense || length(&page.extent) <= tuning.merge_gap) {
                    prefetch.want(page.extent.clone(), wanted.span());
                } else {
                    let first_row = wanted.span().start;
                    prefetch.parted.push_back(PartedPage { first_row, leaf: index, page: number });
                }
            }
        }
        prefetch.parted.make_contiguous().sort_unstable();
        prefetch
    }

    fn want(&mut self, bytes: Range<u64>, rows: Range<u64>) {
        if let Entry::Vacant(entry) = self.wants.entry(bytes.start) {
            self.urgency.insert(Urgency { first_row: rows.start, first_byte: bytes.start });
            entry.insert(Want { end: bytes.end, rows });
        }
    }

    fn take_want(&mut self, first_byte: u64) -> Option<Want> {
        let want = self.wants.remove(&first_byte)?;
        self.urgency.remove(&Urgency { first_row: want.rows.start, first_byte });
        Some(want)
    }

    /// Lets go of what only rows before `next` needed, and asks for all that it needs, whatever the
    /// budget says, or the scan could never go on. Then asks for more while the budget lasts.
    pub async fn advance(
        &mut self,
        next: Range<u64>,
        rows: &Selection,
        scheduler: &mut Scheduler,
    ) -> Result<()> {
        let before = scheduler.ahead.bytes();
        scheduler.ahead.release_before(next.start);
        let mut held = scheduler.ahead.bytes();
        self.allowed = self.budget.min(self.allowed + 2 * (before - held));
        // Waiting until a whole request fits keeps requests large.
        let request_bytes = self.tuning.request_bytes.min(self.budget / 4);
        loop {
            let want = self.urgency.first().copied();
            let parted_row = self.parted.front().map(|page| page.first_row);
            let row = parted_row.into_iter().chain(want.map(|want| want.first_row)).min();
            if row.is_none_or(|row| row >= next.end && held + request_bytes > self.allowed) {
                return Ok(());
            }
            let available = self.allowed.saturating_sub(held);
            match want.filter(|_| parted_row != row) {
                Some(want) => held += self.request(want.first_byte, available, next.end, scheduler),
                None => self.want_parts(next.end, rows, scheduler).await?,
            }
        }
    }

    /// Asks for the want at `start` and for its neighbours, as far as the `available` bytes go or they
    /// are needed before `urgent_end` anyway. Returns the size.
    fn request(
        &mut self,
        start: u64,
        available: u64,
        urgent_end: u64,
        scheduler: &mut Scheduler,
    ) -> u64 {
        let Some(Want { end, rows }) = self.take_want(start) else { return 0 };
        let Tuning { merge_gap, request_bytes } = self.tuning;
        let mut bytes = start..end;
        let mut end_row = rows.end;
        loop {
            let after = self.wants.range(bytes.end..).next();
            let after = after.filter(|(start, _)| *start - bytes.end <= merge_gap);
            let before = self.wants.range(..bytes.start).next_back();
            let before =
                before.filter(|(_, want)| bytes.start.saturating_sub(want.end) <= merge_gap);
            let joined = |start: u64, want: &Want| start.min(bytes.start)..want.end.max(bytes.end);
            let fitting = after.into_iter().chain(before).find(|&(&start, want)| {
                let most = match want.rows.start {
                    row if row < urgent_end => u64::MAX,
                    row if row + 1 < rows.end => available,
                    // Running far ahead in one leaf would leave nothing for the others.
                    _ => available.min(self.part_bytes),
                };
                length(&joined(start, want)) <= most.min(request_bytes)
            });
            let Some((&start, want)) = fitting else { break };
            end_row = end_row.max(want.rows.end);
            bytes = joined(start, want);
            self.take_want(start);
        }
        let Scheduler { ahead, file, jobs, .. } = scheduler;
        if file.source.in_tail(&bytes).is_some() {
            return 0;
        }
        ahead.start(bytes.clone(), end_row, &file.source, jobs);
        length(&bytes)
    }

    /// Reads the headers of the next parted pages, and wants the parts of them that hold `rows`.
    async fn want_parts(
        &mut self,
        urgent_end: u64,
        rows: &Selection,
        scheduler: &Scheduler,
    ) -> Result<()> {
        let leaves = self.leaves.clone();
        let mut pages = Vec::new();
        let mut header_bytes = 0;
        while let Some(PartedPage { leaf, page, .. }) = self
            .parted
            .pop_front_if(|page| page.first_row < urgent_end || header_bytes <= self.allowed / 64)
        {
            header_bytes += leaves[leaf].meta.pages[page].header.len;
            pages.push(PageRef { leaf: &leaves[leaf], page });
        }
        let most = self.part_bytes.min(self.tuning.request_bytes);
        let most = if self.allowed < self.budget { most.min(1 << 20) } else { most };
        for (header, page) in scheduler.load(&pages).await?.into_iter().zip(pages) {
            for chunks in chunk_runs(&header, rows, most) {
                self.want(header.extent(chunks.clone()), header.touched_rows(chunks));
            }
            for (block, chunks) in header.models() {
                let first_row = rows.head(header.touched_rows(chunks), 1).span();
                let model = ModelRef { leaf: page.leaf, block, rows: first_row };
                if !model.rows.is_empty() && !scheduler.is_cached(&model) {
                    self.want(block.range(), model.rows);
                }
            }
        }
        Ok(())
    }
}
