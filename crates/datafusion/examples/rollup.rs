//! Keeps a daily roll-up of events up to date, mends a hole in it, and changes its query, while a reader
//! checks that it never sees half of any of that.
//!
//! `cargo run -p bifolio-datafusion --example rollup`

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use bifolio_datafusion::datafusion::arrow::array::{
    ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchIterator, TimestampSecondArray,
};
use bifolio_datafusion::datafusion::arrow::datatypes::{Date32Type, Int64Type};
use bifolio_datafusion::datafusion::prelude::SessionContext;
use bifolio_datafusion::{Materializer, register_store};
use bifolio_store::{
    Config, Definition, PartitionColumn, PartitionKind, Partitions, ReplaceOptions, Store,
    StoreOptions, TableOptions, Term, Trigger,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const DAY: i64 = 86_400;
/// 2025-03-01, in days since 1970.
const MARCH: i64 = 20_148;
const EVENTS_A_DAY: i64 = 1_440;

/// One a minute on that day of March, each for 2 cents.
fn events(day: i64) -> Result<RecordBatch> {
    let times = (0..EVENTS_A_DAY).map(|minute| (MARCH + day - 1) * DAY + minute * 60);
    let times: ArrayRef = Arc::new(TimestampSecondArray::from_iter_values(times));
    let cents: ArrayRef = Arc::new(Int64Array::from_value(2, times.len()));
    Ok(RecordBatch::try_from_iter([("at", times), ("cents", cents)])?)
}

/// Just after the start of that day of March.
fn morning(day: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(((MARCH + day - 1) * DAY + 60) as u64)
}

fn roll_up(total: &str) -> Definition {
    Definition::new(format!(
        "SELECT CAST(at AS DATE) AS day, {total} AS total FROM events GROUP BY 1"
    ))
}

/// Reads until it is told to stop, and returns the totals that it has seen.
async fn watch(store: Arc<Store>, is_done: Arc<AtomicBool>) -> Result<BTreeSet<i64>> {
    let session = SessionContext::new();
    let mut known = BTreeSet::new();
    let mut seen = BTreeSet::new();
    register_store(&session, "public", store)?;
    loop {
        let is_last = is_done.load(Ordering::SeqCst);
        let mut days = BTreeSet::<i32>::new();
        let mut totals = BTreeSet::<i64>::new();
        for batch in session.sql("SELECT day, total FROM daily").await?.collect().await? {
            days.extend(batch.column(0).as_primitive::<Date32Type>().values());
            totals.extend(batch.column(1).as_primitive::<Int64Type>().values());
        }
        assert!(totals.len() <= 1, "a mix of two queries: {totals:?}");
        assert!(days.is_superset(&known), "days have gone: {days:?} after {known:?}");
        known = days;
        seen.extend(totals);
        if is_last {
            return Ok(seen);
        }
    }
}

async fn refresh(materializer: &Materializer, now: SystemTime) -> Result<Vec<usize>> {
    let mut rebuilt = Vec::new();
    for refreshed in materializer.refresh(now, Trigger::Schedule).await? {
        let outcome = refreshed.result?;
        println!("refreshed {}: {outcome:?}", refreshed.table);
        rebuilt.push(outcome.rebuilt);
    }
    Ok(rebuilt)
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let store = Arc::new(Store::open(folder.path(), StoreOptions::default())?);
    let materializer = Materializer::new(store.clone());

    // Ingest a week, but for the 4th.
    let by_day = [PartitionColumn::new("at", PartitionKind::Day)];
    store.create_table("events", TableOptions::default().partition_by(by_day))?;
    for day in [1, 2, 3, 5, 6, 7] {
        store.append("events", [events(day)?])?;
    }

    // Each night, roll up those days that have events and whose events have changed.
    let with_events = Term::Sql("SELECT DISTINCT CAST(at AS DATE) FROM events".into());
    let nightly = Config::new("@daily")?.values("day", [with_events]);
    materializer.define("daily", roll_up("count(*)").partition_by(["day"]).config(nightly)).await?;
    let is_done = Arc::new(AtomicBool::new(false));
    let reader = tokio::spawn(watch(store.clone(), is_done.clone()));
    assert_eq!(refresh(&materializer, morning(8)).await?, [6]);
    assert_eq!(refresh(&materializer, morning(8)).await?, [0; 0]);

    // Find the hole, put its events in place, and backfill it.
    let hole = store.availability("daily")?.holes.remove(0);
    println!("missing: {} to {}", hole.first, hole.last);
    assert_eq!([hole.first.to_string(), hole.last.to_string()], ["2025-03-04"; 2]);
    let missing = |column| Partitions::all().range(column, hole.first.clone()..=hole.last.clone());
    let late = RecordBatchIterator::new([Ok(events(4)?)], events(4)?.schema());
    store.replace("events", &missing("at"), late, ReplaceOptions::default())?;
    materializer.backfill("daily", missing("day"), Trigger::Person).await?;
    assert!(store.availability("daily")?.holes.is_empty());

    // From now on only yesterday is rolled up, and in cents. The new query fills a shadow.
    let yesterday = Term::Sql("current_date - INTERVAL '1 day'".into());
    let nightly = Config::new("@daily")?.values("day", [yesterday]);
    materializer.define("daily", roll_up("sum(cents)").config(nightly)).await?;
    store.append("events", [events(8)?])?;
    assert_eq!(refresh(&materializer, morning(9)).await?, [1, 1]);
    let refusal = store.flip("daily").err().ok_or("the shadow went live with holes")?;
    println!("{refusal}");

    assert_eq!(materializer.catch_up("daily", Trigger::Person).await?.rebuilt, 7);
    store.flip("daily")?;
    is_done.store(true, Ordering::SeqCst);
    assert_eq!(reader.await??, [EVENTS_A_DAY, 2 * EVENTS_A_DAY].into());
    assert_eq!(store.table("daily")?.num_rows(), 8);
    for commit in store.history()?.into_iter().filter(|commit| commit.trigger.is_some()) {
        println!("{:?}: {}", commit.trigger.unwrap_or_default(), commit.operation);
    }
    Ok(store.close()?)
}

#[test]
fn the_story_holds() -> Result<()> {
    main()
}
