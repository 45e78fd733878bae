//! Any manifest, list, deletion vector or log slot, with a checksum that passes, gives errors or valid rows.
//!
//! An input is a byte that picks a record of a golden store, and then the message to put in its place.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchIterator};
use bifolio::column;
use bifolio_store::{
    PartitionValue, Partitions, ReplaceOptions, Result, Store, StoreOptions, Table, TableQuery,
    repair,
};
use rand::SeedableRng;
use rand::rngs::StdRng;
use twox_hash::XxHash3_64;

use crate::mutation::with_a_field_changed;

const HEADER_LEN: usize = 8;
const CHECKSUM_LEN: usize = 8;

const USES: usize = 8;
const WRITE: usize = 0;
const REPAIR: usize = 1;
const RECALL: usize = 2;
const REPAIR_A_LOSS: usize = 3;
const EDIT: usize = 4;
/// The other numbers mean this too.
const READ: usize = 5;

struct Object {
    key: String,
    bytes: Vec<u8>,
}

static STORES: LazyLock<[Vec<Object>; 2]> = LazyLock::new(|| ["store", "edited-store"].map(load));

fn workspace() -> PathBuf {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.find(|folder| folder.join("Cargo.lock").exists()).unwrap().into()
}

fn load(name: &str) -> Vec<Object> {
    let root = workspace().join("crates/store/tests/golden").join(name);
    let mut objects = Vec::new();
    for folder in ["manifest", "lists", "log", "floor", "data"] {
        for entry in fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap()) {
            let key = format!("{folder}/{}", entry.file_name().display());
            objects.push(Object { key, bytes: fs::read(entry.path()).unwrap() });
        }
    }
    objects.sort_by(|a, b| a.key.cmp(&b.key));
    objects
}

/// Each record, with all the objects of its store.
fn records() -> Vec<(&'static Object, &'static [Object])> {
    let of_store = |store: &'static Vec<Object>| {
        let is_manifest = |object: &&Object| object.key.starts_with("manifest/");
        let others =
            store.iter().filter(move |it| it.bytes.starts_with(b"BFS") && !is_manifest(it));
        // Nearly all that is read of manifests is in the last ones.
        let records = others.chain(store.iter().filter(is_manifest).rev().take(2));
        records.map(|record| (record, store.as_slice()))
    };
    STORES.iter().flat_map(of_store).collect()
}

pub fn message_of(record: &[u8]) -> &[u8] {
    &record[HEADER_LEN..record.len() - CHECKSUM_LEN]
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed =
        |(number, (record, _)): (u8, (&Object, _))| [&[number], message_of(&record.bytes)].concat();
    (0..).zip(records()).map(seed).collect()
}

/// The same record with one field changed.
pub fn mutate(input: &[u8], seed: u64) -> Vec<u8> {
    let (number, message) = input.split_at(input.len().min(1));
    [number, &with_a_field_changed(message, &mut StdRng::seed_from_u64(seed))].concat()
}

/// Writes a golden store to `root`, with `message` in place of one of its records.
fn write_store(root: &Path, number: u8, message: &[u8]) {
    let records = records();
    let (record, objects) = records[usize::from(number) % records.len()];
    for Object { key, bytes } in objects {
        let path = root.join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let checksum =
        XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(record.key.as_bytes()), message);
    let sealed = [&record.bytes[..HEADER_LEN], message, &checksum.to_le_bytes()].concat();
    fs::write(root.join(&record.key), sealed).unwrap();
}

fn lose_last_manifest(root: &Path) {
    let manifests = fs::read_dir(root.join("manifest")).unwrap();
    let last = manifests.map(|entry| entry.unwrap().path()).max().unwrap();
    fs::write(last, "damage").unwrap();
}

pub fn check(input: &[u8]) {
    let Some((&number, message)) = input.split_first() else { return };
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("store");
    write_store(&root, number, message);

    // Each flush of rows that can't be read tries again until then.
    let timeout = Duration::from_millis(100);
    let options = StoreOptions::default().auto_compact(false).timeout(timeout);
    // One use for each input, by something that most mutations leave alone.
    match input.len() % USES {
        WRITE => _ = Store::open(&root, options).and_then(|store| write_on(&store)),
        EDIT => _ = Store::open(&root, options).and_then(|store| edit_in(&store)),
        RECALL => _ = Store::open(&root, options).and_then(|store| recall_in(&store)),
        REPAIR => _ = repair(&root, options),
        REPAIR_A_LOSS => {
            lose_last_manifest(&root);
            _ = repair(&root, options);
        }
        _ => _ = Store::open(&root, options.read_only(true)).and_then(|store| read_all(&store)),
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "it wrote outside the store");
}

fn read_all(store: &Store) -> Result<()> {
    let is_sound = store.verify().is_ok_and(|problems| problems.is_empty());
    _ = (store.history(), store.defaults(), store.materializations());
    for name in store.tables()? {
        _ = store.availability(&name);
        let latest = store.table(&name).and_then(|table| read(&table));
        if let (true, Err(error)) = (is_sound, latest) {
            panic!("verify missed: {error}");
        }
        for version in store.tags(&name)?.into_values() {
            _ = store.table_at(&name, version).and_then(|table| read(&table));
        }
    }
    Ok(())
}

/// It names each partition column, as some are required.
fn every_row(table: &Table) -> TableQuery {
    let mut partitions = Partitions::all();
    for column in table.partition_by().into_iter().filter(|column| column.required) {
        partitions =
            partitions.range::<i64>(&column.name, ..).value(&column.name, PartitionValue::Null);
    }
    TableQuery::new().partitions(partitions)
}

