//! Finds the rows that pass a filter: by the statistics of pages, then of chunks, then by their values.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, i256};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::chunks::for_each_chunk;
use super::file::{OpenColumn, OpenLeaf};
use super::ordered::Ordered;
use super::plan::{Plan, touched_pages};
use super::planner::{BatchLimits, Planner};
use super::room::Room;
use super::rows::Remaining;
use super::scheduler::Scheduler;
use crate::column::chunk::Wanted;
use crate::column::{Track, deposit};
use crate::encoding::Scratch;
use crate::error::ensure;
use crate::filter::{Check, Condition, Matcher, Selection, Set, Test, ValueSet};
use crate::{Filter, Result, check_interrupt};

/// The rows that one task tests.
const TASK_ROWS: u64 = 1 << 18;
/// The pages of a leaf whose statistics are read at a time.
const SECTION_PAGES: usize = 128;

pub struct Search {
    scheduler: Scheduler,
    /// Whether the consumer is likely to stop early.
    may_stop: bool,
    tests: Arc<Tests>,
}

struct Tests {
    condition: Condition,
    /// Each with its leaf's place in `leaves`, which has each leaf once.
    tests: Vec<(usize, Test)>,
    leaves: Arc<[Arc<OpenLeaf>]>,
}

impl Search {
    /// The columns that the filter tests must be open.
    pub async fn bind(scheduler: &Scheduler, filter: &Filter, may_stop: bool) -> Result<Self> {
        let (condition, tests) = filter.bind(|path| {
            let (column, steps) = scheduler.file.resolve(path)?;
            Ok((column.clone(), &column.shape, steps))
        })?;
        Self::new(scheduler.sibling(), condition, tests, 0, may_stop).await
    }

    // Boxed, as a test of a dictionary's keys takes a search of its entries.
    fn new(
        scheduler: Scheduler,
        mut condition: Condition,
        bound: Vec<(Arc<OpenColumn>, Test)>,
        tree: usize,
        may_stop: bool,
    ) -> BoxFuture<'static, Result<Self>> {
        async move {
            let (mut tests, mut leaves) = (Vec::new(), Vec::<Arc<OpenLeaf>>::new());
            for (column, mut test) in bound {
                if let Check::Entries(tree, inner) = test.check {
                    let (entries, inner) =
                        (0..column.tree_rows(tree), vec![(column.clone(), *inner)]);
                    let search =
                        Self::new(scheduler.sibling(), Condition::Test(0), inner, tree, false)
                            .await?;
                    let matches = search.all_matches(entries.into()).await?;
                    let edges = matches.ranges().iter().flat_map(|range| [range.start, range.end]);
                    let edges = edges.map(|row| i256::from_i128(row.into())).collect();
                    test.check = Check::Values(ValueSet::Keys(Set { starts_inside: false, edges }));
                }
                let leaf = column.leaf(tree, test.leaf)?;
                let place =
                    leaves.iter().position(|known| known.id == leaf.id).unwrap_or(leaves.len());
                leaves.resize(leaves.len().max(place + 1), leaf);
                tests.push((place, test));
            }
            condition.join_tests(&mut tests)?;
            Ok(Self {
                scheduler,
                may_stop,
                tests: Arc::new(Tests { condition, tests, leaves: leaves.into() }),
            })
        }
        .boxed()
    }

    pub async fn all_matches(self, rows: Selection) -> Result<Selection> {
        let room = self.scheduler.file.options.room_for_models();
        let (mut all, mut parts) = (Selection::default(), self.matches(rows));
        while let Some(part) = parts.try_next().await? {
            let taken = room.take(size_of_val(part.ranges()) as u64 * 4);
            taken.map_err(|error| error.within("the list of matches").in_rows(part.span()))?;
            all.extend(part.ranges().iter().cloned());
        }
        Ok(all)
    }

    /// Those of `rows` that pass, a part at a time and in order.
    pub fn matches(self, rows: Selection) -> BoxStream<'static, Result<Selection>> {
        let pages = if self.may_stop { 1 } else { SECTION_PAGES };
        let sections =
            stream::try_unfold((self, rows, pages), |(search, rows, pages)| async move {
                if rows.is_empty() {
                    return Ok::<_, crate::Error>(None);
                }
                let Range { start, end } = rows.span();
                let end = search.tests.leaves.iter().fold(end, |end, leaf| {
                    let last = leaf.meta.pages_of(&(start..start + 1)).start + pages - 1;
                    leaf.meta.pages.get(last).map_or(end, |page| end.min(page.rows.end))
                });
                let (section, rest) =
                    (rows.head(start..end, u64::MAX), rows.head(end..u64::MAX, u64::MAX));
                let tested = search.test(search.prune(section).await?);
                Ok(Some((tested, (search, rest, SECTION_PAGES.min(2 * pages)))))
            });
        sections.try_flatten().boxed()
    }

    /// Those of `rows` that the statistics don't rule out.
    async fn prune(&self, rows: Selection) -> Result<Selection> {
        let Tests { condition, tests, leaves } = &*self.tests;
        let by_pages =
            tests.iter().map(|(leaf, test)| pages_that_may_match(&leaves[*leaf], test, &rows));
        let mut possible = by_pages.collect::<Result<Vec<_>>>()?;
        let rows = condition.possible_rows(&possible, &rows);

        let flat = leaves.iter().filter(|leaf| leaf.shape.is_flat());
        let pages: Vec<_> = flat
            .flat_map(|leaf| touched_pages(leaf, &rows).map(move |page| (&**leaf, page)))
            .collect();
        let headers =
            self.scheduler.headers(&pages, &self.scheduler.file.options.room_for_models()).await?;
        let described = pages
            .iter()
            .zip(&headers)
            .filter_map(|(&(leaf, _), header)| Some((leaf, header, header.statistics?)));
        let described: Vec<_> = described.collect();
        let ranges: Vec<_> = described.iter().map(|(.., block)| block.range()).collect();
        let mut ruled_out = vec![Selection::default(); tests.len()];
        for (&(leaf, header, block), bytes) in
            described.iter().zip(self.scheduler.fetch(&ranges).await?)
        {
            let summaries = leaf.chunk_summaries(header, block, &bytes)?;
            let chunk_rows = |chunk: usize| header.rows(chunk..chunk + 1);
            for ((_, test), ruled_out) in
                tests.iter().zip(&mut ruled_out).filter(|((at, _), _)| leaves[*at].id == leaf.id)
            {
                check_interrupt()?;
                let may =
                    summaries.may_match(test, |chunk| super::plan::length(&chunk_rows(chunk)));
                ruled_out.extend((0..header.len()).filter(|&chunk| !may[chunk]).map(chunk_rows));
            }
        }
        possible
            .iter_mut()
            .zip(ruled_out)
            .for_each(|(rows, ruled_out)| *rows = rows.without(&ruled_out));
        Ok(condition.possible_rows(&possible, &rows))
    }

    /// Tests the values of `rows`, in parallel.
    fn test(&self, rows: Selection) -> Ordered<Selection> {
        let (scheduler, leaves, rows) =
            (&self.scheduler, self.tests.leaves.clone(), Remaining::from(rows));
        let most = if self.may_stop { TASK_ROWS / 8 } else { TASK_ROWS };
        let most = BatchLimits { rows: most, weight: scheduler.file.options.batch_bytes() / 2 };
        let limits = BatchLimits { rows: rows.share(most, &leaves, scheduler), ..most };
        let planner =
            Box::new(Planner::new(scheduler.sibling(), leaves, rows, limits, self.may_stop));
        let jobs =
            stream::try_unfold((planner, self.tests.clone()), |(mut planner, tests)| async move {
                if planner.remaining.first().is_none() {
                    return Ok(None);
                }

                let (plan, own) = (planner.next(0..u64::MAX).await?, tests.clone());
                let (weight, room) = (
                    plan.weight + plan.loaded,
                    Room::new(planner.scheduler.file.options.max_value_bytes),
                );
                let task = planner.scheduler.crew.spawn(move || {
                    let rows = &plan.rows.selection;
                    let mask = own.condition.evaluate(rows.count() as usize, &mut |test| {
                        evaluate(&plan, &own.tests[test], &room)
                    })?;
                    Ok(rows.filtered(&mask))
                });
                Ok(Some(((task.boxed(), weight), (planner, tests))))
            });
        Ordered::new(jobs.boxed(), scheduler, self.may_stop)
    }
}

