//! The first release's golden store after an upgrade, more edits and a repair, with staged files and a split of it.
//! Every later release has to read them and go on writing.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{Array, DictionaryArray, Float64Array, Int8Array, RecordBatch, StringArray};
use arrow_schema::{ArrowError, Field, Schema};
use bifolio::column;
use bifolio_store::ErrorKind::{Corrupt, InvalidInput};
use bifolio_store::*;
use tempfile::TempDir;

use crate::golden::{
    all_events, copy_store, first_events, open_a_copy, open_a_copy_of, start_daily,
};
use crate::support::*;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/upgraded-store");
pub const STAGED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/staged-files");
pub const SPLIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/split");

const LOST_VERSION: u64 = 278;
/// That of "bulk" with two of the three slots that became one file.
const BOTH_SLOTS: &str = "283+3@11";

/// One row of day 1, with an ordered category and a column that has had only nulls.
fn sized(order: [&str; 2]) -> RecordBatch {
    let names = array(StringArray::from(order.to_vec()));
    let size = DictionaryArray::new(Int8Array::from(vec![0]), names);
    let field = Field::new("size", size.data_type().clone(), true).with_dict_is_ordered(true);
    let rest = batch([
        ("day", days(0, &[1]).column(0).clone()),
        ("blank", array(Float64Array::from(vec![None]))),
    ]);
    let fields = [rest.schema().fields().to_vec(), vec![field.into()]].concat();
    let columns = [rest.columns(), &[array(size)]].concat();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap()
}

fn copy_of_id(name: &'static str) -> impl Fn(&RecordBatch) -> Result<RecordBatch, ArrowError> {
    move |rows| Ok(batch([(name, rows["id"].clone())]))
}

/// Two rows for each of some days.
fn pairs(range: Range<i64>) -> RecordBatch {
    days(2 * range.start, &Vec::from_iter(range.flat_map(|day| [day, day])))
}

fn remove_with_copy(folder: &TempDir, path: &Path, copies: &str) {
    fs::remove_file(path).unwrap();
    fs::remove_file(folder.path().join(copies).join(path.file_name().unwrap())).unwrap();
}

#[test]
#[ignore = "it made the golden store, which must not change"]
fn make_the_golden_store() {
    assert!(!Path::new(GOLDEN).exists(), "{GOLDEN} is frozen");
    let (folder, store) = open_a_copy();
    store.upgrade().unwrap();
    let lost_manifest = objects(&folder, "manifest").pop().unwrap();

    // A run whose source has been reshaped.
    store.add_columns("events", ["id"], copy_of_id("copy")).unwrap();
    let (mut run, slices) = start_daily(&store, "firsts");
    run.write(&slices, reader(days(7, &[1, 2]))).unwrap();
    run.commit(Trigger::Person).unwrap();

    // A file of several slots and its siblings, which come after a rename and have the old name.
    store.rename_columns("bulk", [("note", "remark")]).unwrap();
    store.append("bulk", [notes(&[(4, "four")])]).unwrap();
    store.append("bulk", [notes(&[(5, "five"), (6, "six")])]).unwrap();
    assert_eq!(store.table("bulk").unwrap().exact_version().to_string(), BOTH_SLOTS);
    store.append("bulk", [notes(&[(7, "seven")])]).unwrap();
    store.add_columns("bulk", ["id"], copy_of_id("copy")).unwrap();
    store.delete("bulk", column("id").eq(5)).unwrap();
    store.append("sizes", [sized(["small", "large"])]).unwrap();

    // A name of many bytes takes the tables out of the manifest. The second list hides a table of the first.
    store.append("gone", [days(0, &[1])]).unwrap();
    store.create_table(&"a".repeat(17_000), TableOptions::default()).unwrap();
    store.drop_table("gone").unwrap();
    store.drop_table(&"a".repeat(17_000)).unwrap();
    store.create_table(&"b".repeat(17_000), TableOptions::default()).unwrap();

    // Enough overwrites for a list. Its second list of files is lost, and with it those of the first.
    store.append("lost", [pairs(0..40)]).unwrap();
    store.delete("lost", column("id").is_in((0..40).map(|day| 2 * day))).unwrap();
    let before = objects(&folder, "lists");
    let later = Partitions::all().range("day", 40..57);
    store.replace("lost", &later, reader(pairs(40..57)), Default::default()).unwrap();
    drop(store);
    let is_of_files = |path: &&std::path::PathBuf| {
        !before.contains(path) && fs::read(path).unwrap().windows(4).any(|it| it == b".bfo")
    };
    let lists = objects(&folder, "lists");
    remove_with_copy(&folder, lists.iter().find(is_of_files).unwrap(), "list-copies");
    remove_with_copy(&folder, &lost_manifest, "manifest-copies");
    repair(folder.path(), StoreOptions::default()).unwrap();
    fs::remove_dir_all(folder.path().join("set-aside")).unwrap();

    let store = open(&folder).unwrap();
    store.append("bulk", [notes(&[(8, "eight")])]).unwrap();
    fs::write(SPLIT, store.table("bulk").unwrap().to_bytes()).unwrap();
    let staged = store.stage("sizes", reader(sized(["small", "large"]))).unwrap();
    fs::write(STAGED, staged.to_bytes()).unwrap();
    copy_store(folder.path(), Path::new(GOLDEN));
}

