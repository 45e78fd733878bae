//! What a refresh rebuilds, and what it leaves alone.

use std::time::SystemTime;

use bifolio_store::{
    Config, Definition, JobStatus, PartitionColumn, PartitionKind, PartitionValue, Partitions,
    Term, Trigger,
};
use datafusion::arrow::array::RecordBatchIterator;

use crate::support::*;

pub const SUMS: &str = "SELECT day, sum(n) AS total FROM events GROUP BY day";

pub fn daily() -> Config {
    Config::new("@daily").unwrap()
}

pub fn by_day(query: &str, config: Config) -> Definition {
    Definition::new(query).partition_by(["day"]).config(config)
}

fn sql(text: &str) -> Term {
    Term::Sql(text.into())
}

#[tokio::test]
async fn only_missing_and_changed_partitions_are_rebuilt() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 10), (2, 20), (4, 40)").await;
    let config = daily().range("day", Some(1.into()), Some(sql("SELECT max(day) FROM events")));
    lake.materializer.define("t", by_day(SUMS, config)).await.unwrap();
    let start = SystemTime::now();
    assert_eq!(lake.refresh(1).await, "t 4/0");
    let availability = lake.store.availability("t").unwrap();
    assert!(
        availability.holes.is_empty()
            && availability.valid_through >= Some(start - std::time::Duration::from_micros(1))
    );

    let version = lake.version();
    assert_eq!((lake.refresh(1).await.as_str(), lake.version()), ("", version));
    lake.store.flush().and_then(|()| lake.store.compact("events")).unwrap();
    assert_eq!(lake.refresh(2).await, "t 0/4");

    lake.append("day, n", "(2, 1), (5, 50)").await;
    let nothing = RecordBatchIterator::new([], lake.store.table("events").unwrap().schema());
    lake.store
        .replace("events", &Partitions::all().value("day", 1), nothing, Default::default())
        .unwrap();
    assert_eq!(lake.refresh(3).await, "t 3/2");
    assert_eq!(lake.show("SELECT * FROM t").await, "2 21; 4 40; 5 50");
    assert_eq!(lake.store.history().unwrap().last().unwrap().trigger, Some(Trigger::Schedule));

    let full = daily().values("day", [2, 4]).full(true);
    lake.materializer.set_config("t", full).await.unwrap();
    assert_eq!([lake.refresh(3).await, lake.refresh(4).await], ["t 2/0"; 2]);
}

#[tokio::test]
async fn a_config_that_picks_nothing_follows_its_sources_and_keeps_their_holes() {
    let lake = Lake::new([PartitionColumn::new("at", PartitionKind::Hour)]);
    let rows =
        "(TIMESTAMP '2024-01-31 23:30:00', 1), (TIMESTAMP '2024-02-02 00:00:00', 2), (NULL, 4)";
    lake.append("at, n", rows).await;
    let query = "SELECT CAST(at AS DATE) AS day, sum(n) AS total FROM events GROUP BY 1";
    lake.materializer.define("t", Definition::new(query).partition_by(["day"])).await.unwrap();
    assert_eq!(lake.refresh(1).await, "t 3/0");
    assert_eq!(lake.show("SELECT * FROM t").await, " 4; 2024-01-31 1; 2024-02-02 2");
    assert_eq!(lake.store.availability("t").unwrap().holes[0].first.to_string(), "2024-02-01");
    lake.append("at, n", "(TIMESTAMP '2024-01-31 05:00:00', 8)").await;
    assert_eq!(lake.refresh(2).await, "t 1/2");
    assert_eq!(lake.show("SELECT total FROM t").await, "2; 4; 9");
}

#[tokio::test]
async fn a_query_whose_filter_reaches_no_source_is_rebuilt_on_any_change() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 1), (2, 2)").await;
    let running =
        "SELECT day * 10 AS day, sum(sum(n)) OVER (ORDER BY day) AS total FROM events GROUP BY day";
    lake.materializer.define("t", by_day(running, daily())).await.unwrap();
    lake.refresh(1).await;
    lake.append("day, n", "(1, 4)").await;
    lake.refresh(2).await;
    assert_eq!(lake.show("SELECT * FROM t").await, "10 5; 20 7");
    assert!(lake.refresh(3).await.starts_with("t 0/"));
}

#[tokio::test]
async fn a_widened_column_rebuilds_what_was_made_of_it() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 3::int)").await;
    let halves = "SELECT day, avg(n / 2) AS half FROM events GROUP BY day";
    lake.materializer.define("t", by_day(halves, daily())).await.unwrap();
    lake.refresh(1).await;
    lake.append("day, n", "(2, 5.0)").await;
    lake.refresh(2).await;
    assert_eq!(lake.show("SELECT * FROM t").await, lake.show(halves).await);
}

