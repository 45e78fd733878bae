//! Deleting, updating and upserting rows.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use bifolio::{Filter, column};
use bifolio_store::ErrorKind::InvalidInput;
use bifolio_store::*;
use rand::RngExt;

use crate::support::*;

fn set_note(note: &str) -> RecordBatch {
    batch([("note", array(StringArray::from(vec![note])))])
}

#[test]
fn edits_cover_rows_in_files_and_in_the_log() {
    let (folder, store) = in_folder(StoreOptions::default());
    store
        .append("t", [notes(&[(1, "a"), (2, "b"), (3, "c")])])
        .and_then(|()| store.flush())
        .unwrap();
    store.append("t", [notes(&[(4, "d"), (5, "e")])]).unwrap();
    let before = store.table("t").unwrap();

    // By a process that isn't the streaming writer, and doesn't fence it.
    let other = open(&folder).unwrap();
    assert_eq!(other.delete("t", column("id").is_in([1, 4, 9])).unwrap(), 2);
    store.append("t", [notes(&[(6, "f")])]).unwrap();
    assert_eq!(other.update("t", column("id").is_in([2, 6]), |_| Ok(set_note("new"))).unwrap(), 2);
    assert_eq!(other.upsert("t", reader(notes(&[(3, "x"), (7, "y")])), ["id"]).unwrap(), 2);
    assert_eq!(rows_of(&store), ["2 new", "3 x", "5 e", "6 new", "7 y"]);
    assert_eq!(ids_in(&before, TableQuery::new()), [1, 2, 3, 4, 5]);

    let version = store.table("t").unwrap().version();
    assert_eq!(store.delete("t", column("id").eq(1)).unwrap(), 0);
    assert_eq!(store.table("t").unwrap().version(), version);
}

#[test]
fn every_read_numbers_the_rows_that_are_left() {
    for seed in 0..6 {
        let rng = &mut rng(seed);
        let (_folder, store) = in_folder(StoreOptions::default());
        (0..3).for_each(|file| _ = commit(&store, file * 3000..(file + 1) * 3000).unwrap());
        let mut left = Vec::from_iter(0..9000);
        for _ in 0..3 {
            let start = rng.random_range(0..9000);
            let run = start..start + rng.random_range(0..3500);
            let some = Vec::from_iter((0..300).map(|_| rng.random_range(0..9000)));
            let in_run = column("id").ge(run.start).and(column("id").lt(run.end));
            store.delete("t", in_run.or(column("id").is_in(some.clone()))).unwrap();
            left.retain(|id| !run.contains(id) && !some.contains(id));
        }
        let table = store.table("t").unwrap();
        let count = left.len() as u64;
        assert_eq!((table.num_rows(), ids_in(&table, TableQuery::new())), (count, left.clone()));
        let picked = Vec::from_iter((0..50).map(|_| rng.random_range(0..count)));
        let expected = Vec::from_iter(picked.iter().map(|&row| left[row as usize]));
        assert_eq!(ids_in(&table, TableQuery::new().take(picked)), expected);
        assert_eq!(
            ids_in(&table, TableQuery::new().rows(count / 3..count - 5).limit(900)),
            left[left.len() / 3..left.len() - 5].iter().copied().take(900).collect::<Vec<_>>()
        );

        let late = TableQuery::new().filter(column("id").ge(4000)).row_numbers(true);
        let numbered = left.iter().enumerate().filter(|(_, id)| **id >= 4000);
        assert_eq!(
            lines(&table, late),
            Vec::from_iter(numbered.map(|(row, id)| format!("{id} {row}")))
        );

        let splits = table.splits(&TableQuery::new(), 7).unwrap();
        let sent =
            Vec::from_iter(splits.iter().map(|it| store.table_from_bytes(&it.to_bytes()).unwrap()));
        assert_eq!(sent.iter().map(Table::num_rows).max(), Some(count.div_ceil(7)));
        assert_eq!(Vec::from_iter(sent.iter().flat_map(|it| ids_in(it, TableQuery::new()))), left);
    }
}

#[test]
fn an_edit_writes_no_whole_file() {
    let (folder, store) = in_folder(StoreOptions::default());
    let rng = &mut rng(0);
    let noise = Int64Array::from_iter_values((0..100_000).map(|_| rng.random()));
    let rows = batch([("id", ids(0..100_000).column(0).clone()), ("noise", array(noise))]);
    store.commit(&[store.stage("t", reader(rows.clone())).unwrap()], None).unwrap();
    let deleting = bytes_written(&folder, || _ = store.delete("t", column("id").eq(7)).unwrap());
    let upserting =
        bytes_written(&folder, || _ = store.upsert("t", reader(rows.slice(9, 5)), ["id"]).unwrap());
    assert!(deleting < 4000 && upserting < 8000, "{deleting} and {upserting}");
}