/// Its columns are `id`, `remark`, `note` and `copy`.
const BULK: [&str; 8] = [
    "0 - - 0",
    "1 - - 1",
    "2 - - 2",
    "3 new - 3",
    "4 - four 4",
    "6 - six 6",
    "7 - seven 7",
    "8 - eight -",
];

fn check_rows(store: &Store) {
    let mut tables = store.tables().unwrap();
    assert_eq!(tables.remove(0), "b".repeat(17_000));
    assert_eq!(tables, ["bulk", "events", "firsts", "firsts@shadow", "kinds", "lost", "sizes"]);
    assert_eq!(all_events(store), first_events());
    assert_eq!(lines(&store.table("bulk").unwrap(), TableQuery::new()), BULK);
    let mut firsts = lines(&store.table("firsts").unwrap(), TableQuery::new());
    firsts.sort();
    assert_eq!(firsts, ["1 7", "2 8"]);
    let (run, slices) = start_daily(store, "firsts");
    assert!(slices.iter().all(|(slice, sources)| run.is_current(slice, *sources).unwrap()));

    let lost = store.table("lost").unwrap();
    let Availability { min, max, holes, .. } = lost.availability().unwrap();
    assert_eq!((lost.num_rows(), min, max, holes), (0, Some(0.into()), Some(56.into()), vec![]));
    assert_eq!(format!("{:?}", store.verify()), "Ok([])");
}

#[test]
fn it_is_read_and_written_on() {
    let (_folder, store) = open_a_copy_of(GOLDEN);
    check_rows(&store);
    assert_fails(store.table_as_of("bulk", LOST_VERSION), Corrupt, &["was lost"]);
    let then = store.table_as_of("bulk", BOTH_SLOTS).unwrap();
    assert_eq!(ids_in(&then, TableQuery::new()), Vec::from_iter(0..7));

    assert_fails(store.append("sizes", [sized(["large", "small"])]), InvalidInput, &["order"]);
    let text = batch([("day", days(0, &[1]).column(0).clone()), ("blank", prose(0, 1, 1))]);
    store.append("sizes", [text]).unwrap();
    store.flush().and_then(|()| store.compact("bulk")).unwrap();
    store.vacuum(Duration::ZERO).unwrap();
    check_rows(&store);
}

#[test]
fn its_split_is_read_and_its_staged_files_are_committed() {
    let (_folder, store) = open_a_copy_of(GOLDEN);
    let split = store.table_from_bytes(&fs::read(SPLIT).unwrap()).unwrap();
    assert_eq!(lines(&split, TableQuery::new()), BULK);
    assert_eq!(split.exact_version(), store.table("bulk").unwrap().exact_version());
    let staged = StagedFiles::from_bytes(&fs::read(STAGED).unwrap()).unwrap();
    store.commit(&[staged], None).unwrap();
    assert_eq!(lines(&store.table("sizes").unwrap(), TableQuery::new()), ["1 - small"; 2]);
}