#[tokio::test]
async fn a_parameter_makes_a_window_depend_on_the_partitions_in_it() {
    let lake = Lake::new([PartitionColumn::from("day").required(true)]);
    lake.append("day, n", "(1, 1), (2, 2), (3, 4), (4, 8)").await;
    let window = "SELECT CAST($day AS BIGINT) AS day, sum(n) AS total FROM events WHERE day BETWEEN $day - 1 AND $day";
    lake.materializer.define("t", by_day(window, daily())).await.unwrap();
    assert_eq!(lake.refresh(1).await, "t 4/0");
    lake.append("day, n", "(2, 100)").await;
    assert_eq!(lake.refresh(2).await, "t 2/2");
    assert_eq!(lake.show("SELECT * FROM t").await, "1 1; 2 103; 3 106; 4 12");

    let other = by_day("SELECT day, n FROM events WHERE day = 1 AND n = $n", daily());
    assert_fails(lake.materializer.define("u", other).await, &["only partition columns", "\"n\""]);
}

#[tokio::test]
async fn awkward_values_stay_values() {
    let lake = Lake::new(["k\"ey"]);
    let keys = [
        None,
        Some(""),
        Some("../x"),
        Some("'; DROP TABLE events; --"),
        Some("$key"),
        Some("Zürich \"東京\""),
    ];
    let quoted =
        keys.map(|key| key.map_or("NULL".into(), |key| format!("'{}'", key.replace('\'', "''"))));
    let rows = Vec::from_iter(quoted.iter().enumerate().map(|(at, key)| format!("({key}, {at})")));
    lake.append("\"k\"\"ey\", n", &rows.join(", ")).await;
    let listed = daily().values("k\"ey", keys);
    let plain = Definition::new("SELECT * FROM events").partition_by(["k\"ey"]).config(listed);
    lake.materializer.define("../plain", plain).await.unwrap();
    let query =
        "SELECT \"k\"\"ey\" AS key, n FROM events WHERE \"k\"\"ey\" IS NOT DISTINCT FROM $key";
    let found = daily().values("key", [sql("SELECT \"k\"\"ey\" FROM events")]);
    lake.materializer
        .define("bound", Definition::new(query).partition_by(["key"]).config(found))
        .await
        .unwrap();

    assert_eq!(lake.refresh(1).await, "../plain 6/0, bound 6/0");
    let mut expected = keys.map(|key| (vec![PartitionValue::from(key)], 1));
    expected.sort();
    for name in ["../plain", "bound"] {
        let partitions = lake.store.table(name).unwrap().partitions().into_iter();
        assert_eq!(Vec::from_iter(partitions.map(|it| (it.values, it.rows))), expected);
        let all = |table: &str| format!("SELECT * FROM {table:?}");
        assert_eq!(lake.show(&all(name)).await, lake.show(&all("events")).await);
    }
}

#[tokio::test]
async fn periods_of_any_type_are_picked_by_todays_date() {
    let lake = Lake::new([""; 0]);
    lake.append(
        "at, n",
        "(TIMESTAMP '1970-01-31 23:30:00', 1), (TIMESTAMP '1970-02-01 00:30:00', 2)",
    )
    .await;
    let cases = [
        ("spelled", PartitionKind::Day, "CAST(to_char(at, '%Y%m%d') AS INT)", "1/0"),
        ("hours", PartitionKind::Hour, "at", "24/0"),
        ("months", PartitionKind::Month, "CAST(at AS DATE)", "1/0"),
        (
            "zoned",
            PartitionKind::Day,
            "arrow_cast(arrow_cast(at, 'Int64'), 'Timestamp(ns, \"+09:00\")')",
            "1/0",
        ),
    ];
    for (name, kind, key, _) in cases {
        let definition = Definition::new(format!("SELECT {key} AS key, n FROM events"));
        let today = daily().values("key", [sql("current_date")]);
        let definition = definition.partition_by([PartitionColumn::new("key", kind)]).config(today);
        lake.materializer.define(name, definition).await.unwrap();
    }
    let refreshed = lake.refresh(31).await;
    for (name, .., outcome) in cases {
        assert!(refreshed.contains(&format!("{name} {outcome}")), "{refreshed}");
        assert_eq!(lake.show(&format!("SELECT n FROM {name}")).await, "1");
    }
}

