//! A store that the first release wrote, which every later one has to read and go on writing.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use arrow_array::{
    BooleanArray, Date32Array, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampSecondArray,
};
use bifolio::column;
use bifolio_store::{
    Availability, Config, Defaults, Definition, ErrorKind, Evaluate, JobStatus, PartitionColumn,
    PartitionKind, PartitionValue, Partitions, ReplaceOptions, Run, Store, StoreOptions,
    TableOptions, TableQuery, Term, Trigger,
};
use tempfile::TempDir;

use crate::support::*;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/store");
const LIVE_QUERY: &str = "SELECT day, min(id) AS id FROM events WHERE region = 'eu' GROUP BY day";
const SHADOW_QUERY: &str = "SELECT day, max(id) AS id FROM events WHERE region = 'eu' GROUP BY day";
/// Stands in for an engine, for the one SQL term of the configs.
const EVALUATE: Evaluate = &|_| Ok(vec![2.into()]);

fn time(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn events(region: Option<&str>, first_id: i64, of_days: &[i64]) -> RecordBatch {
    let rows = days(first_id, of_days);
    let regions = StringArray::from(vec![region; of_days.len()]);
    let day = rows.column(0).clone();
    let id = rows.column(1).clone();
    batch([("region", array(regions)), ("day", day), ("id", id)])
}

fn in_eu(day: i64) -> Partitions {
    Partitions::all().value("region", "eu").value("day", day)
}

fn kinds() -> [PartitionColumn; 6] {
    use PartitionKind::*;
    [
        ("hour", Hour),
        ("day", Day),
        ("month", Month),
        ("year", Year),
        ("shop", Categorical),
        ("open", ByType),
    ]
    .map(|(name, kind)| PartitionColumn::new(name, kind))
}

/// One row, at 2024-02-29 23:30.
fn of_each_kind(id: i64) -> RecordBatch {
    batch([
        ("hour", array(TimestampSecondArray::from(vec![1_709_249_400]))),
        ("day", array(Int32Array::from(vec![20_240_229]))),
        ("month", array(Date32Array::from(vec![19_782]))),
        ("year", array(Int32Array::from(vec![2024]))),
        ("shop", array(Int32Array::from(vec![-7]))),
        ("open", array(BooleanArray::from(vec![true]))),
        ("id", array(Int64Array::from(vec![id]))),
    ])
}

fn defaults() -> Defaults {
    let literals =
        [PartitionValue::Null, true.into(), "é".into(), PartitionValue::Date(3), time(4).into()];
    let mut defaults = Defaults::default();
    defaults.partition_by = vec!["day".into()];
    defaults.configs = vec![Config::new("@hourly").unwrap().values("day", literals)];
    defaults
}

fn configs() -> [Config; 2] {
    let last = Term::Sql("1 + 1".into());
    [
        Config::new("@daily").unwrap().range("day", Some(1.into()), Some(last)),
        Config::new("30 2 * * 1").unwrap().named("weekly").full(true).values("day", [9]),
    ]
}

/// A run of the job "daily", with its slices and the fingerprints of their sources.
pub fn start_daily(store: &Store, name: &str) -> (Run, Vec<(Partitions, u64)>) {
    let table = store.table(name).unwrap();
    let source = store.table("events").unwrap();
    let job = &table.materialization().unwrap().jobs[0];
    let run = store.start_job(&table, job, time(5000), EVALUATE).unwrap();
    let slices = run.slices(&[], &[]).unwrap().into_iter().map(|slice| {
        let read = TableQuery::new().partitions(slice.clone().value("region", "eu"));
        (slice, source.fingerprint(&read).unwrap())
    });
    (run, slices.collect())
}

fn commit_bulk(store: &Store, rows: RecordBatch, token: &str) {
    store.commit(&[store.stage("bulk", reader(rows)).unwrap()], Some(token)).unwrap();
}

#[test]
#[ignore = "it made the golden store, which must not change"]
fn make_the_golden_store() {
    assert!(!Path::new(GOLDEN).exists(), "{GOLDEN} is frozen");
    let store = Store::open(Path::new(GOLDEN), StoreOptions::default()).unwrap();
    let columns = [PartitionColumn::from("region").required(true), "day".into()];
    store.create_table("events", TableOptions::default().partition_by(columns)).unwrap();
    store.create_table("kinds", TableOptions::default().partition_by(kinds())).unwrap();
    // Enough files for a list.
    let first_days = Vec::from_iter((1..=18).filter(|day| *day != 5));
    store.append("events", [events(Some("eu"), 0, &first_days)]).unwrap();
    store.append("kinds", [of_each_kind(1)]).unwrap();
    store.flush().unwrap();

    let fresh = ReplaceOptions::default().valid_through(time(2000));
    let empty = reader(events(Some("eu"), 0, &[]));
    store.replace("events", &in_eu(19), empty, fresh).unwrap();
    let definition = configs().into_iter().fold(Definition::new(LIVE_QUERY), Definition::config);
    let schema = days(0, &[]).schema();
    store.define("firsts", &definition.partition_by(["day"]), &schema, &[], EVALUATE).unwrap();
    let (mut run, slices) = start_daily(&store, "firsts");
    run.write(&slices, reader(days(0, &[1, 2])))
        .and_then(|()| run.commit(Trigger::Schedule))
        .unwrap();
    let table = store.table("firsts").unwrap();
    store.fail_job(&table, &table.materialization().unwrap().jobs[1], "out of tea").unwrap();
    store.define("firsts", &Definition::new(SHADOW_QUERY), &schema, &[], EVALUATE).unwrap();
    let (mut run, slices) = start_daily(&store, "firsts@shadow");
    run.write(&slices[..1], reader(days(0, &[1])))
        .and_then(|()| run.commit(Trigger::Person))
        .unwrap();

    // Enough tokens for a list, which the first commit after the vacuum writes.
    commit_bulk(&store, ids(0..3), "early");
    (0..248).for_each(|token| commit_bulk(&store, ids(0..0), &token.to_string()));
    store.set_defaults(&defaults()).unwrap();
    store.vacuum(Duration::ZERO).unwrap();
    let wider = batch([
        ("id", array(Int32Array::from(vec![3]))),
        ("note", array(StringArray::from(vec!["new"]))),
    ]);
    commit_bulk(&store, wider, "late");

    // These stay in the log, where the replace drops one with a watermark.
    store.append("events", [events(None, 100, &[3])]).unwrap();
    store.append("events", [events(Some("eu"), 101, &[3, 4])]).unwrap();
    store.append("kinds", [of_each_kind(2)]).unwrap();
    let scheduled = ReplaceOptions::default().trigger(Trigger::Schedule);
    store.replace("events", &in_eu(3), reader(events(Some("eu"), 200, &[3])), scheduled).unwrap();
    let null = Partitions::all().value("region", PartitionValue::Null);
    store.declare_valid_through("events", &null, time(1000)).unwrap();
}

pub fn open_a_copy() -> (TempDir, Store) {
    open_a_copy_of(GOLDEN)
}

pub fn open_a_copy_of(golden: &str) -> (TempDir, Store) {
    let copy = tempfile::tempdir().unwrap();
    copy_store(Path::new(golden), copy.path());
    let store = Store::open(copy.path(), StoreOptions::default()).unwrap();
    (copy, store)
}

pub fn copy_store(from: &Path, to: &Path) {
    for folder in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(folder.file_name());
        fs::create_dir_all(&target).unwrap();
        for file in fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), target.join(file.file_name())).unwrap();
        }
    }
}

