//! The chunks that some rows need, and all else that it takes to decode them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::file::OpenLeaf;
use super::rows::BatchRows;
use crate::Result;
use crate::column::push_range;
use crate::encoding::{Model, Values};
use crate::filter::Selection;
use crate::format::{Block, PageHeader, PageMeta};
use crate::io::Source;

/// A task reads at most about this much at a time, so that it is still in cache when it is decoded.
pub const READ_BYTES: u64 = 256 << 10;

/// The decoded values of an opaque chunk that feeds more than one batch.
pub type SharedChunk = Arc<OnceLock<Result<Values>>>;

pub struct PagePlan {
    /// The leaf's place in the plan, and the page's in that leaf.
    pub leaf: usize,
    pub page: usize,
    pub header: Arc<PageHeader>,
}

/// All that a task needs to decode one batch.
pub struct Plan {
    pub rows: BatchRows,
    /// An estimate.
    pub weight: u64,
    pub leaves: Arc<[Arc<OpenLeaf>]>,
    /// By leaf, then in order.
    pub pages: Vec<PagePlan>,
    /// What was read for it that no earlier plan holds, in bytes of models.
    pub loaded: u64,
    /// Each by its leaf and its place, in that order.
    pub models: Vec<((usize, u64, u64), Arc<Model>)>,
    pub shared: Vec<((usize, u64), SharedChunk)>,
    /// The chunks of a remote file, by their first byte.
    pub fetched: Vec<(u64, Bytes)>,
    pub source: Arc<Source>,
}

pub fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

pub fn find<K: Ord + Copy, T>(sorted: &[(K, T)], key: K) -> Option<&T> {
    sorted.binary_search_by_key(&key, |entry| entry.0).ok().map(|at| &sorted[at].1)
}

impl Plan {
    pub fn pages(&self, leaf: usize) -> &[PagePlan] {
        let first = self.pages.partition_point(|page| page.leaf < leaf);
        &self.pages
            [first..first + self.pages[first..].iter().take_while(|page| page.leaf == leaf).count()]
    }

    pub fn model(&self, leaf: usize, block: &Block) -> Option<&Arc<Model>> {
        find(&self.models, (leaf, block.offset, block.len))
    }

    pub fn shared(&self, leaf: usize, offset: u64) -> Option<&SharedChunk> {
        find(&self.shared, (leaf, offset))
    }

    pub fn bytes(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let before =
            &self.fetched[..self.fetched.partition_point(|(start, _)| *start <= range.start)];
        let fetched = before.last().and_then(|(start, bytes)| {
            bytes.get((range.start - start) as usize..(range.end - start) as usize)
        });
        fetched.map_or_else(|| self.source.read(range), |bytes| Ok(Cow::Borrowed(bytes)))
    }
}

/// The runs of adjacent chunks that hold `rows`. A run of over `most` bytes ends at the next row.
pub fn chunk_runs(
    header: &PageHeader,
    page: &PageMeta,
    rows: &Selection,
    most: u64,
) -> Vec<Range<usize>> {
    let (mut runs, mut covered) = (Vec::<Range<usize>>::new(), 0);
    for range in rows.within(page.touched_rows()) {
        if range.end >= covered {
            let chunks = header.chunks_of(&range);
            covered = header.rows(chunks.clone()).end;
            let first = runs.last().map_or(0, |last| last.end).max(chunks.start);
            push_range(&mut runs, first..chunks.end);
        }
    }
    let len = |run: Range<usize>| length(&header.extent(run));
    if runs.iter().all(|run| len(run.clone()) <= most) {
        return runs;
    }
    let mut short = Vec::new();
    for Range { mut start, end } in runs {
        for chunk in start + 1..end {
            if len(start..chunk + 1) > most && !header.rows(chunk..chunk + 1).is_empty() {
                short.push(std::mem::replace(&mut start, chunk)..chunk);
            }
        }
        short.push(start..end);
    }
    short
}

/// The part of a weight that falls to `wanted` of the rows that it is spread over.
pub fn share(weight: u64, wanted: u64, rows: u64) -> u64 {
    if wanted >= rows { weight } else { (weight as f64 * wanted as f64 / rows as f64) as u64 }
}

/// About what `rows` weigh in one page, if each row of a chunk weighs the same.
pub fn page_weight(header: &PageHeader, page: &PageMeta, rows: &Selection) -> u64 {
    let of_range = |range: Range<u64>| {
        let chunks = header.chunks_of(&range);
        let unwanted = |chunk: usize, wanted: fn(&Range<u64>, &Range<u64>) -> u64| {
            let own = header.rows(chunk..chunk + 1);
            let outside = if own.is_empty() { return 0 } else { wanted(&own, &range) };
            share(header.weight(chunk..chunk + 1), outside, own.end - own.start)
        };
        let before = unwanted(chunks.start, |own, range| range.start.saturating_sub(own.start));
        let after = unwanted(chunks.end - 1, |own, range| own.end.saturating_sub(range.end));
        header.weight(chunks).saturating_sub(before + after)
    };
    rows.within(page.touched_rows()).map(of_range).sum()
}

/// The pages of a leaf that hold any of `rows`.
pub fn touched_pages<'a>(
    leaf: &'a OpenLeaf,
    rows: &'a Selection,
) -> impl Iterator<Item = usize> + 'a {
    let has_rows =
        |&page: &usize| rows.within(leaf.meta.pages[page].touched_rows()).next().is_some();
    leaf.meta.pages_of(&rows.span()).filter(has_rows)
}
