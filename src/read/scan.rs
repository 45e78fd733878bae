//! Runs a query: finds its rows, and streams their batches.

use arrow_schema::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::batch::{self, Stream};
use super::fetch::Scheduler;
use super::plan::BatchSize;
use super::query::{Query, Rows};
use super::range_index::schema_of_result;
use super::search::Search;
use crate::filter::Selection;
use crate::schema::widen;
use crate::{Error, Result, memory};

pub struct Scan {
    pub schema: SchemaRef,
    pub batches: Stream,
}

pub async fn start(mut scheduler: Scheduler, query: Query) -> Result<Scan> {
    let Query { columns, rows, filter, limit, batch_size, strings } = query;
    let file = scheduler.file.clone();
    if batch_size == Some(0) {
        return Err(Error::invalid("the batch size must be at least 1"));
    }
    let rows = rows.unwrap_or(Rows::Range(0..file.rows()));
    check_rows(&rows, file.rows())?;
    let mut tested = Vec::new();
    filter.iter().for_each(|filter| filter.paths(|path| file.candidates(path, &mut tested)));
    let projection = file.project(columns.as_deref(), strings, tested, &scheduler.jobs).await?;
    let mut search = None;
    if let Some(filter) = &filter {
        // The search and the scan of its matches both read ahead.
        scheduler.read_ahead_bytes /= 2;
        search = Some(Search::bind(&scheduler, filter, limit.is_some()).await?);
    }

    let schema = projection.schema.clone();
    let limit = limit.unwrap_or(u64::MAX);
    let consecutive = match (&rows, &search) {
        (Rows::Range(range), None) => {
            Some(range.start..range.end.min(range.start.saturating_add(limit)))
        }
        _ => None,
    };
    let corrected = schema_of_result(&file, &schema, consecutive);
    let read = move |rows| batch::batches(&scheduler, projection.clone(), rows, batch_size);
    let batches = match (rows, search) {
        (Rows::Range(range), None) => read(Selection::from(range).head(0..u64::MAX, limit).into()),
        (Rows::Range(range), Some(search)) => {
            let groups =
                gather(search.matches(range.into()), BatchSize::matches_to_gather(&file), limit);
            groups.map_ok(move |rows| read(rows.into())).try_flatten().boxed()
        }
        (Rows::List(mut rows), search) => {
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
    let Some(schema) = corrected else { return Ok(Scan { schema, batches }) };
    Ok(Scan {
        schema: schema.clone(),
        batches: batches.map(move |batch| widen(&batch?, &schema)).boxed(),
    })
}

fn check_rows(rows: &Rows, count: u64) -> Result<()> {
    let problem = match rows {
        Rows::Range(range) if range.start > range.end => format!("rows {range:?} run backwards"),
        Rows::Range(range) if range.end > count => format!("rows {range:?} are out of range"),
        Rows::List(rows) if let Some(row) = rows.iter().find(|&&row| row >= count) => {
            format!("row {row} is out of range")
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("{problem}: the file has {count} rows")))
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
