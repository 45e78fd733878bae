//! Configs, new queries, shadows and flips.

use std::ops::Bound;
use std::time::SystemTime;

use bifolio_store::{Config, Definition, ErrorKind, JobStatus, Partitions, Rollout, Term, Trigger};
use datafusion::arrow::array::RecordBatchIterator;

use crate::materialized::{SUMS, by_day, daily};
use crate::support::*;

const COUNTS: &str = "SELECT day, count(*) AS total FROM events GROUP BY day";

async fn refreshed_lake() -> Lake {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 10), (2, 20), (3, 30)").await;
    lake.materializer.define("t", by_day(SUMS, daily().values("day", [1, 2]))).await.unwrap();
    lake.refresh(1).await;
    lake
}

/// Each as its config's name and its id.
fn jobs(lake: &Lake, table: &str) -> Vec<(String, String)> {
    let jobs = lake.store.table(table).unwrap().materialization().unwrap().jobs;
    jobs.into_iter().map(|job| (job.config.name().into(), job.id)).collect()
}

#[tokio::test]
async fn the_same_query_keeps_its_configs_rows_and_jobs() {
    let lake = refreshed_lake().await;
    let before = jobs(&lake, "t");
    let version = lake.version();
    lake.materializer.define("t", Definition::new(format!("{SUMS}\n"))).await.unwrap();
    assert_eq!((lake.refresh(1).await.as_str(), lake.version()), ("", version));

    let edited = Config::new("30 2 * * *").unwrap().named("daily").values("day", [2, 3]);
    lake.materializer.define("t", by_day(SUMS, edited)).await.unwrap();
    assert_eq!(jobs(&lake, "t"), before);
    assert_eq!(lake.refresh(1).await, "t 1/1");
    assert_eq!(lake.show("SELECT total FROM t").await, "10; 20; 30");
}

#[tokio::test]
async fn configs_that_overlap_are_refused_now_or_when_they_come_to() {
    let lake = refreshed_lake().await;
    let hourly = || Config::new("@hourly").unwrap();
    for config in [
        hourly(),
        hourly().range("day", Some(2.into()), None),
        hourly().values("day", [Term::Sql("1 + 1".into())]),
    ] {
        assert_fails(
            lake.materializer.set_config("t", config).await,
            &["\"daily\"", "\"hourly\"", "overlap"],
        );
    }
    let newest = Term::Sql("SELECT max(day) FROM events".into());
    lake.materializer.set_config("t", hourly().values("day", [newest])).await.unwrap();
    assert_eq!(lake.refresh(1).await, "t 1/0");
    lake.show("INSERT OVERWRITE events VALUES (2, 0)").await;
    assert_eq!(lake.refresh(2).await.matches("overlap in day [2]").count(), 2);
    lake.store.remove_config("t", "daily").unwrap();
    assert_eq!(lake.refresh(2).await, "t 1/0");
}

#[tokio::test]
async fn bad_definitions_are_refused() {
    let lake = refreshed_lake().await;
    let version = lake.version();
    let cases: [(_, _, &[&str]); 11] = [
        ("u", Definition::new("EXPLAIN SELECT 1"), &["not EXPLAIN"]),
        ("u", by_day("SELECT $day AS day", daily()), &["CAST($day AS"]),
        ("u", by_day("SELECT n FROM events", daily()), &["\"day\"", "no such column"]),
        ("u", by_day("SELECT day FROM nowhere", daily()), &["nowhere"]),
        ("u", Definition::new("INSERT INTO events VALUES (1, 1)"), &["DML"]),
        ("u", by_day(SUMS, daily().values("n", [1])), &["\"n\"", "partition columns"]),
        ("u", by_day(SUMS, daily().values("day", [Term::Sql("1.5".into())])), &["Float64"]),
        ("u@shadow", by_day(SUMS, daily()), &["shadow"]),
        ("events", Definition::new("SELECT 1 AS day"), &["rows of its own"]),
        ("t", Definition::new(COUNTS).partition_by(["total"]), &["partitioned by \"day\""]),
        ("t", Definition::new("SELECT 'x' AS day"), &["\"day\"", "can't become"]),
    ];
    for (name, definition, words) in cases {
        assert_fails(lake.materializer.define(name, definition).await, words);
    }
    assert_fails(Config::new("sometimes"), &["sometimes", "cron"]);
    assert_refused(&lake.session, "INSERT INTO t VALUES (1, 1)", &["materialized"]).await;
    assert_fails(lake.store.create_table("t", Default::default()), &["materialized"]);
    let backwards = Partitions::all().range("day", (Bound::Included(3), Bound::Included(1)));
    let backfilled = lake.materializer.backfill("t", backwards, Trigger::Person).await;
    assert_fails(backfilled, &["day [from 3 to 1]", "no partition"]);
    assert_fails(lake.store.flip("t"), &["no shadow"]);
    assert_eq!(lake.version(), version);
}

