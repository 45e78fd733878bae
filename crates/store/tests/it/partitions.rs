//! Partitioned tables: which rows go where, what a query opens, and `replace`.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, NullArray, RecordBatch,
    RecordBatchIterator, StringArray, TimestampMillisecondArray, UInt64Array,
};
use arrow_schema::{DataType, Schema};
use bifolio::{Filter, column};
use bifolio_store::ErrorKind::InvalidInput;
use bifolio_store::PartitionKind::*;
use bifolio_store::{
    PartitionColumn, PartitionValue, Partitions, ReplaceOptions, Store, StoreOptions, TableOptions,
    TableQuery, Trigger,
};

use crate::support::*;
use crate::{generate, logical};

fn keyed(keys: ArrayRef) -> RecordBatch {
    let ids = array(Int64Array::from_iter_values(0..keys.len() as i64));
    batch([("key", keys), ("id", ids)])
}

fn choosing(partitions: Partitions) -> TableQuery {
    TableQuery::new().partitions(partitions)
}

fn filtered(filter: &str) -> TableQuery {
    TableQuery::new().filter(filter.parse::<Filter>().unwrap())
}

fn replace(store: &Store, partitions: Partitions, rows: RecordBatch) -> bifolio_store::Result<u64> {
    store.replace("t", &partitions, reader(rows), ReplaceOptions::default())
}

fn names(store: &Store) -> Vec<String> {
    store.table("t").unwrap().partitions().iter().map(|it| it.values[0].to_string()).collect()
}

#[test]
fn awkward_values_come_back_and_reach_no_path() {
    let keys = [
        None,
        Some(""),
        Some("../x"),
        Some("it's \"q\""),
        Some("Zürich/東京"),
        Some("a\0"),
        Some("a"),
        Some("null"),
    ];
    let (folder, store) = partitioned(["key"]);
    store.append("t", [keyed(array(StringArray::from(keys.to_vec())))]).unwrap();
    for _ in ["from the log", "from files"] {
        for (id, key) in keys.into_iter().enumerate() {
            assert_eq!(
                sorted_ids(&store, choosing(Partitions::all().value("key", key))),
                [id as i64]
            );
        }
        let mut expected = keys.map(PartitionValue::from);
        expected.sort();
        let found = store.table("t").unwrap().partitions();
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.values[0].clone())), expected);
        store.flush().unwrap();
    }
    let files = std::fs::read_dir(folder.path().join("data")).unwrap();
    let is_plain = |name: &str| name.bytes().all(|b| b.is_ascii_hexdigit() || b"-.o".contains(&b));
    let plain = files.filter(|file| is_plain(file.as_ref().unwrap().file_name().to_str().unwrap()));
    assert_eq!(plain.count(), keys.len());
}