fn ids_of(store: &Store, table: &str, query: TableQuery) -> Vec<i64> {
    let mut ids = ids_in(&store.table(table).unwrap(), query);
    ids.sort_unstable();
    ids
}

pub fn all_events(store: &Store) -> Vec<i64> {
    let any = column("region").is_null().or(!column("region").is_null());
    ids_of(store, "events", TableQuery::new().filter(any))
}

pub fn first_events() -> Vec<i64> {
    (0..17).filter(|id| *id != 2).chain([100, 102, 200]).collect()
}

fn extent(
    Availability { min, max, holes, valid_through, .. }: &Availability,
) -> (String, Option<SystemTime>) {
    let holes = Vec::from_iter(holes.iter().map(|hole| format!("{}-{}", hole.first, hole.last)));
    (format!("{} {holes:?} {}", min.as_ref().unwrap(), max.as_ref().unwrap()), *valid_through)
}

#[test]
fn its_rows_and_partitions_are_read() {
    let (_folder, store) = open_a_copy();
    assert_eq!(format!("{:?}", store.verify()), "Ok([])");
    assert_eq!(store.tables().unwrap(), ["bulk", "events", "firsts", "firsts@shadow", "kinds"]);
    assert_eq!(store.defaults().unwrap(), defaults());

    let table = store.table("events").unwrap();
    assert_eq!(
        (all_events(&store), table.num_files(), table.num_logged_rows()),
        (first_events(), 17, 2)
    );
    assert_eq!(ids_of(&store, "events", TableQuery::new().partitions(in_eu(4))), [3, 102]);
    assert_fails(
        table.read(TableQuery::new()),
        ErrorKind::InvalidInput,
        &["\"region\"", "required"],
    );
    let availability = table.availability().unwrap();
    let groups =
        availability.groups.iter().map(|(values, it)| (values["region"].clone(), extent(it)));
    assert_eq!(
        Vec::from_iter(groups),
        [
            (PartitionValue::Null, ("3 [] 3".into(), Some(time(1000)))),
            ("eu".into(), ("1 [\"5-5\"] 19".into(), Some(time(2000)))),
        ]
    );

    let table = store.table("kinds").unwrap();
    let values = Vec::from_iter(
        table.partitions().iter().flat_map(|it| &it.values).map(|it| it.to_string()),
    );
    assert_eq!(values, ["2024-02-29T23:00:00Z", "20240229", "2024-02-01", "2024", "-7", "true"]);
    assert_eq!(table.partition_by(), kinds());
    let rows = read(&table, TableQuery::new());
    assert_eq!([rows.slice(0, 1), rows.slice(1, rows.num_rows() - 1)], [1, 2].map(of_each_kind));

    let notes = StringArray::from(vec![None, None, None, Some("new")]);
    let rows = read(&store.table("bulk").unwrap(), TableQuery::new());
    assert_eq!(rows.columns(), [ids(0..4).column(0).clone(), array(notes)]);
}

