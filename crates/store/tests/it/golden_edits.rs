//! A store of format 2 with each kind of edit, which every later release has to read and go on writing.

use std::path::Path;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use bifolio::column;
use bifolio_store::*;

use crate::golden::open_a_copy_of;
use crate::support::*;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/edited-store");

fn twice(rows: &RecordBatch) -> RecordBatch {
    batch([(
        "twice",
        array(rows["id"].as_primitive::<Int64Type>().unary::<_, Int64Type>(|id| 2 * id)),
    )])
}

#[test]
#[ignore = "it made the golden store, which must not change"]
fn make_the_golden_store() {
    assert!(!Path::new(GOLDEN).exists(), "{GOLDEN} is frozen");
    let store = Store::open(Path::new(GOLDEN), StoreOptions::default()).unwrap();
    // Enough files for a list, and enough deleted rows for another.
    store.create_table("t", TableOptions::default().partition_by(["day"]).index(["id"])).unwrap();
    let of_days = Vec::from_iter((0..1020).map(|id| if id < 1000 { 0 } else { id - 999 }));
    store.append("t", [days(0, &of_days)]).unwrap();
    store.delete("t", column("id").is_in((1..500).map(|half| 2 * half))).unwrap();
    store.tag("t", "odd").unwrap();
    store.append(&"long".repeat(5000), [ids(0..1)]).unwrap();
    store.append("gone", [ids(0..1)]).unwrap();
    store.drop_table(&"long".repeat(5000)).and_then(|()| store.flush()).unwrap();
    store.vacuum(Duration::ZERO).unwrap();

    store.delete("t", column("day").eq(2).or(column("id").eq(1002))).unwrap();
    store.add_columns("t", ["id"], |rows| Ok(twice(rows))).unwrap();
    store.append("t", [days(2000, &[1, 1])]).unwrap();
    store.delete("t", column("id").eq(2001)).unwrap();
    store.drop_table("gone").unwrap();
    store.append("gone", [notes(&[(1, "dropped")])]).unwrap();
    store
        .replace("gone", &Partitions::all(), reader(notes(&[(2, "old")])), Default::default())
        .unwrap();
    store.drop_columns("gone", ["note"]).unwrap();
    // These stay in the log, on both sides of a barrier.
    store.append("t", [days(3000, &[1])]).unwrap();
    store.rename_columns("t", [("id", "key")]).unwrap();
    store.append("t", [days(4000, &[1])]).unwrap();
    store.append("gone", [notes(&[(3, "new")])]).unwrap();
}

fn check_rows(store: &Store) {
    let table = store.table("t").unwrap();
    let of_day =
        |day: i64| lines(&table, TableQuery::new().partitions(Partitions::all().value("day", day)));
    assert_eq!(of_day(1), ["1 1000 2000 -", "1 2000 - -", "1 3000 - -", "1 - - 4000"]);
    let odd = [0].into_iter().chain((0..500).map(|half| 2 * half + 1));
    assert_eq!(of_day(0), Vec::from_iter(odd.map(|id| format!("0 {id} {} -", 2 * id))));
    assert_eq!((table.num_rows(), table.index()), (522, &["key".to_owned()][..]));
    assert_eq!(table.availability().unwrap().holes, []);
    assert_eq!(lines(&store.table("gone").unwrap(), TableQuery::new()), ["2 -", "3 new"]);
    assert_eq!(store.table_as_of("t", "odd").unwrap().num_rows(), 521);
    assert_eq!(store.tables().unwrap(), ["gone", "t"]);
    assert_eq!(format!("{:?}", store.verify()), "Ok([])");
}

#[test]
fn its_copies_mend_it() {
    let (folder, store) = open_a_copy_of(GOLDEN);
    drop(store);
    for name in ["manifest", "lists"] {
        std::fs::write(objects(&folder, name).last().unwrap(), "damaged").unwrap();
    }
    assert_eq!(repair(folder.path(), StoreOptions::default()).unwrap().len(), 2);
    check_rows(&open(&folder).unwrap());
}

#[test]
fn it_is_read_and_written_on() {
    let (_folder, store) = open_a_copy_of(GOLDEN);
    check_rows(&store);
    let history = store.history().unwrap();
    let before = |operation: &str| {
        history.iter().rfind(|it| it.operation.starts_with(operation)).unwrap().version - 1
    };
    let at = |table, version: String| {
        lines(&store.table_as_of(table, version.as_str()).unwrap(), TableQuery::new())
    };
    assert_eq!(at("gone", format!("{}+1@9", before("replace"))), ["1 dropped"]);
    // One that a flush has taken rows from the log since, and two between which a whole file has gone.
    assert_eq!(at("t", "28+2@6".into()).len(), 521);
    assert_eq!(["26", "27"].map(|version| at("t", version.into()).len()), [521, 519]);
    assert_eq!(store.tags("t").unwrap()["odd"], 19);

    store
        .flush()
        .and_then(|()| store.compact("t"))
        .and_then(|_| store.vacuum(Duration::ZERO))
        .unwrap();
    check_rows(&store);
    store.restore("t", "odd").unwrap();
    assert_eq!(
        ids_in(&store.table("t").unwrap(), TableQuery::new().filter(column("day").eq(2))),
        [1001]
    );
}
