//! Key indexes, several writers, the cost of metadata, and merging in the background.

use std::thread;
use std::time::Duration;

use arrow_array::{Int64Array, RecordBatch, StructArray};
use bifolio::column;
use bifolio_store::ErrorKind::{Fenced, InvalidInput};
use bifolio_store::*;

use crate::support::*;

/// Ids that no statistics can narrow down.
fn scattered(numbers: std::ops::Range<i64>) -> RecordBatch {
    let ids = numbers.map(|number| number.wrapping_mul(0x1e37_79b9_7f4a_7c15));
    batch([("id", array(Int64Array::from_iter_values(ids)))])
}

/// The rows of the table "t" that its indexes don't rule out, of a lookup of one key.
fn rows_tested(store: &Store) -> u64 {
    let key = 7i64.wrapping_mul(0x1e37_79b9_7f4a_7c15);
    let table = store.table("t").unwrap();
    assert_eq!(ids_in(&table, TableQuery::new().filter(column("id").eq(key))), [key]);
    table.explain(&column("id").eq(key)).unwrap().tested.rows
}

#[test]
fn an_index_is_kept_through_flushes_bulk_commits_edits_and_compactions() {
    let (_folder, store) = in_folder(StoreOptions::default());
    store.create_table("t", TableOptions::default().index(["id"])).unwrap();
    store.append("t", [scattered(0..5000)]).and_then(|()| store.flush()).unwrap();
    store.commit(&[store.stage("t", reader(scattered(5000..9000))).unwrap()], None).unwrap();
    store.upsert("t", reader(scattered(8000..12_000)), ["id"]).unwrap();
    assert!(rows_tested(&store) < 10);
    assert_eq!(store.compact("t").unwrap().written, 1);
    assert!(rows_tested(&store) < 10);
    assert_eq!(store.compact("t").unwrap().written, 0);
}

#[test]
fn an_index_can_be_added_later() {
    let (_folder, store) = in_folder(StoreOptions::default().file_bytes(1));
    store.append("t", [scattered(0..5000)]).and_then(|()| store.flush()).unwrap();
    store.append("t", [scattered(5000..9000)]).unwrap();
    assert!(rows_tested(&store) > 1000);
    store.create_index("t", "id").unwrap();
    assert!(rows_tested(&store) < 10);

    assert_fails(store.create_index("t", "typo"), InvalidInput, &["no column \"typo\""]);
    store.append("t", [batch([("nested", array(StructArray::from(ids(0..1))))])]).unwrap();
    assert_fails(store.create_index("t", "nested"), InvalidInput, &["nested"]);
    assert_eq!(store.table("t").unwrap().index(), ["id"]);
}

#[test]
fn shared_stores_append_beside_each_other_and_beside_the_streaming_writer() {
    let (folder, streaming) = in_folder(StoreOptions::default());
    streaming.append("t", [ids(0..1)]).unwrap();
    let work = |first: i64| {
        let store = Store::open(folder.path(), StoreOptions::default().shared(true)).unwrap();
        (first..first + 10).for_each(|id| store.append("t", [ids(id..id + 1)]).unwrap());
        store.close().unwrap();
        assert_fails(store.append("t", [ids(0..1)]), InvalidInput, &["closed"]);
    };
    thread::scope(|scope| {
        [1, 11, 21].into_iter().for_each(|first| _ = scope.spawn(move || work(first)))
    });
    streaming.append("t", [ids(31..32)]).unwrap();
    assert_eq!(sorted_ids(&streaming, TableQuery::new()), Vec::from_iter(0..32));

    open(&folder).unwrap().append("t", [ids(32..33)]).unwrap();
    assert_fails(streaming.append("t", [ids(33..34)]), Fenced, &["`shared`"]);
}

#[test]
fn a_commit_costs_what_it_changes() {
    let metadata = |count: i64| {
        let (folder, store) = partitioned(["day"]);
        let all_days = Vec::from_iter(0..count);
        for _ in 0..2 {
            store.commit(&[store.stage("t", reader(days(0, &all_days))).unwrap()], None).unwrap();
        }
        store.compact("t").unwrap();
        for day in 0..count {
            let one_day = Partitions::all().value("day", day);
            store.replace("t", &one_day, reader(days(0, &[day])), Default::default()).unwrap();
            store
                .commit(&[store.stage(&format!("table {day}"), reader(ids(0..1))).unwrap()], None)
                .unwrap();
        }
        let objects = contents(&folder).into_iter().filter(|(key, _)| !key.starts_with("data/"));
        objects.map(|(_, bytes)| bytes.len()).sum::<usize>()
    };
    let growth = metadata(160) as f64 / metadata(40) as f64;
    assert!(growth < 6.0, "four times the work wrote {growth} times the metadata");
}

#[test]
fn a_writer_merges_small_files_of_any_schemas_by_itself() {
    let (_folder, store) = in_folder(StoreOptions::default().flush_after(Duration::from_millis(1)));
    for id in 0..20 {
        let rows = ids(id..id + 1).column(0).clone();
        store
            .append("t", [batch([("id", rows.clone()), (&format!("c{}", id % 7), rows)])])
            .unwrap();
        store.flush().unwrap();
    }
    eventually(|| store.table("t").unwrap().num_files() <= 5);
    assert_has(&store, "t", 0..20);
    let table = store.table("t").unwrap();
    assert_eq!(ids_in(&table, TableQuery::new().filter(!column("c3").is_null())), [3, 10, 17]);
    assert!(store.stats().flush_error.is_none());
}

#[test]
fn a_token_in_a_list_lasts_as_long_as_its_version() {
    let (_folder, store) = partitioned(["day"]);
    let rows = days(0, &Vec::from_iter(0..70));
    let run_job = || store.commit(&[store.stage("t", reader(rows.clone())).unwrap()], Some("job"));
    let version = run_job().unwrap();
    thread::sleep(Duration::from_millis(20));
    store.vacuum(Duration::from_millis(10)).unwrap();
    assert_eq!(store.history().unwrap()[0].version, version);
    run_job().unwrap();
    assert_eq!(store.table("t").unwrap().num_rows(), 70);
}