#[tokio::test]
async fn a_failed_query_changes_no_rows_and_stops_no_other_job() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 1)").await;
    let query = "SELECT day, 10 / n AS share FROM events WHERE day = $day";
    lake.materializer.define("t", by_day(query, daily())).await.unwrap();
    lake.materializer.define("u", by_day(SUMS, daily().values("day", [1]))).await.unwrap();
    lake.refresh(1).await;
    let before = lake.store.availability("t").unwrap();
    lake.append("day, n", "(1, 2), (2, 0)").await;

    let refreshed = lake.refresh(2).await;
    assert!(refreshed.starts_with("t failed") && refreshed.ends_with("u 1/0"), "{refreshed}");
    assert_eq!(
        (lake.show("SELECT * FROM t").await.as_str(), lake.store.availability("t").unwrap()),
        ("1 10", before)
    );
    let status = || lake.store.materializations().unwrap()["t"].jobs[0].status.clone();
    assert!(matches!(status(), JobStatus::Failed(reason) if reason.contains("zero")));
    let version = lake.version();
    assert!(lake.refresh(2).await.starts_with("t failed") && lake.version() == version);

    lake.show("INSERT OVERWRITE events VALUES (1, 5)").await;
    lake.refresh(2).await;
    assert_eq!(
        (lake.show("SELECT * FROM t").await.as_str(), status()),
        ("1 2", JobStatus::Succeeded)
    );
}

#[tokio::test]
async fn tables_are_refreshed_after_those_that_they_read() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 1), (2, 2)").await;
    lake.materializer.define("z", by_day(SUMS, daily())).await.unwrap();
    lake.materializer
        .define("a", Definition::new("SELECT sum(total) AS total FROM z"))
        .await
        .unwrap();
    assert_eq!(lake.refresh(1).await, "z 3/0, a 1/0");
    assert_eq!(lake.show("SELECT * FROM a").await, "3");
    assert_eq!(lake.refresh(2).await, "z 0/3, a 0/1");
    let circle = Definition::new("SELECT 1 AS day, total FROM a");
    assert_fails(lake.materializer.define("z", circle).await, &["reads that table itself"]);
}

#[tokio::test]
async fn required_columns_bind_runs_too() {
    let lake = Lake::new([PartitionColumn::from("region").required(true), "day".into()]);
    lake.append("region, day, n", "('eu', 1, 1), ('us', 1, 2), ('us', 2, 4)").await;
    let columns = lake.store.table("events").unwrap().partition_by();
    let copy = |config| {
        Definition::new("SELECT * FROM events").partition_by(columns.clone()).config(config)
    };
    assert_fails(lake.materializer.define("t", copy(daily())).await, &["\"region\"", "required"]);
    lake.materializer.define("t", copy(daily().values("region", ["us"]))).await.unwrap();
    lake.materializer.define("u", by_day(SUMS, daily())).await.unwrap();
    let refreshed = lake.refresh(1).await;
    assert!(
        refreshed.starts_with("t 3/0, u failed") && refreshed.contains("\"region\""),
        "{refreshed}"
    );

    let backfill = |partitions| lake.materializer.backfill("t", partitions, Trigger::Person);
    assert_fails(backfill(Partitions::all().value("day", 1)).await, &["\"region\"", "required"]);
    backfill(Partitions::all().value("region", "eu")).await.unwrap();
    let groups = lake.store.availability("t").unwrap().groups;
    assert_eq!(
        Vec::from_iter(groups.iter().map(|(_, it)| it.max.clone())),
        [Some(1.into()), Some(2.into())]
    );
}

#[tokio::test]
async fn a_run_vouches_only_for_what_it_keeps_fresh() {
    let lake = Lake::new(["region", "day"]);
    lake.append("region, day, n", "('eu', 1, 1), ('eu', 2, 1), ('us', 2, 1)").await;
    let copy = Definition::new("SELECT * FROM events").partition_by(["region", "day"]);
    lake.materializer.define("t", copy).await.unwrap();
    lake.refresh(1).await;
    let valid_through = || lake.store.availability("t").unwrap().valid_through.unwrap();
    let backfill = |partitions| lake.materializer.backfill("t", partitions, Trigger::Person);

    let refreshed = valid_through();
    backfill(Partitions::all().value("day", 1)).await.unwrap();
    assert_eq!(valid_through(), refreshed);
    backfill(Partitions::all().value("region", "eu")).await.unwrap();
    assert_eq!(valid_through(), refreshed);
    backfill(Partitions::all().value("region", "us").value("day", 2)).await.unwrap();
    assert!(valid_through() > refreshed);
}

#[tokio::test]
async fn a_required_column_without_nulls_can_be_asked_for_whole() {
    let lake = Lake::new([PartitionColumn::from("region").required(true)]);
    let rows = batches(&lake.session, "SELECT 'eu' AS region, 1 AS n").await;
    lake.store.append("events", rows).unwrap();
    assert!(!lake.store.table("events").unwrap().schema().field(0).is_nullable());
    assert_eq!(lake.show("SELECT n FROM events WHERE region IS NOT NULL").await, "1");
    assert_eq!(lake.show("SELECT n FROM events WHERE region IS NOT DISTINCT FROM 'eu'").await, "1");
    assert_refused(&lake.session, "SELECT n FROM events", &["\"region\"", "required"]).await;
    lake.show("INSERT INTO events VALUES ('us', 2)").await;
    assert!(!lake.store.table("events").unwrap().schema().field(0).is_nullable());
}

