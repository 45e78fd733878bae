//! Finds the rows that pass a filter: by a key index, by the statistics of pages, then of chunks, then by their values.

mod bound;
mod decoded;
mod evaluate;
mod key_filters;
mod probe;
mod prune;
mod stages;

use std::ops::Range;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};

use self::bound::BoundFilter;
use self::probe::are_few;
use super::decode::{Ordered, Started};
use super::explanation::Amount;
use super::fetch::{Fetcher, MemoryLimit, Scheduler};
use super::open::{OpenColumn, OpenLeaf};
use super::plan::{BatchSize, PageRef, touched_pages};
use crate::filter::{Binding, BoundTest, Check, Condition, Selection, Target, ValueSet};
use crate::{Error, Filter, Result};

/// The pages of a leaf whose statistics are read at a time.
const SECTION_PAGES: usize = 128;

const MAX_EARLY_HEADERS: usize = 256;

pub struct Search {
    scheduler: Scheduler,
    /// Whether the consumer is likely to stop early.
    may_stop: bool,
    filter: Arc<BoundFilter>,
    /// The pages of the next section.
    section_pages: usize,
    /// The rows that the key indexes leave, if they have been asked and were of use.
    candidates: Option<Selection>,
}

impl Search {
    /// The columns that the filter tests must be open.
    pub async fn bind(scheduler: &Scheduler, filter: &Filter, may_stop: bool) -> Result<Self> {
        let Binding { condition, tests } = filter.bind(|path| {
            let (column, steps) = scheduler.file.resolve(path)?;
            Ok(Target { column: column.clone(), shape: &column.shape, steps })
        })?;
        Self::new(scheduler.sibling(), condition, tests, 0, may_stop).await
    }

    // Boxed, as a test of a dictionary's keys takes a search of its entries.
    fn new(
        scheduler: Scheduler,
        condition: Condition,
        tests: Vec<BoundTest<Arc<OpenColumn>>>,
        tree: usize,
        may_stop: bool,
    ) -> BoxFuture<'static, Result<Self>> {
        async move {
            let mut leaf_tests = Vec::new();
            for BoundTest { target: column, mut test } in tests {
                if let Check::Entries(tree, inner) = test.check {
                    let inner = vec![BoundTest { target: column.clone(), test: *inner }];
                    let search =
                        Self::new(scheduler.sibling(), Condition::Test(0), inner, tree, false);
                    let entries = Selection::from(0..column.tree_rows(tree));
                    let matches = search.await?.all_matches(entries).await?;
                    test.check = Check::Values(ValueSet::of_rows(matches.ranges()));
                }
                leaf_tests.push(BoundTest { target: column.leaf(tree, test.leaf)?, test });
            }
            let filter = Arc::new(BoundFilter::new(condition, leaf_tests)?);
            let section_pages = if may_stop { 1 } else { SECTION_PAGES };
            Ok(Self { scheduler, may_stop, filter, section_pages, candidates: None })
        }
        .boxed()
    }

    /// Asks the key indexes about `rows`. The matches are then to be read from `wanted`.
    pub async fn use_indexes(&mut self, rows: Range<u64>, wanted: &[Arc<OpenLeaf>]) -> Result<()> {
        self.candidates = probe::candidates(&self.filter, rows, &self.scheduler).await?;
        // Nearly all candidates match, so their headers can share one round trip.
        if let Some(rows) =
            self.candidates.as_ref().filter(|_| self.scheduler.file.source.is_remote())
        {
            let leaves = self.filter.leaves.iter().chain(wanted);
            let pages = leaves
                .flat_map(|leaf| touched_pages(leaf, rows).map(|page| PageRef { leaf, page }));
            self.scheduler.load(&Vec::from_iter(pages.take(MAX_EARLY_HEADERS))).await?;
        }
        Ok(())
    }

    pub async fn all_matches(self, rows: Selection) -> Result<Selection> {
        let limit = MemoryLimit::new(self.scheduler.file.options.max_metadata_bytes());
        let mut all = Selection::default();
        let mut parts = self.matches(rows);
        while let Some(part) = parts.try_next().await? {
            let reserved = limit.reserve(size_of_val(part.ranges()) as u64 * 4);
            reserved.map_err(|error| error.within("the list of matches").in_rows(part.span()))?;
            all.extend(part.ranges().iter().cloned());
        }
        Ok(all)
    }

    /// Those of `rows` that pass, a part at a time and in order.
    pub fn matches(mut self, mut rows: Selection) -> BoxStream<'static, Result<Selection>> {
        if let Some(candidates) = self.candidates.take() {
            rows = candidates.intersection(&rows);
            if are_few(&rows) {
                return if rows.is_empty() {
                    stream::empty().boxed()
                } else {
                    self.test(rows).boxed()
                };
            }
        }
        let sections = stream::try_unfold((self, rows), |(mut search, rows)| async move {
            if rows.is_empty() {
                return Ok::<_, Error>(None);
            }
            let bounds = search.next_section(rows.span());
            let rest = rows.head(bounds.end..u64::MAX, u64::MAX);
            let section = rows.head(bounds, u64::MAX);
            let possible = prune::possible_rows(&search.filter, section, &search.scheduler).await?;
            Ok(Some((search.test(possible), (search, rest))))
        });
        sections.try_flatten().boxed()
    }

    /// What is left of `rows` before each way of skipping, and after the last.
    pub async fn stages(self, rows: Range<u64>) -> Result<[Amount; 4]> {
        stages::amounts(&self.filter, rows, &self.scheduler).await
    }

    /// The start of `rows`, up to where some leaf has had a section's pages.
    fn next_section(&mut self, mut rows: Range<u64>) -> Range<u64> {
        for leaf in &*self.filter.leaves {
            let first = leaf.meta.pages_of(&(rows.start..rows.start + 1)).start;
            let last = leaf.meta.pages.get(first + self.section_pages - 1);
            rows.end = last.map_or(rows.end, |page| rows.end.min(page.rows.end));
        }
        self.section_pages = SECTION_PAGES.min(2 * self.section_pages);
        rows
    }

    /// Tests the values of `rows`, in parallel.
    fn test(&self, rows: Selection) -> Ordered<Selection> {
        let rows = rows.into();
        let leaves = self.filter.leaves.clone();
        let size = BatchSize::for_search(&self.scheduler.workload(&leaves, &rows), self.may_stop);
        let mut fetcher = Box::new(Fetcher::new(&self.scheduler, leaves, rows, size));
        fetcher.may_stop = self.may_stop;
        let jobs = stream::try_unfold(
            (fetcher, self.filter.clone()),
            |(mut fetcher, filter)| async move {
                if fetcher.planner.remaining.first().is_none() {
                    return Ok(None);
                }
                let fetched = fetcher.next().await?;
                let memory = fetched.memory;
                let Scheduler { file, jobs, .. } = &fetcher.scheduler;
                let limit = MemoryLimit::new(file.options.max_value_bytes);
                let own = filter.clone();
                let task = jobs.spawn(async move { evaluate::matches(&own, &fetched, &limit) });
                Ok(Some((Started { result: task.boxed(), memory }, (fetcher, filter))))
            },
        );
        Ordered::new(jobs.boxed(), &self.scheduler, self.may_stop)
    }
}