fn pages_that_may_match(leaf: &OpenLeaf, test: &Test, rows: &Selection) -> Result<Selection> {
    check_interrupt()?;
    let pages = &leaf.meta.pages[leaf.meta.pages_of(&rows.span())];
    let Some(summaries) = leaf.page_summaries(pages)? else { return Ok(rows.clone()) };
    let may = summaries.may_match(test, |at| super::plan::length(&pages[at].rows));
    Ok(pages.iter().zip(may).filter(|(_, may)| *may).map(|(page, _)| page.rows.clone()).collect())
}

/// Whether a test is true, for each of the plan's rows.
fn evaluate(plan: &Plan, (index, test): &(usize, Test), room: &Room) -> Result<BooleanBuffer> {
    let (leaf, rows) = (&plan.leaves[*index], &plan.rows.selection);
    let (levels, count) = (&leaf.shape.levels[..test.depth], rows.count() as usize);
    let mut tracks: Vec<Track> = levels.iter().map(|&level| Track::new(level)).collect();
    let (mut passed, mut scratch) = (BooleanBufferBuilder::new(count), Scratch::default());
    let mut matcher = match &test.check {
        Check::Values(set) => Some(Matcher::new(set, leaf.shape.value_type)),
        _ => None,
    };
    for_each_chunk(plan, *index, rows, room, &mut Wanted::default(), |mut chunk| {
        chunk.read_tracks(levels, &mut tracks)?;
        if let Some(matcher) = &mut matcher {
            let (stream, ranges) = chunk.values()?;
            matcher.test(&stream, ranges, &mut scratch, &mut passed)?;
        }
        let most = tracks.iter().map(Track::len).fold(passed.len(), usize::max);
        ensure!(most <= count, "more items than rows");
        Ok(())
    })?;

    let (mut present, mut slots) = (None, count);
    let check = |found: usize, slots: usize| {
        ensure!(
            found == slots,
            "column {:?}, rows {:?}: {found} items where {slots} belong",
            leaf.shape.path,
            rows.span()
        );
        Ok(())
    };
    for track in &mut tracks {
        check(track.len(), slots)?;
        present = deposit(track.take_bits(), present.as_ref());
        slots = present.as_ref().map_or(count, BooleanBuffer::count_set_bits);
    }
    if matcher.is_none() {
        passed.append_n(slots, matches!(test.check, Check::Always(true)));
    }
    check(passed.len(), slots)?;
    let passed = deposit(Some(passed.build()), present.as_ref())
        .unwrap_or_else(|| BooleanBuffer::new_set(count));
    Ok(match present {
        Some(present) if test.if_null => &passed | &!&present,
        _ => passed,
    })
}
