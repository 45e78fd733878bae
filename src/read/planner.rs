//! Cuts the wanted rows into batches, and makes the plan of each.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::file::OpenLeaf;
use super::plan::{
    PagePlan, Plan, SharedChunk, chunk_runs, find, length, page_weight, share, touched_pages,
};
use super::prefetch::Prefetch;
use super::room::Room;
use super::rows::{BatchRows, Remaining, selection_of};
use super::scheduler::Scheduler;
use crate::filter::Selection;
use crate::format::PageMeta;
use crate::{Encoding, ErrorKind, Result};

/// What a batch may hold.
#[derive(Clone, Copy)]
pub struct BatchLimits {
    pub rows: u64,
    pub weight: u64,
}

/// A batch's rows, before its chunks are fetched.
struct Outline {
    rows: BatchRows,
    weight: u64,
    pages: Vec<PagePlan>,
}

pub struct Planner {
    pub scheduler: Scheduler,
    pub remaining: Remaining,
    leaves: Arc<[Arc<OpenLeaf>]>,
    limits: BatchLimits,
    /// Whether the consumer is likely to stop early.
    may_stop: bool,
    prefetch: Option<Prefetch>,
    /// Those of the last batch that the next one may need.
    shared: Vec<((usize, u64), SharedChunk)>,
}

impl Planner {
    pub fn new(
        scheduler: Scheduler,
        leaves: Arc<[Arc<OpenLeaf>]>,
        remaining: Remaining,
        limits: BatchLimits,
        may_stop: bool,
    ) -> Self {
        Self { scheduler, remaining, leaves, limits, may_stop, prefetch: None, shared: Vec::new() }
    }

    /// Plans the next batch, of rows within `bounds`, where the next row is.
    pub async fn next(&mut self, bounds: Range<u64>) -> Result<Plan> {
        let most = self.limits.weight;
        let fixed = self.leaves.iter().filter(|leaf| !leaf.shape.varies());
        let row_weight = fixed.map(|leaf| leaf.shape.weights[0]).fold(0, u64::saturating_add);
        loop {
            let most_rows = self.limits.rows.min(most / row_weight.max(1)).max(1);
            let rows = self.remaining.peek(most_rows, &bounds);
            let (count, span) = (rows.count(), rows.selection.span());
            let plan = match self.outline(rows, &bounds, row_weight).await {
                Ok(outline) => self.complete(outline).await,
                Err(error) => Err(error),
            };
            match plan {
                // Scattered rows may each have a page and a model of their own.
                Err(error) if error.kind() == ErrorKind::LimitExceeded && self.can_split(count) => {
                    self.limits.rows = count / 2;
                }
                Err(error)
                    if error.kind() == ErrorKind::LimitExceeded && error.rows().is_none() =>
                {
                    return Err(error.in_rows(span));
                }
                plan => return plan,
            }
        }
    }

    fn can_split(&self, rows: u64) -> bool {
        rows > 1 && self.limits.weight < u64::MAX
    }

    /// For that many headers or models. It is tight only if fewer rows would need fewer.
    fn room(&self, items: usize, rows: &BatchRows) -> Room {
        let options = &self.scheduler.file.options;
        if items > 2 * self.leaves.len() && self.can_split(rows.count()) {
            Room::new(options.usual_model_bytes())
        } else {
            options.room_for_models()
        }
    }

    /// Cuts `rows` down to a batch, by the weights in the headers of their pages.
    async fn outline(
        &mut self,
        mut rows: BatchRows,
        bounds: &Range<u64>,
        row_weight: u64,
    ) -> Result<Outline> {
        let varying = || self.leaves.iter().filter(|leaf| leaf.shape.varies());
        // First by the pages' weights, so as not to read the headers of far too many.
        let by_pages = |rows: &Selection| {
            let pages = varying().flat_map(|leaf| {
                leaf.meta.pages_of(&rows.span()).map(|page| &leaf.meta.pages[page])
            });
            let wanted = |page: &PageMeta| {
                rows.within(page.touched_rows()).map(|range| range.end - range.start).sum()
            };
            pages
                .map(|page| share(page.weight, wanted(page), length(&page.touched_rows())))
                .fold(0, u64::saturating_add)
        };
        if rows.count() > 1 {
            self.shrink(&mut rows, bounds, row_weight, by_pages);
        }
        self.read_ahead(&rows).await?;

        let touched = (0..).zip(&*self.leaves).flat_map(|(at, leaf)| {
            touched_pages(leaf, &rows.selection).map(move |page| (at, page))
        });
        let touched: Vec<(usize, usize)> = touched.collect();
        let wanted: Vec<_> =
            touched.iter().map(|&(leaf, page)| (&*self.leaves[leaf], page)).collect();
        let headers = self.scheduler.headers(&wanted, &self.room(wanted.len(), &rows)).await?;
        let mut pages: Vec<_> = touched
            .into_iter()
            .zip(headers)
            .map(|((leaf, page), header)| PagePlan { leaf, page, header })
            .collect();
        let meta = |page: &PagePlan| &self.leaves[page.leaf].meta.pages[page.page];
        let by_chunks = |rows: &Selection| {
            let varying = pages.iter().filter(|page| self.leaves[page.leaf].shape.varies());
            varying
                .map(|page| page_weight(&page.header, meta(page), rows))
                .fold(0, u64::saturating_add)
        };
        let weight = self.shrink(&mut rows, bounds, row_weight, by_chunks);
        pages.retain(|page| rows.selection.within(meta(page).touched_rows()).next().is_some());
        if !self.can_split(rows.count()) {
            let room = Room::new(self.scheduler.file.options.max_value_bytes);
            room.take(weight).map_err(|error| {
                let own = |page: &&PagePlan| {
                    let fixed = self.leaves[page.leaf].shape.weights[0];
                    fixed.max(page_weight(&page.header, meta(page), &rows.selection))
                };
                let heaviest = pages.iter().max_by_key(own).map_or(0, |page| page.leaf);
                self.leaves[heaviest].blame(error, rows.selection.span())
            })?;
        }
        Ok(Outline { rows, weight, pages })
    }