#[test]
fn a_compaction_and_a_vacuum_remove_what_was_deleted() {
    let secret = "zzzzzzzz-secret";
    let is_stored = |folder| {
        let has = |bytes: &Vec<u8>| bytes.windows(4).any(|it| it == &secret.as_bytes()[..4]);
        contents(folder).values().any(has)
    };
    let [(by_row, rows), (by_column, columns), (by_table, tables)] = [(); 3].map(|()| {
        let (folder, store) = in_folder(StoreOptions::default());
        store.append("other", [ids(0..1)]).unwrap();
        store.create_table("t", TableOptions::default().partition_by(["id"])).unwrap();
        // Enough files for a list, where the secret is also the greatest value in some statistics.
        let mut all = Vec::from_iter((0..40).map(|id| (id, "plain")));
        all.extend([(50, secret), (50, secret)]);
        store.append("t", [notes(&all)]).unwrap();
        (folder, store)
    });
    assert_eq!(rows.delete("t", column("note").eq(secret)).unwrap(), 2);
    columns.drop_columns("t", ["note"]).unwrap();
    tables.drop_table("t").and_then(|()| tables.flush()).unwrap();
    for (folder, store) in [(&by_row, &rows), (&by_column, &columns), (&by_table, &tables)] {
        assert!(is_stored(folder));
        store.tables().unwrap().iter().for_each(|table| _ = store.compact(table).unwrap());
        store.vacuum(Duration::ZERO).unwrap();
        assert!(!is_stored(folder));
        assert!(store.verify().unwrap().is_empty());
    }
    assert_eq!([&rows, &columns].map(|store| store.table("t").unwrap().num_rows()), [40, 42]);
}

#[test]
fn an_update_computes_values_and_moves_rows_between_partitions() {
    let (_folder, store) = partitioned(["day"]);
    store.append("t", [days(0, &[1, 1, 2, 3])]).unwrap();
    let next_day = |rows: &RecordBatch| {
        let days = rows["day"].as_primitive::<Int64Type>().unary::<_, Int64Type>(|day| day + 1);
        Ok(batch([("day", array(days))]))
    };
    let is_odd = |rows: &RecordBatch| {
        Ok(BooleanArray::from_unary(rows["id"].as_primitive::<Int64Type>(), |id| id % 2 == 1))
    };
    assert_eq!(
        store.update("t", RowChoice::tested(Filter::all([]), ["id"], is_odd), next_day).unwrap(),
        2
    );
    assert_eq!(rows_of(&store), ["1 0", "2 1", "2 2", "4 3"]);
    assert_eq!(
        sorted_ids(&store, TableQuery::new().partitions(Partitions::all().value("day", 2))),
        [1, 2]
    );
}

#[test]
fn availability_and_fingerprints_stay_true() {
    let (_folder, store) = partitioned(["day"]);
    store.append("t", [days(0, &[1, 2, 3, 5])]).unwrap();
    let fingerprints = || {
        let table = store.table("t").unwrap();
        let of_day = |day: i64| TableQuery::new().partitions(Partitions::all().value("day", day));
        [1, 2, 3].map(|day| table.fingerprint(&of_day(day)).unwrap())
    };
    let availability = store.availability("t").unwrap();
    let before = fingerprints();
    store.update("t", column("id").eq(0), |_| Ok(ids(9..10))).unwrap();
    store.delete("t", column("day").eq(2)).unwrap();
    let after = fingerprints();
    assert_eq!([0, 1, 2].map(|at| before[at] == after[at]), [false, false, true]);

    store.compact("t").unwrap();
    assert_eq!((fingerprints(), store.availability("t").unwrap()), (after, availability));
    assert_eq!(store.table("t").unwrap().partitions().len(), 3);
    store.rename_columns("t", [("id", "key")]).unwrap();
    assert_ne!(fingerprints()[2], after[2]);
}