#[test]
fn each_kind_names_its_partitions() {
    // 1969-12-31 23:59:59.999, and 2024-01-31 23:00 and 24:00.
    let times = || {
        array(
            TimestampMillisecondArray::from(vec![-1, 1_706_742_000_000, 1_706_745_600_000])
                .with_timezone("+09:00"),
        )
    };
    let dates = || array(Date32Array::from(vec![-1, 19_753, 19_754]));
    let ints = |values: &[i64]| array(Int64Array::from(values.to_vec()));
    let words = array(StringArray::from(vec!["b", "a", "b"]));
    let coded = arrow_cast::cast(
        &words,
        &DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into()),
    );
    let cases: [(_, _, &[&str]); 11] = [
        (Hour, times(), &["1969-12-31T23:00:00Z", "2024-01-31T23:00:00Z", "2024-02-01T00:00:00Z"]),
        (Day, times(), &["1969-12-31", "2024-01-31", "2024-02-01"]),
        (Year, times(), &["1969-01-01", "2024-01-01"]),
        (ByType, dates(), &["1969-12-31", "2024-01-31", "2024-02-01"]),
        (Month, dates(), &["1969-12-01", "2024-01-01", "2024-02-01"]),
        (Hour, ints(&[2024022923, 2024030100]), &["2024022923", "2024030100"]),
        (Month, ints(&[202412, 202501]), &["202412", "202501"]),
        (Year, ints(&[1, 9999]), &["1", "9999"]),
        (ByType, ints(&[i64::MAX, i64::MIN]), &["-9223372036854775808", "9223372036854775807"]),
        (Categorical, array(BooleanArray::from(vec![true, false])), &["false", "true"]),
        (ByType, coded.unwrap(), &["\"a\"", "\"b\""]),
    ];
    for (kind, keys, expected) in cases {
        let (_folder, store) = partitioned([PartitionColumn::new("key", kind)]);
        store.append("t", [keyed(keys.clone())]).unwrap();
        assert_eq!(names(&store), expected);
        // Each name chooses its partition, as a value and as text.
        let table = store.table("t").unwrap();
        let mut rows = 0;
        for (partition, name) in table.partitions().iter().zip(expected) {
            for value in [partition.values[0].clone(), name.trim_matches('"').into()] {
                let ids = sorted_ids(&store, choosing(Partitions::all().value("key", value)));
                assert_eq!(ids.len() as u64, partition.rows, "{name}");
            }
            rows += partition.rows;
        }
        assert_eq!(rows, keys.len() as u64);
    }
}

#[test]
fn rows_that_fit_no_partition_are_refused_whole() {
    let ints = |value: i64| array(Int64Array::from(vec![20240131, value]));
    let cases: [(_, _, &[&str]); 7] = [
        (Day, keyed(ints(20240230)), &["\"key\"", "20240230", "20240131"]),
        (Day, keyed(ints(i64::MAX)), &["\"key\"", "20240131"]),
        (ByType, keyed(array(UInt64Array::from(vec![u64::MAX]))), &["\"key\""]),
        (ByType, keyed(array(Float64Array::from(vec![1.0]))), &["\"key\"", "Float64"]),
        (ByType, keyed(array(TimestampMillisecondArray::from(vec![1]))), &["hour, day"]),
        (ByType, keyed(array(NullArray::new(1))), &["other than null"]),
        (ByType, ids(0..1), &["\"key\"", "no such column"]),
    ];
    for (kind, rows, words) in cases {
        let (_folder, store) = partitioned([PartitionColumn::new("key", kind)]);
        assert_fails(store.append("t", [rows.clone()]), InvalidInput, words);
        assert_fails(store.stage("t", reader(rows)), InvalidInput, words);
        let table = store.table("t").unwrap();
        assert_eq!((table.num_rows(), table.schema().fields().len()), (0, 0));
    }
}

#[test]
fn a_refused_append_leaves_those_beside_it() {
    let (_folder, store) = partitioned([PartitionColumn::new("day", Day)]);
    let rows = [days(0, &[20240101]), days(1, &[20240101, 7]), days(3, &[20240102])];
    let receipts = rows.map(|rows| store.submit("t", [rows]).unwrap());
    assert_eq!(receipts.map(|receipt| receipt.wait().is_ok()), [true, false, true]);
    assert_eq!(sorted_ids(&store, TableQuery::new()), [0, 3]);
}