#[tokio::test]
async fn a_period_that_is_computed_depends_only_on_its_own_sources() {
    let lake = Lake::new([PartitionColumn::new("at", PartitionKind::Hour).required(true)]);
    let rows = "(TIMESTAMP '2024-01-31 23:30:00', 1), (TIMESTAMP '2024-03-02 00:00:00', 2)";
    lake.append("at, n", rows).await;
    let cases = [
        ("cast", "CAST(at AS DATE)", PartitionKind::Month),
        ("days", "date_trunc('day', at)", PartitionKind::Day),
        ("months", "date_trunc('month', at)", PartitionKind::Month),
    ];
    for (name, key, kind) in cases {
        let query = format!("SELECT {key} AS key, sum(n) AS total FROM events GROUP BY 1");
        let definition = Definition::new(query).partition_by([PartitionColumn::new("key", kind)]);
        lake.materializer.define(name, definition).await.unwrap();
    }
    assert_eq!(lake.refresh(1).await, "cast 3/0, days 3/0, months 3/0");
    lake.append("at, n", "(TIMESTAMP '2024-01-31 05:00:00', 8)").await;
    assert_eq!(lake.refresh(2).await, "cast 1/2, days 1/2, months 1/2");
    for (name, ..) in cases {
        assert_eq!(lake.show(&format!("SELECT total FROM \"{name}\"")).await, "2; 9");
    }
}

#[tokio::test]
async fn a_day_that_does_not_exist_fails_the_run() {
    let lake = Lake::new([PartitionColumn::new("day", PartitionKind::Day)]);
    lake.append("day, n", "(20250227, 1), (20250228, 2), (20250301, 4)").await;
    let columns = lake.store.table("events").unwrap().partition_by();
    let queries = [
        ("next", "SELECT day + 1 AS day, n FROM events"),
        ("same", "SELECT day, n FROM events WHERE day = $day"),
    ];
    for (name, query) in queries {
        let definition = Definition::new(query).partition_by(columns.clone());
        lake.materializer.define(name, definition).await.unwrap();
    }
    let refreshed = lake.refresh(1).await;
    assert!(
        refreshed.contains("20250229 is not") && refreshed.ends_with("same 3/0"),
        "{refreshed}"
    );
    assert_eq!(lake.show("SELECT sum(n) FROM same").await, "7");
}

#[tokio::test]
async fn tables_are_refreshed_after_those_that_their_configs_read() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 1), (2, 2)").await;
    lake.materializer.define("z", by_day(SUMS, daily())).await.unwrap();
    let keys = daily().values("day", [sql("SELECT day FROM z")]);
    lake.materializer.define("a", by_day(SUMS, keys)).await.unwrap();
    lake.materializer.define("A", by_day("SELECT * FROM a", daily())).await.unwrap();
    assert_eq!(lake.refresh(1).await, "z 3/0, a 2/0, A 3/0");
}

#[tokio::test]
async fn a_parameter_takes_every_period_of_its_sources_or_fails() {
    let query = "SELECT date_trunc('hour', at) AS hour, n FROM events \
                 WHERE date_trunc('hour', at) = $hour";
    let columns = || [PartitionColumn::new("hour", PartitionKind::Hour)];
    let by_days = Lake::new([PartitionColumn::new("at", PartitionKind::Day)]);
    let whole = Lake::new([""; 0]);
    for lake in [&by_days, &whole] {
        lake.append("at, n", "(TIMESTAMP '2024-01-31 23:30:00', 1)").await;
        lake.materializer
            .define("t", Definition::new(query).partition_by(columns()))
            .await
            .unwrap();
    }
    assert_eq!(by_days.refresh(1).await, "t 24/0");
    assert_eq!(by_days.show("SELECT n FROM t").await, "1");
    let refreshed = whole.refresh(1).await;
    assert!(refreshed.starts_with("t failed") && refreshed.contains("both ends"), "{refreshed}");
}

#[tokio::test]
async fn a_config_does_not_vouch_for_a_later_one() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 1), (2, 0)").await;
    let query = "SELECT day, 10 / n AS share FROM events WHERE day = $day";
    let recent = daily().named("recent").values("day", [2]);
    let definition = by_day(query, daily().values("day", [1])).config(recent);
    lake.materializer.define("t", definition).await.unwrap();
    let valid_through = || lake.store.availability("t").unwrap().valid_through;
    assert!(lake.refresh(1).await.starts_with("t 1/0, t failed") && valid_through().is_none());
    lake.show("INSERT OVERWRITE events VALUES (2, 5)").await;
    assert!(lake.refresh(1).await == "t 1/0" && valid_through().is_some());
}