#[test]
fn an_upsert_matches_whole_keys_and_keeps_the_columns_that_it_lacks() {
    let (_folder, store) = in_folder(StoreOptions::default());
    let with = |rows: RecordBatch, name: &str, values: ArrayRef| {
        batch([("id", rows.column(0).clone()), ("note", rows.column(1).clone()), (name, values)])
    };
    let first = with(
        notes(&[(1, "a"), (1, "b"), (2, "a")]),
        "size",
        array(Int8Array::from(vec![10, 11, 12])),
    );
    store.upsert("t", reader(first), ["id", "note"]).unwrap();
    let second =
        with(notes(&[(1, "b"), (2, "b")]), "ok", array(BooleanArray::from(vec![true, false])));
    store.upsert("t", reader(second), ["id", "note"]).unwrap();
    assert_eq!(rows_of(&store), ["1 a 10 -", "1 b 11 true", "2 a 12 -", "2 b - false"]);

    // A narrower key finds its rows too, and all that have it give way to one.
    store.upsert("t", reader(batch([("id", array(Int8Array::from(vec![1])))])), ["id"]).unwrap();
    assert_eq!(store.table("t").unwrap().num_rows(), 3);
}

#[test]
fn an_upsert_finds_keys_of_each_kind() {
    let times = TimestampMillisecondArray::from(vec![1, 2, 3]);
    let keys = [
        array(UInt64Array::from(vec![u64::MAX, 0, 1])),
        array(StringViewArray::from(vec!["", "é", "x"])),
        array(
            FixedSizeBinaryArray::try_from_iter([[1; 16], [2; 16], [3; 16]].into_iter()).unwrap(),
        ),
        array(Date32Array::from(vec![-1, 0, 1])),
        array(times.clone().with_timezone("+02:00")),
        array(times),
        array(Float64Array::from(vec![0.5, 1.5, 2.5])),
        array(DictionaryArray::<types::Int8Type>::from_iter(["a", "b", "c"])),
    ];
    for key in keys {
        let (_folder, store) = in_folder(StoreOptions::default());
        let rows = |first: i64| {
            batch([("key", key.clone()), ("id", ids(first..first + 3).column(0).clone())])
        };
        store.append("t", [rows(0)]).unwrap();
        store.upsert("t", reader(rows(10).slice(0, 2)), ["key"]).unwrap();
        assert_eq!(sorted_ids(&store, TableQuery::new()), [2, 10, 11], "{}", key.data_type());
    }
}

#[test]
fn an_upsert_takes_both_zeros_for_one_key_and_all_nans_for_another() {
    let kinds: [fn([f64; 2]) -> ArrayRef; 3] = [
        |floats| array(Float64Array::from(floats.to_vec())),
        |floats| array(Float32Array::from_iter_values(floats.map(|float| float as f32))),
        |floats| {
            let lists = floats.map(|float| Some([Some(float)]));
            array(ListArray::from_iter_primitive::<types::Float64Type, _, _>(lists))
        },
    ];
    for kind in kinds {
        let (_folder, store) = in_folder(StoreOptions::default());
        let rows = |keys, first: i64| {
            batch([("key", kind(keys)), ("id", ids(first..first + 2).column(0).clone())])
        };
        store.append("t", [rows([0.0, f64::NAN], 0)]).unwrap();
        store.upsert("t", reader(rows([-0.0, -f64::NAN], 10)), ["key"]).unwrap();
        assert_eq!(sorted_ids(&store, TableQuery::new()), [10, 11]);
    }
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let (_folder, store) = in_folder(StoreOptions::default());
    store.append("t", [notes(&[(1, "a")])]).unwrap();
    let all = || Filter::all([]);
    assert_fails(store.delete("typo", all()), InvalidInput, &["no table", "typo"]);
    assert_fails(store.delete("t", column("typo").eq(1)), InvalidInput, &["typo"]);
    for rows in [all(), Filter::any([])] {
        let half = batch([("id", array(Float64Array::from(vec![0.5])))]);
        assert_fails(
            store.update("t", rows.clone(), |_| Ok(half.clone())),
            InvalidInput,
            &["\"id\"", "fit"],
        );
        assert_fails(
            store.update("t", rows, |_| Ok(days(0, &[1]))),
            InvalidInput,
            &["no column \"day\""],
        );
    }
    assert_fails(store.update("t", all(), |_| Ok(ids(0..2))), InvalidInput, &["2 values"]);
    for table in ["t", "new"] {
        let twice = reader(notes(&[(3, "a"), (3, "b")]));
        assert_fails(store.upsert(table, twice, ["id"]), InvalidInput, &["more than one", "3"]);
        assert_fails(
            store.upsert(table, reader(ids(0..1)), ["note"]),
            InvalidInput,
            &["lack", "note"],
        );
        let null = reader(batch([("id", array(Int64Array::from(vec![None])))]));
        assert_fails(store.upsert(table, null, ["id"]), InvalidInput, &["null"]);
    }
    assert_eq!((store.tables().unwrap(), rows_of(&store)), (vec!["t".into()], vec!["1 a".into()]));

    let (_folder, store) = partitioned([PartitionColumn::from("day").required(true)]);
    store.append("t", [days(0, &[1])]).unwrap();
    assert_fails(store.delete("t", column("id").eq(0)), InvalidInput, &["required"]);
}