#[tokio::test]
async fn a_new_table_inherits_the_defaults() {
    let lake = refreshed_lake().await;
    let mut defaults = lake.store.defaults().unwrap();
    (defaults.partition_by, defaults.configs) =
        (vec!["day".into()], vec![daily().named("third").values("day", [3])]);
    lake.store.set_defaults(&defaults).unwrap();
    lake.materializer.define("u", Definition::new(SUMS)).await.unwrap();
    assert_eq!(
        (lake.refresh(1).await.as_str(), jobs(&lake, "u")[0].0.as_str()),
        ("u 1/0", "third")
    );
}

#[tokio::test]
async fn a_shadow_goes_live_once_it_lacks_nothing() {
    let lake = refreshed_lake().await;
    lake.materializer
        .backfill("t", Partitions::all().range("day", 3..=5), Trigger::Person)
        .await
        .unwrap();
    lake.materializer.define("t", Definition::new(COUNTS)).await.unwrap();
    let live = jobs(&lake, "t");
    let shadow = jobs(&lake, "t@shadow");
    assert!(live[0].0 == shadow[0].0 && live[0].1 != shadow[0].1);
    assert_eq!(lake.refresh(1).await, "t@shadow 2/0");
    assert_eq!(lake.show("SELECT * FROM \"t@shadow\"").await, "1 1; 2 1");
    assert_fails(lake.store.flip("t"), &["lacks day [from 3 to 5]"]);
    assert_eq!(lake.show("SELECT total FROM t").await, "10; 20; 30");

    assert_eq!(lake.materializer.catch_up("t", Trigger::Person).await.unwrap().rebuilt, 3);
    lake.store.flip("t").unwrap();
    assert_eq!(
        (lake.show("SELECT total FROM t").await.as_str(), jobs(&lake, "t")),
        ("1; 1; 1", shadow)
    );
    assert_eq!(lake.store.tables().unwrap(), ["events", "t"]);
    assert_eq!([lake.refresh(1).await, lake.refresh(2).await], ["", "t 0/2"]);
}

#[tokio::test]
async fn a_query_that_goes_live_at_once_refuses_the_old_ones_runs() {
    let lake = refreshed_lake().await;
    let old = lake.store.table("t").unwrap();
    let job = old.materialization().unwrap().jobs.remove(0);
    let mut run = lake.store.start_job(&old, &job, SystemTime::now(), &|_| Ok(Vec::new())).unwrap();
    let slices = Vec::from_iter(run.slices(&[], &[]).unwrap().into_iter().map(|slice| (slice, 0)));
    run.write(&slices, RecordBatchIterator::new([], old.schema())).unwrap();

    lake.materializer.define("t", Definition::new(COUNTS).rollout(Rollout::AtOnce)).await.unwrap();
    assert_eq!(run.commit(Trigger::Schedule).unwrap_err().kind(), ErrorKind::Superseded);
    let new = lake.store.table("t").unwrap().materialization().unwrap();
    assert_eq!(
        (new.revision, &new.jobs[0].status, &new.jobs[0].config),
        (2, &JobStatus::Waiting, &job.config)
    );
    assert_eq!(lake.refresh(1).await, "t 2/0");
    assert_eq!(lake.show("SELECT * FROM t").await, "1 1; 2 1");
}

#[tokio::test(flavor = "multi_thread")]
async fn refreshes_that_race_commit_once() {
    let lake = refreshed_lake().await;
    lake.append("day, n", "(1, 1)").await;
    let version = lake.version();
    let told = futures::future::join_all([(); 4].map(|()| lake.refresh(2))).await;
    assert!(
        told.iter().all(|it| !it.contains("failed")) && told.contains(&"t 1/1".into()),
        "{told:?}"
    );
    assert_eq!(
        (lake.show("SELECT total FROM t").await.as_str(), lake.version()),
        ("11; 20", version + 1)
    );
}

#[tokio::test]
async fn a_shadow_catches_up_on_a_null_partition_that_it_has_no_rows_of() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 1), (NULL, -2)").await;
    let totals = |test| {
        let query = format!("SELECT day, sum(n) FROM events WHERE {test} GROUP BY day");
        Definition::new(query).partition_by(["day"])
    };
    lake.materializer.define("t", totals("TRUE")).await.unwrap();
    lake.refresh(1).await;
    lake.materializer.define("t", totals("n > 0")).await.unwrap();
    lake.materializer.catch_up("t", Trigger::Person).await.unwrap();
    lake.store.flip("t").unwrap();
    assert_eq!(lake.show("SELECT * FROM t").await, "1 1");
}
