//! Checks one page: every checksum, that each chunk decodes, and that the statistics are true.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use super::faults::Faults;
use crate::column::Leaf;
use crate::column::chunk::Wanted;
use crate::encoding::Scratch;
use crate::error::ensure;
use crate::filter::{Counts, Selection, Summaries};
use crate::read::decode::{Chunk, read_leaf};
use crate::read::fetch::{Fetched, Fetcher, MemoryLimit, Scheduler};
use crate::read::open::OpenLeaf;
use crate::read::plan::{BatchSize, PageRef};
use crate::{Error, Result};

/// Only filters use statistics, so rows can be read without them.
#[derive(Clone, Copy, PartialEq)]
pub enum Statistics {
    Checked,
    Ignored,
}

/// A page whose header is sound, and what has been found in it so far.
struct Check {
    leaf: Arc<OpenLeaf>,
    max_value_bytes: u64,
    chunk_summaries: Option<Summaries>,
    page_summary: Option<Summaries>,
    /// What the chunks have added up to, unless one lay outside the page's bounds.
    found: Option<Counts>,
    faults: Faults,
}

/// A row that goes on in later pages is checked whole with the page that it starts in.
pub async fn check(
    scheduler: &Scheduler,
    leaf: Arc<OpenLeaf>,
    number: usize,
    statistics: Statistics,
) -> Result<Faults> {
    let page = &leaf.meta.pages[number];
    let mut faults = Faults::default();
    if page.is_stand_in() {
        let error = Error::corrupt("the checkpoint that says where they lie is damaged");
        faults.note::<()>(Err(error), page.touched_rows())?;
        return Ok(faults);
    }
    let headers = scheduler.load(&[PageRef { leaf: &leaf, page: number }]).await;
    let Some(header) = faults.note(headers, page.touched_rows())?.and_then(|mut one| one.pop())
    else {
        return Ok(faults);
    };
    let mut chunk_summaries = None;
    let mut page_summary = None;
    if statistics == Statistics::Checked {
        if let Some(block) = header.statistics.filter(|_| leaf.shape.is_flat()) {
            let bytes = scheduler.fetch(&[block.range()]).await?.concat();
            chunk_summaries =
                faults.note(leaf.chunk_summaries(&header, block, &bytes), page.rows.clone())?;
        }
        page_summary =
            faults.note(leaf.page_summaries(slice::from_ref(page)), page.rows.clone())?.flatten();
    }
    let mut check = Check {
        leaf: leaf.clone(),
        max_value_bytes: scheduler.file.options.max_value_bytes,
        chunk_summaries,
        page_summary,
        found: Some(Counts::default()),
        faults,
    };
    // A model at a time, so that a damaged one costs only its own rows.
    for (_, chunks) in header.runs() {
        let rows = Selection::from(header.rows(chunks)).into();
        let mut fetcher = Fetcher::new(scheduler, [leaf.clone()].into(), rows, BatchSize::STREAMED);
        if fetcher.planner.remaining.first().is_none() {
            continue;
        }
        match fetcher.next().await {
            Ok(fetched) => check = scheduler.jobs.spawn(async move { check.run(&fetched) }).await?,
            Err(error) => _ = check.note(error, &page.rows)?,
        }
    }
    let is_untrue = |summary: &Summaries| check.found != Some(summary.counts(0));
    if check.faults.0.is_empty() && check.page_summary.as_ref().is_some_and(is_untrue) {
        let untrue = Error::corrupt("the statistics of a page are untrue");
        check.note(leaf.locate(untrue, page.rows.clone()), &page.rows)?;
    }
    Ok(check.faults)
}

impl Check {
    /// Notes damage in the rows that the error names, or else in all of `rows`. Returns where they end.
    fn note(&mut self, error: Error, rows: &Range<u64>) -> Result<u64> {
        let damaged = error.rows().unwrap_or(rows.clone());
        self.faults.note::<()>(Err(error), damaged.clone())?;
        Ok(damaged.end)
    }

    fn run(mut self, fetched: &Fetched) -> Result<Self> {
        let mut rows = fetched.plan.rows.selection.span();
        let limit = MemoryLimit::new(self.max_value_bytes);
        let mut scratch = Scratch::default();
        while !rows.is_empty() {
            // A chunk is checked whole, so what damage leaves of one is passed over.
            let mut chunk_end = rows.start + 1;
            let visit = |chunk: Chunk| {
                chunk_end = chunk_end.max(chunk.first_row + chunk.rows as u64);
                self.check_chunk(chunk, &mut scratch)
            };
            let result =
                read_leaf(fetched, 0, &rows.clone().into(), &limit, &mut Wanted::default(), visit);
            let Err(error) = result else { break };
            rows.start = self.note(error, &rows)?.max(chunk_end);
        }
        Ok(self)
    }

    fn check_chunk(&mut self, mut chunk: Chunk, scratch: &mut Scratch) -> Result<()> {
        let shape = &self.leaf.shape;
        let mut leaf = Leaf::new(shape);
        let mut start = Vec::from_iter(leaf.counts());
        chunk.read_levels(&mut leaf.levels)?;
        leaf.values = chunk.values()?.decode_all(scratch)?;
        if shape.is_flat() || chunk.rows > 1 {
            leaf.check_levels(shape, &mut start)?;
        }
        if let Some(summaries) = self.chunk_summaries.as_ref().filter(|_| chunk.rows > 0) {
            let found = summaries.count_within(chunk.number, &leaf.values);
            ensure!(found == Some(summaries.counts(chunk.number)), "its statistics are untrue");
        }
        if let Some(summary) = &self.page_summary {
            let both = self.found.zip(summary.count_within(0, &leaf.values));
            self.found = both.map(|(found, more)| Counts {
                values: found.values + more.values,
                nans: found.nans + more.nans,
            });
        }
        Ok(())
    }
}
