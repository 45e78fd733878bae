//! The pages and chunks that hold some rows, and what those rows decode to.

use std::ops::Range;

use crate::column::push_range;
use crate::filter::Selection;
use crate::format::PageHeader;
use crate::read::open::OpenLeaf;

pub fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// The pages of a leaf that hold any of `rows`.
pub fn touched_pages(leaf: &OpenLeaf, rows: &Selection) -> impl Iterator<Item = usize> {
    let has_rows = |&page: &usize| rows.meets(leaf.meta.pages[page].touched_rows());
    leaf.meta.pages_of(&rows.span()).filter(has_rows)
}

/// The runs of adjacent chunks that hold `rows`. A run of over `max_bytes` ends at the next row.
pub fn chunk_runs(header: &PageHeader, rows: &Selection, max_bytes: u64) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let bounds = header.touched_rows(0..header.len());
    let mut ranges = rows.within(bounds.clone());
    let mut end_row = 0;
    while let Some(range) = ranges.next() {
        if range.end < end_row {
            // Only the last row of the chunks so far can add any, as it may go on in the next.
            ranges = rows.within(end_row - 1..bounds.end);
            continue;
        }
        let chunks = header.chunks_of(&range);
        end_row = header.rows(chunks.clone()).end;
        let first = runs.last().map_or(0, |last| last.end).max(chunks.start);
        push_range(&mut runs, first..chunks.end);
    }
    let is_long = |run: Range<usize>| length(&header.extent(run)) > max_bytes;
    if !runs.iter().cloned().any(is_long) {
        return runs;
    }
    let mut short = Vec::new();
    for Range { mut start, end } in runs {
        for chunk in start + 1..end {
            if is_long(start..chunk + 1) && !header.rows(chunk..chunk + 1).is_empty() {
                short.push(start..chunk);
                start = chunk;
            }
        }
        short.push(start..end);
    }
    short
}

/// What falls of `total` to a `part` of the `whole` that it is spread over.
pub fn prorated(total: u64, part: u64, whole: u64) -> u64 {
    if part >= whole { total } else { (total as f64 * part as f64 / whole as f64) as u64 }
}

/// About what `rows` decode to in one page, if all rows of a chunk are of one size.
pub fn decoded_size(header: &PageHeader, rows: &Selection) -> u64 {
    let size_of_rows = |chunk: usize, count: u64| match length(&header.rows(chunk..chunk + 1)) {
        0 => 0,
        all => prorated(header.decoded_size(chunk..chunk + 1), count, all),
    };
    let mut chunks = 0..0;
    let size_of_range = |range: Range<u64>| {
        // Of many scattered rows, most are in the same chunk as the one before.
        if chunks.len() != 1 || header.rows(chunks.clone()).end <= range.end {
            chunks = header.chunks_of(&range);
        }
        let held = header.rows(chunks.clone());
        let before = size_of_rows(chunks.start, range.start.saturating_sub(held.start));
        let after = size_of_rows(chunks.end - 1, held.end.saturating_sub(range.end));
        header.decoded_size(chunks.clone()).saturating_sub(before + after)
    };
    let mut ranges = rows.within(header.touched_rows(0..header.len())).peekable();
    // Finding the chunks of each range would take longer than a narrow gap between two is worth.
    let joined = std::iter::from_fn(|| {
        let mut range = ranges.next()?;
        let mut gaps = 0;
        let is_near = |next: &Range<u64>, range: &Range<u64>, gaps: u64| {
            gaps + (next.start - range.end) <= (next.end - range.start) / 32
        };
        while let Some(next) = ranges.next_if(|next| is_near(next, &range, gaps)) {
            gaps += next.start - range.end;
            range.end = next.end;
        }
        Some(range)
    });
    joined.map(size_of_range).sum()
}