#[test]
fn edits_that_race_all_take_effect() {
    let (folder, store) = in_folder(StoreOptions::default());
    store.append("t", [days(0, &[0])]).unwrap();
    let work = |worker: i64| {
        let store = open(&folder).unwrap();
        let count_up = |rows: &RecordBatch| {
            Ok(batch([(
                "day",
                array(rows["day"].as_primitive::<Int64Type>().unary::<_, Int64Type>(|it| it + 1)),
            )]))
        };
        for _ in 0..5 {
            store.update("t", column("id").eq(0), count_up).unwrap();
            store.upsert("t", reader(days(1, &[worker])), ["id"]).unwrap();
            store.compact("t").unwrap();
        }
    };
    thread::scope(|scope| (0..3).for_each(|worker| _ = scope.spawn(move || work(worker))));
    let rows = read(&store.table("t").unwrap(), TableQuery::new());
    let numbers = |name: &str| rows[name].as_primitive::<Int64Type>().values().to_vec();
    let by_id = BTreeMap::from_iter(numbers("id").into_iter().zip(numbers("day")));
    assert_eq!((rows.num_rows(), by_id[&0]), (2, 15));
}

#[test]
fn a_column_may_have_the_name_of_row_numbers() {
    let (_folder, store) = in_folder(StoreOptions::default());
    let rows = |numbers: Vec<i64>| batch([("_row", array(Int64Array::from(numbers)))]);
    store.append("t", [rows(vec![5, 6, 7])]).unwrap();
    store.upsert("t", reader(rows(vec![7, 8])), ["_row"]).unwrap();
    store.add_columns("t", ["_row"], |rows| Ok(batch([("z", rows["_row"].clone())]))).unwrap();
    assert_eq!(store.delete("t", column("_row").eq(6).or(column("z").eq(7))).unwrap(), 2);
    assert_eq!(rows_of(&store), ["5 5", "8 8"]);
}

#[test]
fn a_restore_does_not_keep_deleted_values_in_the_log() {
    let (folder, store) = in_folder(StoreOptions::default());
    store.append("t", [notes(&[(1, "plain")])]).and_then(|()| store.tag("t", "early")).unwrap();
    store.append("other", [ids(0..1)]).unwrap();
    store.append("t", [notes(&[(2, "secret")])]).unwrap();
    let has_secret = |bytes: &Vec<u8>| bytes.windows(6).any(|it| it == b"secret");
    store.delete("t", column("id").eq(2)).and_then(|_| store.restore("t", "early")).unwrap();
    assert!(contents(&folder).values().any(has_secret));
    store.compact("t").and_then(|_| store.vacuum(Duration::ZERO)).unwrap();
    assert!(!contents(&folder).values().any(has_secret));
}

#[test]
fn a_key_column_may_be_named_twice() {
    let (_folder, store) = in_folder(StoreOptions::default());
    store.append("t", [notes(&[(1, "old")])]).unwrap();
    store.upsert("t", reader(notes(&[(1, "new")])), ["id", "id"]).unwrap();
    assert_eq!(rows_of(&store), ["1 new"]);
}

#[test]
fn a_compaction_that_an_edit_disturbs_still_removes_what_was_deleted_before() {
    let (folder, store) = in_folder(StoreOptions::default().auto_compact(false));
    let other = open(&folder).unwrap();
    commit(&store, 0..200_000).unwrap();
    for round in 0..5 {
        store.delete("t", column("id").eq(2 * round)).unwrap();
        let compaction = thread::scope(|scope| {
            scope.spawn(|| other.delete("t", column("id").eq(2 * round + 1)).unwrap());
            store.compact("t").unwrap()
        });
        assert_eq!(compaction.written, 1);
    }
    assert_has(&store, "t", 10..200_000);
}