fn read(table: &Table) -> Result<()> {
    _ = (table.partitions(), table.size(), table.materialization(), table.file_statistics());
    _ = table.read(every_row(table).filter(column("id").gt(3)));
    let mut rows = 0;
    for batch in table.scan(every_row(table))? {
        let batch = batch?;
        batch.columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
        rows += batch.num_rows() as u64;
    }
    assert_eq!(rows, table.num_rows());
    Ok(())
}

fn write_on(store: &Store) -> Result<()> {
    for name in store.tables()? {
        let some_rows = store.table(&name).and_then(|table| table.read(every_row(&table).limit(3)));
        _ = store.append(&name, some_rows.unwrap_or_default());
        _ = store.delete(&name, column("id").eq(2));
        _ = store.compact(&name);
    }
    _ = store.vacuum(Duration::ZERO);
    store.close()
}

fn edit_in(store: &Store) -> Result<()> {
    for name in store.tables()? {
        _ = edit(store, &name);
    }
    store.close()
}

/// Makes each kind of edit that stages rows, whether or not the one before it fails.
fn edit(store: &Store, name: &str) -> Result<()> {
    let table = store.table(name)?;
    let key = table.index().first().map_or("id", String::as_str);
    let rows = table.read(every_row(&table).limit(2))?;
    let schema = table.schema();
    let given = || RecordBatchIterator::new(rows.iter().cloned().map(Ok), schema.clone());
    let copy = |keys: &RecordBatch| RecordBatch::try_from_iter([("copy", keys.column(0).clone())]);

    let updated = store.update(name, column(key).lt(4), |rows| Ok(rows.clone()));
    let added = store.add_columns(name, [key], copy);
    let upserted = store.upsert(name, given(), [key]);
    let edited = store.table(name)?;
    let scanned = read(&edited);
    let options = ReplaceOptions::default().if_unchanged(&edited);
    store.replace(name, &Partitions::all(), given(), options)?;
    read(&store.table(name)?)?;
    updated.and(added).and(upserted).and(scanned)
}

/// Goes back to earlier states, some of which have rows in the log, and sends them as to another process.
fn recall_in(store: &Store) -> Result<()> {
    for name in store.tables()? {
        let Ok(before) = store.table(&name) else { continue };
        _ = store.tag(&name, "before");
        _ = store.rename_columns(&name, [("id", "key")]);
        _ = store.table_as_of(&name, before.exact_version()).and_then(|table| read(&table));
        for split in before.splits(&every_row(&before), 2).unwrap_or_default() {
            _ = store.table_from_bytes(&split.to_bytes()).and_then(|table| read(&table));
        }
        for tag in store.tags(&name)?.keys() {
            _ = store.restore(&name, tag);
        }
    }
    store.close()
}

/// The same record, made longer until it gets that use.
fn for_use(wanted: usize, mut input: Vec<u8>) -> Vec<u8> {
    const UNKNOWN_FIELD: [u8; 3] = [0xF8, 0x07, 0];
    while input.len() % USES != wanted {
        input.extend(UNKNOWN_FIELD);
    }
    input
}

#[test]
fn the_seeds_and_past_findings_pass() {
    let findings = fs::read_dir(workspace().join("fuzz/findings/store")).into_iter().flatten();
    let findings = findings.map(|entry| fs::read(entry.unwrap().path()).unwrap());
    for finding in findings {
        let uses = [WRITE, EDIT, REPAIR, READ, RECALL, REPAIR_A_LOSS];
        uses.into_iter().for_each(|wanted| check(&for_use(wanted, finding.clone())));
    }
    seeds().iter().for_each(|input| check(input));
}

#[test]
fn the_edits_succeed_in_a_sound_store() {
    let folder = tempfile::tempdir().unwrap();
    let seed = seeds().pop().unwrap();
    write_store(folder.path(), seed[0], &seed[1..]);
    let store = Store::open(folder.path(), StoreOptions::default()).unwrap();
    edit(&store, "t").unwrap();
    assert_eq!(store.table("t").unwrap().num_rows(), 2);
}

#[test]
fn a_repair_sets_aside_an_impossible_record() {
    let names = [
        "false-version",
        "last-order",
        "last-revision",
        "file-past-all-partitions",
        "part-of-endless-renamings",
        "part-of-endless-rows",
        "part-past-all-partitions",
        "two-writers",
    ];
    for name in names {
        let input = fs::read(workspace().join("fuzz/findings/store").join(name)).unwrap();
        let folder = tempfile::tempdir().unwrap();
        write_store(folder.path(), input[0], &input[1..]);
        let options = StoreOptions::default().auto_compact(false);
        assert!(!repair(folder.path(), options.clone()).unwrap().is_empty(), "{name}");
        let store = Store::open(folder.path(), options).unwrap();
        assert!(store.verify().unwrap().is_empty(), "{name}");
    }
}

#[test]
fn a_repair_follows_no_name_of_a_list_out_of_the_store() {
    let name = "00000000000000000017-1ddcf6f74d274b5159f6882f580a5908".as_bytes();
    let mut tried = 0;
    for mut input in seeds() {
        let Some(at) = input.windows(name.len()).position(|window| window == name) else {
            continue;
        };
        input[at..at + 6].copy_from_slice(b"../../");
        check(&for_use(REPAIR, input));
        tried += 1;
    }
    assert!(tried > 0);
}

#[test]
fn records_pass_with_a_field_changed() {
    let inputs = seeds();
    let by_size =
        Vec::from_iter(inputs.iter().flat_map(|input| vec![input; input.len().div_ceil(200)]));
    for seed in crate::support::seeds(20) {
        println!("seed {seed}");
        let input = by_size[seed as usize % by_size.len()];
        let input = mutate(&mutate(input, seed), !seed);
        check(&input);
    }
}
