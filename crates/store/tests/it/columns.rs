//! Adding, renaming and dropping columns, and dropping tables.

use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_schema::ArrowError;
use bifolio::{Comparison, Filter, column, query_batch};
use bifolio_store::ErrorKind::{InvalidInput, Vacuumed};
use bifolio_store::*;
use rand::RngExt;

use crate::support::*;
use crate::{generate, logical};

fn of_id(
    name: &'static str,
    make: fn(i64) -> i64,
) -> impl Fn(&RecordBatch) -> Result<RecordBatch, ArrowError> {
    move |rows| {
        let made = rows["id"].as_primitive::<Int64Type>().unary::<_, Int64Type>(make);
        Ok(batch([(name, array(made))]))
    }
}

#[test]
fn a_new_column_is_written_alone_and_made_only_of_rows_that_are_left() {
    let (folder, store) = in_folder(StoreOptions::default());
    commit(&store, 0..30_000).and_then(|_| commit(&store, 30_000..30_003)).unwrap();
    store.append("t", [ids(30_003..30_005)]).unwrap();
    store
        .delete(
            "t",
            column("id").lt(10_000).or(column("id").gt(10_001).and(column("id").lt(30_002))),
        )
        .unwrap();
    let files = objects(&folder, "data");
    let mut seen = Vec::<i64>::new();
    let twice = of_id("twice", |id| 2 * id);
    let function = |rows: &RecordBatch| {
        seen.extend(rows["id"].as_primitive::<Int64Type>().values());
        twice(rows)
    };
    store.add_columns("t", ["id"], function).unwrap();
    assert_eq!(seen, [10_000, 10_001, 30_002, 30_003, 30_004]);
    assert!(
        files.iter().all(|file| file.exists()) && objects(&folder, "data").len() == 2 * files.len()
    );

    store.append("t", [ids(7..8)]).unwrap();
    let expected =
        ["10000 20000", "10001 20002", "30002 60004", "30003 60006", "30004 60008", "7 -"];
    assert_eq!(rows_of(&store), expected);
    store.flush().and_then(|()| store.compact("t")).unwrap();
    assert_eq!(
        (store.table("t").unwrap().num_files(), rows_of(&store)),
        (1, expected.map(String::from).into())
    );
}

#[test]
fn queries_across_siblings_agree_with_those_on_one_file() {
    let (_folder, store) = in_folder(StoreOptions::default());
    commit(&store, 0..5000).and_then(|_| commit(&store, 5000..6000)).unwrap();
    store.add_columns("t", ["id"], of_id("x", |id| id * 7 % 100)).unwrap();
    store.delete("t", column("x").eq(3)).unwrap();
    store.add_columns("t", ["id"], of_id("y", |id| id % 50)).unwrap();
    store.rename_columns("t", [("x", "y"), ("y", "x")]).unwrap();
    store.append("t", [ids(6000..6010)]).unwrap();
    let table = store.table("t").unwrap();
    let whole = read(&table, TableQuery::new());
    assert_eq!(lines(&table, TableQuery::new().take([9])), ["9 63 9"]);

    let rng = &mut rng(1);
    let names = ["id", "x", "y"];
    for _ in 0..60 {
        let mut test = || {
            let name = names[rng.random_range(0..3)];
            let bound = rng.random_range(0..if name == "id" { 6010 } else { 100 });
            match rng.random_range(0..5) {
                0 => column(name).is_null(),
                1 => Filter::compare("x", Comparison::Lt, "y"),
                2 => column(name).eq(bound),
                _ => column(name).lt(bound),
            }
        };
        let filter = (!test().and(test())).and(test().or(!test()));
        let columns = Vec::from_iter(names.iter().rev().copied().filter(|_| rng.random()));
        let mut query = bifolio::Query::new().columns(columns).filter(filter).row_numbers(true);
        query = match rng.random_range(0..3) {
            0 => query.take((0..40).map(|_| rng.random_range(0..5900))),
            1 => query.rows(100..5500).limit(700),
            _ => query,
        };
        let found = read(&table, query.clone().into());
        let expected =
            Vec::from_iter(query_batch(&whole, query.clone()).unwrap().map(Result::unwrap));
        assert_eq!(
            found,
            arrow_select::concat::concat_batches(&found.schema(), &expected).unwrap(),
            "{query:?}"
        );
    }
    assert_eq!(table.explain(&column("y").gt(200)).unwrap().files_skipped_by_statistics, 3);
}

