//! Runs a query: finds its rows, and streams their batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::batch::{self, Stream};
use super::explanation::Explanation;
use super::fetch::Scheduler;
use super::plan::BatchSize;
use super::query::{Query, Rows};
use super::search::Search;
use crate::filter::Selection;
use crate::schema::{RangeIndex, widen};
use crate::{Error, Filter, Result, memory};

pub struct Scan {
    pub schema: SchemaRef,
    pub batches: Stream,
    /// About what a row decodes to.
    pub mean_row_size: u64,
}

pub async fn start(mut scheduler: Scheduler, query: Query) -> Result<Scan> {
    let file = scheduler.file.clone();
    let consecutive = query.consecutive_rows(file.rows());
    let Query { columns, rows, filter, limit, batch_size, strings, row_numbers } = query;
    if batch_size == Some(0) {
        return Err(Error::invalid("the batch size must be at least 1"));
    }
    let rows = rows.unwrap_or(Rows::Range(0..file.rows()));
    rows.check(file.rows(), "the file")?;
    let mut tested = Vec::new();
    filter.iter().for_each(|filter| filter.paths(|path| file.candidates(path, &mut tested)));
    let mut projection = file.project(columns.as_deref(), strings, tested, &scheduler.jobs).await?;
    if row_numbers {
        projection = Arc::new(projection.with_row_numbers()?);
    }
    let row_sizes = projection.leaves.iter().map(|leaf| leaf.meta.mean_row_size);
    let mean_row_size = row_sizes.fold(0, u64::saturating_add);
    let mut search = None;
    if let Some(filter) = &filter {
        // The search and the scan of its matches both read ahead.
        scheduler.read_ahead_bytes /= 2;
        let bound = search.insert(Search::bind(&scheduler, filter, limit.is_some()).await?);
        if let Some(span) = rows.span() {
            bound.use_indexes(span, &projection.leaves).await?;
        }
    }

    let schema = projection.schema.clone();
    let limit = limit.unwrap_or(u64::MAX);
    let find_index = || Box::new(RangeIndex::with_labels(schema.metadata()));
    let is_whole = consecutive == Some(0..file.rows());
    let index = if is_whole { None } else { file.range_index.get_or_init(find_index).as_ref() };
    let corrected = index.map(|index| index.schema_of_result(&schema, file.rows(), consecutive));
    let read =
        Arc::new(move |rows| batch::batches(&scheduler, projection.clone(), rows, batch_size));
    let read_ascending = |rows: Selection, search: Option<Search>| {
        let Some(search) = search else {
            let rows = if limit < u64::MAX { rows.head(0..u64::MAX, limit) } else { rows };
            return read(rows.into());
        };
        let groups = gather(search.matches(rows), BatchSize::matches_to_gather(&file), limit);
        let read = read.clone();
        groups.map_ok(move |rows| read(rows.into())).try_flatten().boxed()
    };
    let batches = match rows {
        Rows::Range(range) => read_ascending(range.into(), search),
        Rows::Runs(runs) => read_ascending(runs, search),
        Rows::List(mut rows) => {
            // Each row may become a range, in a list that grows by doubling.
            memory::ensure_available(2 * size_of_val(rows.as_slice()), 3)?;
            if let Some(search) = search {
                let matches = search.all_matches(Selection::of_rows(&rows)).await?;
                rows.retain(|&row| matches.meets(row..row + 1));
            }
            rows.truncate(limit.try_into().unwrap_or(usize::MAX));
            read(rows.into())
        }
    };
    let Some(schema) = corrected else { return Ok(Scan { schema, batches, mean_row_size }) };
    Ok(Scan {
        schema: schema.clone(),
        batches: batches.map(move |batch| widen(&batch?, &schema)).boxed(),
        mean_row_size,
    })
}

pub async fn explain(
    scheduler: Scheduler,
    filter: &Filter,
    rows: Range<u64>,
) -> Result<Explanation> {
    let mut tested = Vec::new();
    filter.paths(|path| scheduler.file.candidates(path, &mut tested));
    scheduler.file.open_columns(tested, &scheduler.jobs).await?;
    let [all, indexed, paged, tested] =
        Search::bind(&scheduler, filter, false).await?.stages(rows).await?;
    Ok(Explanation {
        files_searched: vec![scheduler.file.source.name.clone()],
        skipped_by_index: all.without(indexed),
        skipped_by_page_statistics: indexed.without(paged),
        skipped_by_chunk_statistics: paged.without(tested),
        tested,
        ..Explanation::default()
    })
}

/// The first `limit` matches, in groups of about `group_rows`.
fn gather(
    matches: BoxStream<'static, Result<Selection>>,
    group_rows: u64,
    limit: u64,
) -> BoxStream<'static, Result<Selection>> {
    const MAX_RANGES: usize = 1 << 20;
    let groups =
        stream::try_unfold((matches.fuse(), limit), move |(mut matches, wanted)| async move {
            let mut group = Selection::default();
            let mut rows = 0;
            while rows < wanted.min(group_rows)
                && group.ranges().len() < MAX_RANGES
                && let Some(more) = matches.try_next().await?
            {
                let more = more.head(0..u64::MAX, wanted - rows);
                rows += more.count();
                group.extend(more.ranges().iter().cloned());
            }
            Ok((rows > 0).then_some((group, (matches, wanted - rows))))
        });
    groups.boxed()
}