#[test]
fn excluded_files_are_never_opened() {
    let (_folder, store) = partitioned([PartitionColumn::new("at", Day), "key".into()]);
    // The partition columns come after the leaves that a file's statistics cover.
    let filler = (0..70).map(|at| (format!("c{at}"), array(Int64Array::from(vec![0; 6]))));
    let at = (0..6).map(|row| row / 2 * 86_400_000 + 43_200_000);
    let own = [
        ("id", array(Int64Array::from_iter_values(0..6))),
        ("at", array(TimestampMillisecondArray::from_iter_values(at))),
        ("key", array(StringArray::from([Some("a"), None].repeat(3)))),
    ];
    let rows = RecordBatch::try_from_iter(filler.chain(own.map(|(name, it)| (name.into(), it))));
    store.append("t", [rows.unwrap()]).and_then(|()| store.flush()).unwrap();
    let all = Partitions::all;
    let cases: [(_, &[i64], u64); 12] = [
        (choosing(all().value("at", "1970-01-02")), &[2, 3], 2),
        (choosing(all().values("at", ["1970-01-01", "1970-01-03"]).value("key", "a")), &[0, 4], 2),
        (
            choosing(all().range("at", "1970-01-02"..).value("key", PartitionValue::Null)),
            &[3, 5],
            2,
        ),
        (choosing(all().range("at", .."1970-01-02")), &[0, 1], 2),
        (choosing(all().value("at", "1970-01")), &[0, 1, 2, 3, 4, 5], 6),
        (choosing(all().values("key", [""; 0])), &[], 0),
        (filtered("at = '1970-01-02 12:00:00' AND id >= 0"), &[2, 3], 2),
        (filtered("at >= '1970-01-02 13:00:00'"), &[4, 5], 4),
        (filtered("NOT (at < '1970-01-03' OR key IS NULL)"), &[4], 1),
        (filtered("NOT at >= '1970-01-01 23:00:00'"), &[0, 1], 2),
        (filtered("key <> 'a'"), &[], 0),
        (filtered("key LIKE 'a%' OR id = 1"), &[0, 1, 2, 4], 6),
    ];
    for (query, expected, opened) in cases {
        let table = store.table("t").unwrap();
        let shown = format!("{query:?}");
        let mut ids = ids_in(&table, query);
        ids.sort_unstable();
        assert_eq!((&ids[..], table.io_stats().files), (expected, opened), "{shown}");
    }
    let table = store.table("t").unwrap();
    assert_fails(table.read(choosing(all().value("id", 1))), InvalidInput, &["\"id\"", "\"at\""]);
    assert_fails(
        table.read(choosing(all().value("at", "soon"))),
        InvalidInput,
        &["\"at\"", "soon"],
    );
}

#[test]
fn a_required_column_has_to_be_constrained() {
    let (_folder, store) = partitioned([PartitionColumn::from("day").required(true)]);
    store.append("t", [days(0, &[1, 2])]).unwrap();
    let table = store.table("t").unwrap();
    let words = ["\"t\"", "\"day\"", "required"];
    for query in [TableQuery::new(), filtered("id = 1"), filtered("day = 1 OR id = 1")] {
        assert_fails(table.read(query.clone()), InvalidInput, &words);
        assert_fails(table.splits(&query, 2), InvalidInput, &words);
    }
    assert_fails(replace(&store, Partitions::all(), days(5, &[1])), InvalidInput, &words);
    assert_eq!(sorted_ids(&store, filtered("id >= 0 AND day > 1")), [1]);
    assert_eq!(sorted_ids(&store, choosing(Partitions::all().range("day", 0..))), [0, 1]);

    store.create_table("t", TableOptions::default().partition_by(["day"])).unwrap();
    assert_eq!(sorted_ids(&store, TableQuery::new()), [0, 1]);
    let other = store.create_table("t", TableOptions::default().partition_by(["id"]));
    assert_fails(other, InvalidInput, &["by \"day\"", "not by \"id\""]);
}

#[test]
fn new_tables_inherit_the_default_partitions() {
    let (folder, early) = in_folder(StoreOptions::default());
    let staged = early.stage("late", reader(days(0, &[1, 2]))).unwrap();
    let store = Store::open(folder.path(), StoreOptions::default()).unwrap();
    let mut defaults = store.defaults().unwrap();
    defaults.partition_by = vec!["day".into()];
    store.set_defaults(&defaults).unwrap();

    early.append("t", [days(0, &[1, 2])]).unwrap();
    assert_eq!(names(&store), ["1", "2"]);
    assert_fails(store.commit(&[staged], None), InvalidInput, &["not by nothing"]);
    assert_fails(early.append("plain", [ids(0..1)]), InvalidInput, &["\"day\""]);
    store.create_table("plain", TableOptions::default().partition_by([""; 0])).unwrap();
    early.append("plain", [ids(0..1)]).unwrap();
    assert_has(&store, "plain", 0..1);
}