    /// Drops rows from the end until they are light enough, and returns their weight.
    fn shrink(
        &self,
        rows: &mut BatchRows,
        bounds: &Range<u64>,
        row_weight: u64,
        varying: impl Fn(&Selection) -> u64,
    ) -> u64 {
        loop {
            let count = rows.count();
            let repeats = count as f64 / rows.selection.count() as f64;
            let weight = ((varying(&rows.selection) as f64 * repeats) as u64)
                .saturating_add(row_weight.saturating_mul(count));
            if weight <= self.limits.weight || count == 1 {
                return weight;
            }
            // The heavy rows may all be at the end, so the first ones get the benefit of the doubt.
            let fitting = share(count, self.limits.weight, weight).max(count / 4);
            *rows = self.remaining.peek(fitting.min(count - count.div_ceil(16)).max(1), bounds);
        }
    }

    async fn read_ahead(&mut self, next: &BatchRows) -> Result<()> {
        let Some(tuning) = self.scheduler.source().remote_tuning() else { return Ok(()) };
        let (is_first, span) = (self.prefetch.is_none(), next.selection.span());
        let (all, urgent) = match &self.remaining {
            // One batch of scattered rows is best fetched as it is, with the headers that are cached.
            Remaining::Ascending(all, _)
                if is_first
                    && span.end == all.span().end
                    && next.count() < length(&span) / 2 + 2 =>
            {
                return Ok(());
            }
            Remaining::Ascending(all, _) => (Cow::Borrowed(all), span),
            // Rows in no order may each need any byte, so what fits is fetched at first and kept.
            Remaining::Listed(all, _) if is_first && all.len() as u64 > next.count() => {
                (Cow::Owned(selection_of(all)), 0..0)
            }
            Remaining::Listed(..) => return Ok(()),
        };
        let (leaves, budget) = (&self.leaves, self.scheduler.read_ahead_bytes);
        let prefetch = self
            .prefetch
            .get_or_insert_with(|| Prefetch::new(leaves, &all, tuning, budget, self.may_stop));
        prefetch.advance(urgent, (leaves, &all), &mut self.scheduler).await
    }

    /// Gets the models that the rows need, and from a remote file their chunks.
    async fn complete(&mut self, Outline { rows, weight, pages }: Outline) -> Result<Plan> {
        let (mut models, mut keys, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
        let is_remote = self.scheduler.source().remote_tuning().is_some();
        for PagePlan { leaf: at, page, header } in &pages {
            let leaf = &*self.leaves[*at];
            for (model, chunks) in header.models() {
                let needing = header.touched_rows(chunks);
                if rows.selection.within(needing.clone()).next().is_some()
                    && keys.last() != Some(&(*at, model))
                {
                    models.push((leaf, model, needing));
                    keys.push((*at, model));
                }
            }
            if is_remote {
                let runs = chunk_runs(header, &leaf.meta.pages[*page], &rows.selection, u64::MAX);
                ranges.extend(runs.into_iter().map(|chunks| header.extent(chunks)));
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        let room = self.room(models.len(), &rows);
        let (models, bytes) = futures::try_join!(
            self.scheduler.models(&models, &room),
            self.scheduler.fetch(&ranges)
        )?;
        self.remaining.skip(&rows);
        let keys = keys.into_iter().map(|(at, block)| (at, block.offset, block.len));
        let mut models: Vec<_> = keys.zip(models).collect();
        models.sort_unstable_by_key(|model| model.0);
        let fetched = ranges.iter().map(|range| range.start).zip(bytes).collect();
        let shared = self.share_chunks(&rows, &pages);
        Ok(Plan {
            rows,
            weight,
            loaded: room.used(),
            leaves: self.leaves.clone(),
            pages,
            models,
            shared,
            fetched,
            source: self.scheduler.source().clone(),
        })
    }

    /// The places for the chunks that this batch has in common with the last one or the next one.
    fn share_chunks(
        &mut self,
        rows: &BatchRows,
        pages: &[PagePlan],
    ) -> Vec<((usize, u64), SharedChunk)> {
        let (mut shared, opaque) = (
            std::mem::take(&mut self.shared),
            Encoding::Lz4.bit() | Encoding::Zstd.bit() | Encoding::Pco.bit(),
        );
        let (Some(next), None) = (self.remaining.first(), &rows.listed) else { return shared };
        let room = Room::new(self.scheduler.file.options.usual_model_bytes());
        for PagePlan { leaf, page, header } in pages {
            let meta = &self.leaves[*leaf].meta;
            if meta.encodings & opaque != 0 && meta.pages[*page].rows.contains(&next) {
                let chunk = header.chunks_of(&(next..next + 1)).start;
                if header.rows(chunk..chunk).start < rows.selection.span().end
                    && room.take(header.weight(chunk..chunk + 1)).is_ok()
                {
                    let key = (*leaf, header.extent(chunk..chunk).start);
                    self.shared.push((key, find(&shared, key).cloned().unwrap_or_default()));
                }
            }
        }
        shared.extend(self.shared.iter().cloned());
        shared.sort_unstable_by_key(|entry| entry.0);
        shared
    }
}