#[test]
fn its_history_and_jobs_are_read() {
    let (_folder, store) = open_a_copy();
    let history = store.history().unwrap();
    assert_eq!(
        Vec::from_iter(history.iter().map(|it| it.trigger)),
        [None, None, Some(Trigger::Schedule), None]
    );
    assert_eq!(store.table_at("bulk", history[0].version).unwrap().num_rows(), 3);
    assert_fails(store.table_at("bulk", 1), ErrorKind::Vacuumed, &["version 1"]);

    let failed = JobStatus::Failed("out of tea".into());
    let expected = [
        ("firsts", LIVE_QUERY, 1, failed, 0..2),
        ("firsts@shadow", SHADOW_QUERY, 2, JobStatus::Waiting, 0..1),
    ];
    for (name, query, revision, weekly, ids) in expected {
        let found = &store.materializations().unwrap()[name];
        assert_eq!((found.query.as_str(), found.revision), (query, revision));
        let jobs = found
            .jobs
            .iter()
            .map(|job| (job.config.clone(), (job.status.clone(), job.last_success)));
        let stands = [(JobStatus::Succeeded, Some(time(5000))), (weekly, None)];
        assert_eq!(Vec::from_iter(jobs), Vec::from_iter(configs().into_iter().zip(stands)));
        assert_eq!(ids_of(&store, name, TableQuery::new()), Vec::from_iter(ids));
    }
    let (run, slices) = start_daily(&store, "firsts");
    let current = slices.iter().map(|(slice, sources)| run.is_current(slice, *sources).unwrap());
    assert_eq!(Vec::from_iter(current), [true; 2]);
}

#[test]
fn it_can_be_written_on() {
    let (_folder, store) = open_a_copy();
    commit_bulk(&store, ids(7..8), "early");
    commit_bulk(&store, ids(8..9), "late");
    commit_bulk(&store, ids(4..5), "new");

    assert_fails(store.flip("firsts"), ErrorKind::InvalidInput, &["lacks day [2]"]);
    let (mut run, slices) = start_daily(&store, "firsts@shadow");
    run.write(&slices[1..], reader(days(1, &[2])))
        .and_then(|()| run.commit(Trigger::Person))
        .unwrap();
    store.flip("firsts").unwrap();
    assert_eq!(store.materializations().unwrap()["firsts"].query, SHADOW_QUERY);

    store.append("events", [events(Some("eu"), 300, &[3, 4])]).unwrap();
    store
        .replace("events", &in_eu(5), reader(events(Some("eu"), 302, &[5])), Default::default())
        .unwrap();
    store.flush().unwrap();
    assert_eq!(store.compact("events").unwrap().written, 2);
    store.vacuum(Duration::ZERO).unwrap();
    assert_eq!(all_events(&store), [first_events(), vec![300, 301, 302]].concat());
    assert_eq!(ids_of(&store, "bulk", TableQuery::new()), [0, 1, 2, 3, 4]);
    assert_eq!(store.availability("events").unwrap().holes, []);
    assert_eq!(format!("{:?}", store.verify()), "Ok([])");
}