#[test]
fn a_new_column_of_any_type_has_its_values_beside_deleted_rows() {
    for seed in seeds(40) {
        let (_folder, store) = in_folder(StoreOptions::default());
        commit(&store, 0..40).unwrap();
        store.delete("t", column("id").is_in([0, 1, 17, 39])).unwrap();
        let rng = &mut rng(seed);
        let field = generate::field(rng, "new", 2);
        let values = generate::array(rng, &field, 36);
        store.add_columns("t", ["id"], |_| Ok(batch([("new", values.clone())]))).unwrap();
        let found = store.table("t").unwrap().read(TableQuery::new().columns(["new"])).unwrap();
        assert_eq!(logical::rows(&found), logical::rows(&[batch([("new", values)])]), "{field}");
    }
}

#[test]
fn an_old_name_never_shows_old_data() {
    let (folder, writer) = in_folder(StoreOptions::default());
    let other = open(&folder).unwrap();
    writer.append("t", [notes(&[(1, "in a file")])]).and_then(|()| writer.flush()).unwrap();
    writer.append("t", [notes(&[(2, "in the log")])]).unwrap();
    let files = objects(&folder, "data");

    other.rename_columns("t", [("note", "old")]).unwrap();
    writer.append("t", [notes(&[(3, "new")])]).unwrap();
    assert_eq!(rows_of(&other), ["1 in a file -", "2 in the log -", "3 - new"]);
    other.drop_columns("t", ["old", "note"]).unwrap();
    let number = batch([
        ("id", array(Int64Array::from(vec![4]))),
        ("note", array(Int8Array::from(vec![9]))),
    ]);
    writer.append("t", [number]).unwrap();
    assert_eq!(objects(&folder, "data"), files);
    for _ in 0..2 {
        assert_eq!(rows_of(&other), ["1 -", "2 -", "3 -", "4 9"]);
        let table = other.table("t").unwrap();
        assert_eq!(ids_in(&table, TableQuery::new().filter(!column("note").is_null())), [4]);
        writer.flush().and_then(|()| writer.compact("t")).unwrap();
    }

    writer.append("t", [ids(5..6)]).unwrap();
    other.drop_table("t").unwrap();
    assert_fails(writer.table("t"), InvalidInput, &["no table"]);
    writer.append("t", [ids(6..7)]).unwrap();
    assert_eq!(rows_of(&other), ["6"]);
}

#[test]
fn a_partition_column_and_an_index_follow_a_rename() {
    let (_folder, store) = in_folder(StoreOptions::default());
    store.create_table("t", TableOptions::default().partition_by(["day"]).index(["id"])).unwrap();
    store.append("t", [days(0, &[1, 2])]).unwrap();
    store.rename_columns("t", [("day", "when"), ("id", "key")]).unwrap();
    let table = store.table("t").unwrap();
    assert_eq!(table.index(), ["key"]);
    assert_eq!(
        lines(&table, TableQuery::new().partitions(Partitions::all().value("when", 2))),
        ["2 1"]
    );
    assert_fails(store.drop_columns("t", ["when"]), InvalidInput, &["partitioned by \"when\""]);
}