#[test]
fn replace_swaps_rows_in_files_and_in_the_log_beside_a_live_writer() {
    let (folder, writer) = partitioned(["day"]);
    writer.append("t", [days(0, &[1, 2, 3])]).and_then(|()| writer.flush()).unwrap();
    writer.append("t", [days(3, &[1, 2, 3])]).unwrap();
    let other = Store::open(folder.path(), StoreOptions::default()).unwrap();
    let before = other.table("t").unwrap();
    let chosen = Partitions::all().values("day", [1, 2]);

    assert_fails(replace(&other, chosen.clone(), days(9, &[1, 3])), InvalidInput, &["day [3]"]);
    assert_eq!(sorted_ids(&other, TableQuery::new()), [0, 1, 2, 3, 4, 5]);
    let scheduled = ReplaceOptions::default().trigger(Trigger::Schedule);
    let version = other.replace("t", &chosen, reader(days(10, &[1])), scheduled).unwrap();
    writer.append("t", [days(11, &[2])]).unwrap();
    for _ in ["before the writer's flush", "after it"] {
        for store in [&writer, &other] {
            assert_eq!(sorted_ids(store, TableQuery::new()), [2, 5, 10, 11]);
        }
        writer.flush().unwrap();
    }
    assert_eq!(ids_in(&before, TableQuery::new()).len(), 6);
    let history = other.history().unwrap();
    let own = &history[version as usize - 1];
    let last = history.last().unwrap();
    assert_eq!(own.operation, "replace day [from 1 to 2] of \"t\"");
    assert_eq!((own.trigger, last.trigger), (Some(Trigger::Schedule), None));
}

#[test]
fn a_replace_takes_only_whole_periods() {
    use std::ops::Bound::{Excluded, Included, Unbounded};
    // Each has one row at 2025-03-17 10:30.
    let time = || array(TimestampMillisecondArray::from(vec![1_742_207_400_000]));
    let date = || array(Date32Array::from(vec![20_164]));
    let digits = |value: i64| array(Int64Array::from(vec![value]));
    let value = |text: &'static str| (Included(text), Included(text));
    let from = |text| (Included(text), Unbounded);
    let after = |text| (Excluded(text), Unbounded);
    let through = |text| (Unbounded, Included(text));
    let before = |text| (Unbounded, Excluded(text));
    // With the number of rows that are left, unless it is refused.
    let cases = [
        (Month, date(), value("2025-03"), Some(0)),
        (Month, date(), value("2025-03-01"), Some(0)),
        (Month, date(), value("2025"), Some(0)),
        (Month, date(), value("2025-03-17"), None),
        (Month, date(), value("2025-03-31"), None),
        (Month, date(), from("2025-03-02"), None),
        (Month, date(), through("2025-03-30"), None),
        (Month, date(), through("2025-03-31"), Some(0)),
        (Month, date(), through("2025-03-31T00:00:00"), Some(0)),
        (Month, date(), after("2025-02-28"), Some(0)),
        (Month, date(), after("2025-03-01"), Some(1)),
        (Month, date(), after("2025-03-02"), None),
        (Month, date(), before("2025-04-01"), Some(0)),
        (Month, date(), before("2025-03-31"), None),
        (Month, time(), through("2025-03-31T00:00:00"), None),
        (Month, digits(202503), value("202503"), Some(0)),
        (Month, digits(202503), value("2025-03-17"), None),
        (Year, date(), value("2025-01-01"), Some(0)),
        (Year, date(), value("2025-01"), None),
        (Year, time(), through("2025-12"), Some(0)),
        (Year, digits(2025), value("2025-03"), None),
        (Day, time(), value("2025-03-17T00:00:00Z"), Some(0)),
        (Day, time(), value("2025-03-17T00:00:00-01:00"), None),
        (Day, time(), value("2025-03-17T00"), None),
        (Day, time(), through("2025-03-17T23"), Some(0)),
        (Day, time(), through("2025-03-17T23:59:59"), None),
        (Day, time(), through("2025-03-17T23:59:59.999"), Some(0)),
        (Day, digits(20250317), value("2025-03-17T10:30:00"), None),
        (ByType, date(), value("2025-03-17T10:30:00"), None),
        (Categorical, date(), from("2025-03-17T10:30:00"), None),
        (Hour, time(), value("2025-03-17"), Some(0)),
        (Hour, time(), value("2025-03-17T10:00:00"), Some(0)),
        (Hour, time(), value("2025-03-17T10:30:00"), None),
        (Hour, time(), from("2025-03-17T10:00:00.000000001"), None),
        (Hour, digits(2025031710), before("2025-03-17T11:01"), None),
    ];
    for (kind, keys, range, left) in cases {
        let (_folder, store) = partitioned([PartitionColumn::new("key", kind)]);
        let rows = keyed(keys);
        store.append("t", [rows.clone()]).unwrap();
        let chosen = match range {
            (Included(first), Included(_)) => Partitions::all().value("key", first),
            _ => Partitions::all().range::<&str>("key", range),
        };
        // A read takes any of them.
        sorted_ids(&store, choosing(chosen.clone()));
        let staged = store.replace_staged("t", &chosen, &[], ReplaceOptions::default());
        for result in [staged, replace(&store, chosen.clone(), rows.slice(0, 0))] {
            assert_eq!(result.is_ok(), left.is_some(), "{chosen} by {kind}: {result:?}");
            if left.is_none() {
                assert_fails(result, InvalidInput, &["\"key\"", "only a part of its"]);
            }
        }
        assert_eq!(store.table("t").unwrap().num_rows(), left.unwrap_or(1), "{chosen} by {kind}");
    }
}

