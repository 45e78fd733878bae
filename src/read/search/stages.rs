//! Counts what is left of a file after each way of skipping, to explain a filter.

use std::ops::Range;

use super::bound::BoundFilter;
use super::probe::{self, are_few};
use super::prune;
use crate::Result;
use crate::filter::Selection;
use crate::read::explanation::Amount;
use crate::read::fetch::Scheduler;
use crate::read::plan::{PageRef, touched_pages};

/// The headers that are read at a time.
const GROUP: usize = 128;

/// What is left of `rows` at first, by the key indexes, by the statistics of pages, and by those of chunks.
pub async fn amounts(
    filter: &BoundFilter,
    rows: Range<u64>,
    scheduler: &Scheduler,
) -> Result<[Amount; 4]> {
    let left = rows_left(filter, rows, scheduler).await?;
    let mut amounts =
        left.each_ref().map(|rows| Amount { rows: rows.count(), pages: 0, chunks: 0 });
    for leaf in &*filter.leaves {
        let pages =
            Vec::from_iter(touched_pages(leaf, &left[0]).map(|page| PageRef { leaf, page }));
        for group in pages.chunks(GROUP) {
            for header in scheduler.load(group).await? {
                for (amount, rows) in amounts.iter_mut().zip(&left) {
                    let is_needed = |&at: &usize| rows.meets(header.touched_rows(at..at + 1));
                    let chunks = (0..header.len()).filter(is_needed).count();
                    amount.pages += u64::from(chunks > 0);
                    amount.chunks += chunks as u64;
                }
            }
        }
    }
    Ok(amounts)
}

async fn rows_left(
    filter: &BoundFilter,
    rows: Range<u64>,
    scheduler: &Scheduler,
) -> Result<[Selection; 4]> {
    let all = Selection::from(rows.clone());
    let indexed = match probe::candidates(filter, rows, scheduler).await? {
        Some(few) if are_few(&few) => return Ok([all, few.clone(), few.clone(), few]),
        Some(many) => many,
        None => all.clone(),
    };
    let possible = prune::by_page_statistics(filter, &indexed)?;
    let by_pages = filter.condition.possible_rows(&possible, &indexed);
    let by_chunks = prune::possible_rows(filter, indexed.clone(), scheduler).await?;
    Ok([all, indexed, by_pages, by_chunks])
}
