//! Starts a remote scan's reads ahead of its decoding: lowest row first, within a byte budget.
//!
//! It only saves time. Whatever it misses, the scheduler reads when it is needed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::file::OpenLeaf;
use super::plan::{chunk_runs, length};
use super::scheduler::Scheduler;
use crate::Result;
use crate::filter::Selection;
use crate::io::Tuning;

/// Some bytes that some rows will need.
struct Want {
    end: u64,
    rows: Range<u64>,
}

pub struct Prefetch {
    tuning: Tuning,
    budget: u64,
    /// How much of the budget is in use yet. It grows with what is consumed, if a limit may end the scan.
    allowed: u64,
    /// The size of a part of a page, such that two of each leaf fit in the budget.
    part_bytes: u64,
    /// What isn't asked for yet, by its first byte; and the same by first row, then first byte.
    wants: BTreeMap<u64, Want>,
    urgency: BTreeSet<(u64, u64)>,
    /// Pages that are read in parts, which their headers have to tell: the first row, leaf and page.
    parted: VecDeque<(u64, usize, usize)>,
}

impl Prefetch {
    pub fn new(
        leaves: &[Arc<OpenLeaf>],
        rows: &Selection,
        tuning: Tuning,
        budget: u64,
        may_stop: bool,
    ) -> Self {
        let mut prefetch = Self {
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
            for number in leaf.meta.pages_of(&rows.span()) {
                let page = &leaf.meta.pages[number];
                let (touched, len) = (page.touched_rows(), page.extent.end - page.extent.start);
                let wanted = rows.head(touched.clone(), u64::MAX);
                // Reading a page whole gets its header and its new models in the same request.
                let is_dense = 4 * wanted.count() >= 3 * (touched.end - touched.start) && !may_stop;
                if wanted.is_empty() {
                    continue;
                } else if (pages_fit || len <= prefetch.part_bytes)
                    && (is_dense || len <= tuning.merge_gap)
                {
                    prefetch.want(page.extent.clone(), wanted.span());
                } else {
                    prefetch.parted.push_back((wanted.span().start, index, number));
                }
            }
        }
        prefetch.parted.make_contiguous().sort_unstable();
        prefetch
    }

    fn want(&mut self, bytes: Range<u64>, rows: Range<u64>) {
        if let std::collections::btree_map::Entry::Vacant(entry) = self.wants.entry(bytes.start) {
            self.urgency.insert((rows.start, bytes.start));
            entry.insert(Want { end: bytes.end, rows });
        }
    }

    fn unwant(&mut self, start: u64) -> Option<Want> {
        self.wants.remove(&start).inspect(|want| _ = self.urgency.remove(&(want.rows.start, start)))
    }

    /// Lets go of what only rows before `next` needed, and asks for all that it needs, whatever the
    /// budget says, or the scan could never go on. Then asks for more while the budget lasts.
    pub async fn advance(
        &mut self,
        next: Range<u64>,
        (leaves, rows): (&[Arc<OpenLeaf>], &Selection),
        scheduler: &mut Scheduler,
    ) -> Result<()> {
        let held = |scheduler: &Scheduler| {
            scheduler.ahead.iter().map(|(start, extent)| extent.end - start).sum::<u64>()
        };
        let before = held(scheduler);
        scheduler.ahead.retain(|_, extent| extent.end_row > next.start);
        let mut held = held(scheduler);
        self.allowed = self.budget.min(self.allowed + 2 * (before - held));
        loop {
            let first_want = self.urgency.first().copied();
            let first_parted = self.parted.front().map(|parted| parted.0);
            let Some(row) = first_parted.into_iter().chain(first_want.map(|want| want.0)).min()
            else {
                return Ok(());
            };
            // Waiting for room for a whole request keeps requests large.
            if row >= next.end
                && held + self.tuning.request_bytes.min(self.budget / 4) > self.allowed
            {
                return Ok(());
            }
            match first_want.filter(|_| first_parted != Some(row)) {
                Some((_, start)) => {
                    held +=
                        self.issue(start, self.allowed.saturating_sub(held), next.end, scheduler)
                }
                None => self.part_pages(next.end, leaves, rows, scheduler).await?,
            }
        }
    }

    /// Asks for the want at `start` and for its neighbours, as far as `room` goes or they are needed
    /// before `urgent_end` anyway. Returns the size.
    fn issue(&mut self, start: u64, room: u64, urgent_end: u64, scheduler: &mut Scheduler) -> u64 {
        let Some(Want { end, rows }) = self.unwant(start) else { return 0 };
        let (mut bytes, mut end_row) = (start..end, rows.end);
        let (gap, most) = (self.tuning.merge_gap, self.tuning.request_bytes);
        loop {
            let after =
                self.wants.range(bytes.end..).next().filter(|(start, _)| *start - bytes.end <= gap);
            let before = self.wants.range(..bytes.start).next_back();
            let before = before.filter(|(_, want)| bytes.start.saturating_sub(want.end) <= gap);
            let fitting = after.into_iter().chain(before).find_map(|(&start, want)| {
                let joined = start.min(bytes.start)..want.end.max(bytes.end);
                let most = match want.rows.start {
                    row if row < urgent_end => most,
                    row if row + 1 < rows.end => most.min(room),
                    // Running far ahead in one leaf would leave no room for the others.
                    _ => most.min(room).min(self.part_bytes),
                };
                (length(&joined) <= most).then_some((start, joined))
            });
            let Some((start, joined)) = fitting else { break };
            end_row = self.unwant(start).map_or(end_row, |want| end_row.max(want.rows.end));
            bytes = joined;
        }
        if scheduler.source().in_tail(&bytes).is_some() {
            return 0;
        }
        let (start, extent) = scheduler.request(bytes.clone(), end_row);
        scheduler.ahead.insert(start, extent);
        bytes.end - bytes.start
    }

    /// Reads the headers of the next parted pages, and wants the parts of them that hold `rows`.
    async fn part_pages(
        &mut self,
        urgent_end: u64,
        leaves: &[Arc<OpenLeaf>],
        rows: &Selection,
        scheduler: &Scheduler,
    ) -> Result<()> {
        let (mut pages, mut header_bytes) = (Vec::new(), 0);
        while let Some((_, leaf, page)) = self
            .parted
            .pop_front_if(|(row, ..)| *row < urgent_end || header_bytes <= self.allowed / 64)
        {
            header_bytes += leaves[leaf].meta.pages[page].header.len;
            pages.push((&*leaves[leaf], page));
        }
        let headers = scheduler.headers(&pages, &scheduler.file.options.room_for_models()).await?;
        for (header, (leaf, page)) in headers.into_iter().zip(pages) {
            let (page, most) =
                (&leaf.meta.pages[page], self.part_bytes.min(self.tuning.request_bytes));
            let most = if self.allowed < self.budget { most.min(1 << 20) } else { most };
            for chunks in chunk_runs(&header, page, rows, most) {
                self.want(header.extent(chunks.clone()), header.touched_rows(chunks));
            }
            for (model, chunks) in header.models() {
                let needing = rows.head(header.touched_rows(chunks), 1);
                if !needing.is_empty() && !scheduler.has_model(leaf, &model) {
                    self.want(model.range(), needing.span());
                }
            }
        }
        Ok(())
    }
}