#[test]
fn staged_files_replace_once() {
    let (_folder, store) = partitioned(["day"]);
    store.append("t", [days(0, &[1, 2, 3])]).unwrap();
    let staged =
        [days(3, &[1]), days(4, &[1, 2])].map(|rows| store.stage("t", reader(rows)).unwrap());
    let replace = |table, days: &[i64]| {
        let chosen = Partitions::all().values("day", days.iter().copied());
        store.replace_staged(table, &chosen, &staged, ReplaceOptions::default())
    };
    assert_fails(replace("t", &[1]), InvalidInput, &["day [2]"]);
    assert_fails(replace("u", &[1, 2]), InvalidInput, &["staged for \"t\""]);
    replace("t", &[1, 2]).and_then(|_| store.append("t", [days(6, &[1])])).unwrap();
    replace("t", &[1, 2]).and_then(|_| store.commit(&staged, None)).unwrap();
    assert_eq!(sorted_ids(&store, TableQuery::new()), [2, 3, 4, 5, 6]);
}

#[test]
fn upkeep_keeps_partitions_apart_and_fingerprints_still() {
    let (_folder, store) = partitioned(["day"]);
    let print = |day: i64| {
        let query = TableQuery::new().filter(column("day").eq(day));
        store.table("t").unwrap().fingerprint(&query).unwrap()
    };
    store.append("t", [days(0, &[1, 2])]).and_then(|()| store.flush()).unwrap();
    store.append("t", [days(2, &[1, 2])]).unwrap();
    replace(&store, Partitions::all().value("day", 3), days(4, &[3])).unwrap();
    let before = [1, 2, 3].map(print);
    store.flush().unwrap();
    assert_eq!(store.compact("t").unwrap().written, 2);
    store.vacuum(Duration::ZERO).unwrap();
    assert_eq!([1, 2, 3].map(print), before);
    assert!(store.verify().unwrap().is_empty());
    assert_eq!(sorted_ids(&store, filtered("day = 2")), [1, 3]);

    // As many rows as before, but others.
    replace(&store, Partitions::all().value("day", 1), days(0, &[])).unwrap();
    store.append("t", [days(7, &[1, 1, 3])]).unwrap();
    let after = [1, 2, 3].map(print);
    assert_eq!([0, 1, 2].map(|at| after[at] == before[at]), [false, true, false]);
}

