//! Rules out rows by the statistics of their pages, and then of their chunks.

use super::bound::BoundFilter;
use crate::filter::{BoundTest, Selection, Test};
use crate::read::fetch::Scheduler;
use crate::read::open::OpenLeaf;
use crate::read::plan::{PageRef, length, touched_pages};
use crate::{Result, check_interrupt};

/// Those of `rows` that the statistics don't rule out.
pub async fn possible_rows(
    filter: &BoundFilter,
    rows: Selection,
    scheduler: &Scheduler,
) -> Result<Selection> {
    let BoundFilter { condition, tests, leaves, .. } = filter;
    let mut possible = by_page_statistics(filter, &rows)?;
    let rows = condition.possible_rows(&possible, &rows);

    let mut pages = Vec::new();
    for leaf in leaves.iter().filter(|leaf| leaf.shape.is_flat()) {
        pages.extend(touched_pages(leaf, &rows).map(|page| PageRef { leaf, page }));
    }
    let headers = scheduler.load(&pages).await?;
    let extents =
        Vec::from_iter(headers.iter().filter_map(|header| Some(header.statistics?.range())));
    let mut fetched = scheduler.fetch(&extents).await?.into_iter();
    let mut ruled_out = vec![Selection::default(); tests.len()];
    for (page, header) in pages.iter().zip(&headers) {
        let Some(block) = header.statistics else { continue };
        let summaries =
            page.leaf.chunk_summaries(header, block, &fetched.next().unwrap_or_default())?;
        let chunk_rows = |chunk: usize| header.rows(chunk..chunk + 1);
        for (BoundTest { target: leaf, test }, ruled_out) in tests.iter().zip(&mut ruled_out) {
            if leaves[*leaf].id == page.leaf.id {
                check_interrupt()?;
                let may = summaries.may_match(test, |chunk| length(&chunk_rows(chunk)));
                ruled_out.extend((0..header.len()).filter(|&chunk| !may[chunk]).map(chunk_rows));
            }
        }
    }
    for (rows, ruled_out) in possible.iter_mut().zip(ruled_out) {
        *rows = rows.without(&ruled_out);
    }
    Ok(condition.possible_rows(&possible, &rows))
}

/// For each test, the rows of the pages that it may be true in.
pub fn by_page_statistics(filter: &BoundFilter, rows: &Selection) -> Result<Vec<Selection>> {
    filter
        .tests
        .iter()
        .map(|bound| by_pages(&filter.leaves[bound.target], &bound.test, rows))
        .collect()
}

fn by_pages(leaf: &OpenLeaf, test: &Test, rows: &Selection) -> Result<Selection> {
    check_interrupt()?;
    let pages = &leaf.meta.pages[leaf.meta.pages_of(&rows.span())];
    let Some(summaries) = leaf.page_summaries(pages)? else { return Ok(rows.clone()) };
    let may = summaries.may_match(test, |at| length(&pages[at].rows));
    Ok(pages.iter().zip(may).filter(|(_, may)| *may).map(|(page, _)| page.rows.clone()).collect())
}