#[test]
fn rows_stay_when_all_the_columns_of_their_file_are_dropped() {
    let (_folder, store) = in_folder(StoreOptions::default());
    commit(&store, 0..3).unwrap();
    store.append("t", [notes(&[(9, "a")])]).and_then(|()| store.drop_columns("t", ["id"])).unwrap();
    assert_eq!(rows_of(&store), ["-", "-", "-", "a"]);
    store.compact("t").unwrap();
    assert_eq!(rows_of(&store), ["-", "-", "-", "a"]);
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let (_folder, store) = in_folder(StoreOptions::default());
    store.append("t", [notes(&[(1, "a"), (2, "b")])]).unwrap();
    assert_fails(store.rename_columns("t", [("typo", "x")]), InvalidInput, &["no column \"typo\""]);
    assert_fails(
        store.rename_columns("t", [("id", "note")]),
        InvalidInput,
        &["more than one", "note"],
    );
    assert_fails(store.drop_columns("t", ["id", "note"]), InvalidInput, &["at least one column"]);
    assert_fails(store.drop_table("typo"), InvalidInput, &["no table"]);
    assert_fails(store.add_columns("t", ["typo"], of_id("x", |id| id)), InvalidInput, &["typo"]);
    assert_fails(
        store.add_columns("t", ["id"], of_id("note", |id| id)),
        InvalidInput,
        &["\"note\" already"],
    );
    assert_fails(
        store.add_columns("t", ["id"], |_| Ok(days(0, &[1]))),
        InvalidInput,
        &["1 rows for 2"],
    );
    let fails = |_: &RecordBatch| Err(ArrowError::ComputeError("out of tea".into()));
    assert_fails(store.add_columns("t", ["id"], fails), InvalidInput, &["out of tea"]);
    assert_eq!(rows_of(&store), ["1 a", "2 b"]);
}

#[test]
fn a_new_column_covers_the_rows_that_edits_and_compactions_move_meanwhile() {
    let (folder, store) = in_folder(StoreOptions::default());
    commit(&store, 0..2).and_then(|_| commit(&store, 2..4)).unwrap();
    let other = open(&folder).unwrap();
    let mut calls = 0;
    let function = |rows: &RecordBatch| {
        calls += 1;
        match calls {
            1 => _ = other.update("t", column("id").eq(0), |_| Ok(ids(8..9))).unwrap(),
            3 => _ = other.compact("t").unwrap(),
            _ => {}
        }
        of_id("twice", |id| 2 * id)(rows)
    };
    store.add_columns("t", ["id"], function).unwrap();
    assert_eq!(rows_of(&store), ["1 2", "2 4", "3 6", "8 16"]);
}

#[test]
fn new_columns_cannot_leave_a_table_without_its_partition_column() {
    let (_folder, store) = partitioned(["day"]);
    let floats = array(Float64Array::from(Vec::<f64>::new()));
    for name in ["other", "day"] {
        let added = store.add_columns("t", [""; 0], |_| Ok(batch([(name, floats.clone())])));
        assert_fails(added, InvalidInput, &["\"day\""]);
    }
    store.append("t", [days(0, &[1])]).unwrap();
    assert_eq!(rows_of(&store), ["1 0"]);
}

#[test]
fn a_rename_to_a_name_that_is_waiting_for_its_index_leaves_one() {
    let (_folder, store) = in_folder(StoreOptions::default());
    store.create_table("t", TableOptions::default().index(["key", "id"])).unwrap();
    store.append("t", [ids(0..1)]).unwrap();
    store.rename_columns("t", [("id", "key")]).unwrap();
    assert_eq!(store.table("t").unwrap().index(), ["key"]);
}

#[test]
fn an_edit_that_a_vacuum_overtakes_says_so() {
    let (folder, store) = in_folder(StoreOptions::default());
    commit(&store, 0..2).unwrap();
    let other = open(&folder).unwrap();
    let function = |rows: &RecordBatch| {
        other.vacuum(Duration::ZERO).unwrap();
        of_id("twice", |id| 2 * id)(rows)
    };
    assert_fails(store.add_columns("t", ["id"], function), Vacuumed, &["overtaken"]);
    assert_eq!(rows_of(&store), ["0", "1"]);
}