#[test]
fn staging_keeps_to_its_budget_with_few_files_for_sorted_rows() {
    let (_folder, store) = in_folder(StoreOptions::default().memory_budget(1 << 20));
    let rows = |day_of: fn(i64) -> i64| {
        let batch = move |at: i64| Ok(days(at, &Vec::from_iter((at..at + 1000).map(day_of))));
        RecordBatchIterator::new((0..200_000).step_by(1000).map(batch), days(0, &[]).schema())
    };
    for (name, rows) in [("sorted", rows(|id| id / 50_001)), ("mixed", rows(|id| id % 4))] {
        store.create_table(name, TableOptions::default().partition_by(["day"])).unwrap();
        store.commit(&[store.stage(name, rows).unwrap()], None).unwrap();
    }
    let [sorted, mixed] = ["sorted", "mixed"].map(|name| store.table(name).unwrap());
    assert_eq!(sorted.num_files(), 4);
    assert!((5..40).contains(&mixed.num_files()), "{}", mixed.num_files());
    assert_eq!(ids_in(&sorted, filtered("day = 1")), Vec::from_iter(50_001..100_002));
    assert_eq!(ids_in(&mixed, filtered("day = 1")), Vec::from_iter((1..200_000).step_by(4)));
}

#[test]
fn splits_have_each_row_once_in_any_process() {
    let (folder, store) = partitioned(["day"]);
    store
        .append("t", [days(0, &[[1; 50], [2; 50]].concat())])
        .and_then(|()| store.flush())
        .unwrap();
    store.append("t", [days(100, &[2, 2])]).unwrap();
    let other = Store::open(folder.path(), StoreOptions::default().read_only(true)).unwrap();
    let table = store.table("t").unwrap();
    let query = filtered("day = 2 AND id <> 60");
    let splits = table.splits(&query, 4).unwrap();
    assert_eq!(Vec::from_iter(splits.iter().map(|split| split.num_rows())), [13; 4]);
    let sent = splits.iter().map(|split| other.table_from_bytes(&split.to_bytes()).unwrap());
    assert_eq!(
        Vec::from_iter(sent.flat_map(|it| ids_in(&it, query.clone()))),
        ids_in(&table, query)
    );
    let stranger = in_folder(StoreOptions::default());
    assert_fails(stranger.1.table_from_bytes(&table.to_bytes()), InvalidInput, &["another store"]);
}

#[test]
fn any_type_is_split_by_partition_unchanged() {
    let (_folder, store) = in_folder(StoreOptions::default());
    let mut expected = Vec::new();
    for seed in seeds(200) {
        let rng = &mut rng(seed);
        let name = seed.to_string();
        let schema = Arc::new(Schema::new(vec![generate::field(rng, "x", 3)]));
        let source = generate::batch(rng, &schema, 12);
        let keys = days(0, &[0, 1, 1, 0, 0, 1, 0, 1, 1, 1, 0, 0]);
        let fields = [schema.fields()[0].clone(), keys.schema().fields()[0].clone()];
        let columns = vec![source.column(0).clone(), keys.column(0).clone()];
        let rows = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap();
        store.create_table(&name, TableOptions::default().partition_by(["day"])).unwrap();
        store.append(&name, [rows]).unwrap();
        let all = logical::rows(&[source]);
        expected.push((name, [1, 2, 5, 7, 8, 9].map(|row| all[row].clone())));
    }
    for (name, rows) in expected {
        let got = store.table(&name).unwrap().read(filtered("day = 1").columns(["x"])).unwrap();
        assert!(logical::rows(&got) == rows, "seed {name}");
    }
}
