//! A repair keeps all that is sound, deletes nothing, and does what its dry run says.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use arrow_array::{Int64Array, RecordBatch, StringArray};
use bifolio::{Compatibility, column};
use bifolio_store::*;
use rand::RngExt;
use tempfile::TempDir;

use crate::support::*;

fn flip(folder: &TempDir, key: &str) {
    let path = folder.path().join(key);
    let mut bytes = fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0x10;
    fs::write(path, bytes).unwrap();
}

fn lose(folder: &TempDir, key: &str) {
    fs::remove_file(folder.path().join(key)).unwrap();
}

fn keys_in(folder: &TempDir, name: &str) -> Vec<String> {
    contents(folder).into_keys().filter(|key| key.starts_with(&format!("{name}/"))).collect()
}

/// Repairs a store after a dry run, and checks all that holds of any repair.
fn repaired(folder: &TempDir) -> (Vec<Repair>, Store) {
    let before = contents(folder);
    let foreseen = repair(folder.path(), StoreOptions::default().read_only(true)).unwrap();
    assert!(contents(folder) == before);
    let repairs = repair(folder.path(), StoreOptions::default()).unwrap();
    assert_eq!(repairs, foreseen);
    let kept = BTreeSet::from_iter(contents(folder).into_values());
    assert!(before.values().all(|bytes| kept.contains(bytes)));
    assert_eq!(repair(folder.path(), StoreOptions::default()).unwrap(), []);
    let store = open(folder).unwrap();
    assert_eq!(format!("{:?}", store.verify()), "Ok([])", "{repairs:?}");
    (repairs, store)
}

/// With lists of each kind, a tag and rows in the log.
fn eventful(options: StoreOptions) -> (TempDir, Store) {
    let (folder, store) = in_folder(options);
    let files = Vec::from_iter(
        (0..20).map(|at| store.stage("t", reader(ids(at * 500..(at + 1) * 500))).unwrap()),
    );
    store.commit(&files, None).unwrap();
    store.append("t", [ids(10_000..10_001)]).and_then(|()| store.flush()).unwrap();
    store
        .append("t", [ids(10_001..10_002)])
        .and_then(|()| store.append("t", [ids(10_002..10_003)]))
        .unwrap();
    (folder, store)
}

#[test]
fn a_damaged_or_missing_manifest_or_list_loses_nothing() {
    let (folder, store) = eventful(StoreOptions::default());
    store.delete("t", column("id").is_in((0..250).map(|id| 2 * id))).unwrap();
    store.tag("t", "v1").unwrap();
    let expected = sorted_ids(&store, TableQuery::new());
    drop(store);
    for name in ["manifest", "lists", "manifest-copies", "list-copies"] {
        let keys = keys_in(&folder, name);
        for (key, harm) in [
            (&keys[0], flip as fn(&TempDir, &str)),
            (&keys[keys.len() - 1], flip),
            (&keys[keys.len() - 1], lose),
        ] {
            harm(&folder, key);
            let is_needed = folder.path().join(key).exists() || !name.ends_with("copies");
            let (repairs, store) = repaired(&folder);
            let reported = Vec::from_iter(repairs.iter().map(|it| (&it.object, it.lost_rows)));
            assert_eq!(reported, Vec::from_iter(is_needed.then_some((key, Some(0)))));
            assert_eq!(sorted_ids(&store, TableQuery::new()), expected);
        }
    }
}

#[test]
fn a_store_without_the_mark_of_its_floor_is_repaired_too() {
    let (folder, store) = eventful(StoreOptions::default());
    store.vacuum(Duration::ZERO).unwrap();
    let expected = sorted_ids(&store, TableQuery::new());
    drop(store);
    keys_in(&folder, "floor").iter().for_each(|key| lose(&folder, key));
    let key = keys_in(&folder, "manifest").pop().unwrap();
    flip(&folder, &key);
    let (repairs, store) = repaired(&folder);
    assert_eq!(Vec::from_iter(repairs.iter().map(|it| &it.object)), [&key]);
    assert_eq!(sorted_ids(&store, TableQuery::new()), expected);
}

#[test]
fn without_copies_what_was_named_only_there_is_set_aside() {
    let first_format = || StoreOptions::default().compatibility(Compatibility::Release1);
    let (folder, _) = eventful(first_format());
    lose(&folder, &keys_in(&folder, "manifest")[0]);
    let (repairs, store) = repaired(&folder);
    assert_eq!((repairs.len(), store.format().unwrap()), (1, 1));
    assert_has(&store, "t", 0..10_003);
    assert_fails(store.table_at("t", 1), ErrorKind::Corrupt, &["lost"]);

    // The last commit is the flush, after which its slot was deleted.
    flip(&folder, keys_in(&folder, "manifest").last().unwrap());
    let (repairs, store) = repaired(&folder);
    let folders = Vec::from_iter(
        repairs.iter().map(|it| (it.object.split('/').next().unwrap(), it.lost_rows)),
    );
    assert_eq!(folders, [("manifest", None), ("log", None), ("data", Some(1))]);
    assert_eq!(
        sorted_ids(&store, TableQuery::new()),
        Vec::from_iter((0..10_003).filter(|&id| id != 10_000))
    );

    let (folder, _) = eventful(first_format());
    flip(&folder, &keys_in(&folder, "lists")[0]);
    let (repairs, store) = repaired(&folder);
    assert_eq!(repairs.iter().filter_map(|it| it.lost_rows).sum::<u64>(), 10_000);
    store.vacuum(Duration::ZERO).unwrap();
    assert_has(&store, "t", 10_000..10_003);
    assert_eq!(keys_in(&folder, "set-aside").len(), 21);
}

#[test]
fn a_list_that_is_lost_with_its_copy_brings_no_deleted_row_back() {
    let (folder, store) = eventful(StoreOptions::default());
    store.tag("t", "whole").unwrap();
    let before = keys_in(&folder, "lists");
    store.delete("t", column("id").is_in((0..250).map(|id| 2 * id))).unwrap();
    let vector = keys_in(&folder, "lists").into_iter().find(|key| !before.contains(key)).unwrap();
    lose(&folder, &vector);
    lose(&folder, &vector.replace("lists", "list-copies"));
    let (repairs, store) = repaired(&folder);
    assert_eq!(repairs[1].lost_rows, Some(250));
    assert!(repairs[1].message.contains("deletion vector"));
    assert_has(&store, "t", 500..10_003);
    let tagged = store.table_as_of("t", "whole").unwrap();
    assert_eq!(ids_in(&tagged, TableQuery::new()), Vec::from_iter(0..10_003));
}

#[test]
fn a_damaged_slot_loses_its_own_appends() {
    for harm in [flip, lose] {
        let (folder, _) = eventful(StoreOptions::default());
        harm(&folder, "log/00000000000000000002");
        let (repairs, store) = repaired(&folder);
        assert_eq!(
            Vec::from_iter(repairs.iter().map(|it| &it.object)),
            ["log/00000000000000000002"]
        );
        store.append("t", [ids(10_003..10_004)]).and_then(|()| store.flush()).unwrap();
        assert_eq!(
            sorted_ids(&store, TableQuery::new()),
            Vec::from_iter((0..10_004).filter(|&id| id != 10_001))
        );
    }
}

#[test]
fn a_damaged_data_file_loses_only_its_damaged_rows() {
    for (harm, is_total) in [(flip as fn(&TempDir, &str), false), (lose, true)] {
        let (folder, store) = in_folder(StoreOptions::default());
        let rng = &mut rng(0);
        let noise = array(Int64Array::from_iter_values((0..50_000).map(|_| rng.random())));
        let rows = batch([("id", ids(0..50_000).column(0).clone()), ("noise", noise)]);
        store.commit(&[store.stage("t", reader(rows)).unwrap()], None).unwrap();
        let key = keys_in(&folder, "data").remove(0);
        commit(&store, 50_000..50_001).and_then(|_| store.delete("t", column("id").eq(1))).unwrap();
        store.tag("t", "v1").unwrap();
        harm(&folder, &key);

        let (repairs, store) = repaired(&folder);
        let lost = repairs[0].lost_rows.unwrap();
        assert!(if is_total { lost == 49_999 } else { (1..10_000).contains(&lost) }, "{repairs:?}");
        assert!(repairs.len() == 2 && repairs[1].to_string().contains("tag \"v1\""), "{repairs:?}");
        for table in [store.table("t").unwrap(), store.table_as_of("t", "v1").unwrap()] {
            let ids = ids_in(&table, TableQuery::new());
            assert!(ids.len() as u64 == 50_000 - lost && ids.is_sorted() && !ids.contains(&1));
        }
    }
}

#[test]
fn a_lost_sibling_loses_only_its_columns() {
    let (folder, store) = in_folder(StoreOptions::default());
    commit(&store, 0..2).unwrap();
    store.add_columns("t", ["id"], |rows| Ok(batch([("again", rows["id"].clone())]))).unwrap();
    lose(&folder, &keys_in(&folder, "data")[1]);
    assert_fails(
        store.table("t").unwrap().read(TableQuery::new()),
        ErrorKind::Corrupt,
        &["is missing"],
    );
    let (repairs, store) = repaired(&folder);
    assert!(repairs[0].message.contains("[\"again\"] become null in 2 rows"), "{repairs:?}");
    assert_eq!(rows_of(&store), ["0 -", "1 -"]);
}

#[test]
fn what_is_no_store_or_a_newer_one_is_left_alone() {
    let (folder, _) = in_folder(StoreOptions::default());
    let typo = folder.path().join("typo");
    assert_fails(
        repair(&typo, StoreOptions::default()),
        ErrorKind::Io(std::io::ErrorKind::NotFound),
        &["no store"],
    );
    assert!(!typo.exists());
    for key in [keys_in(&folder, "manifest"), keys_in(&folder, "manifest-copies")].concat() {
        let mut bytes = fs::read(folder.path().join(&key)).unwrap();
        bytes[4] = 3;
        fs::write(folder.path().join(key), bytes).unwrap();
    }
    assert_fails(
        repair(folder.path(), StoreOptions::default()),
        ErrorKind::Unsupported,
        &["format 3"],
    );
}

#[test]
fn a_list_without_a_copy_is_built_again_from_the_version_before_it() {
    for is_retained in [true, false] {
        let (folder, store) =
            in_folder(StoreOptions::default().compatibility(Compatibility::Release1));
        (0..17).for_each(|id| _ = commit(&store, id..id + 1).unwrap());
        if !is_retained {
            // Then nothing tells that the commit only added files.
            flip(&folder, "manifest/00000000000000000017");
        }
        lose(&folder, &keys_in(&folder, "lists")[0]);
        let (repairs, store) = repaired(&folder);
        store.vacuum(Duration::ZERO).unwrap();
        let kept = if is_retained { 16 } else { 0 };
        assert_has(&store, "t", 0..kept);
        assert_eq!(repairs.iter().filter_map(|it| it.lost_rows).sum::<u64>(), 17 - kept as u64);
        assert_eq!(
            keys_in(&folder, "set-aside").iter().filter(|it| it.ends_with(".bfo")).count() as i64,
            17 - kept
        );
    }
}

#[test]
fn damage_in_a_dropped_column_loses_nothing() {
    let (folder, store) = in_folder(StoreOptions::default());

    let rows = batch([("id", ids(0..9000).column(0).clone()), ("noise", noise(0, 9000))]);
    let version = store.commit(&[store.stage("t", reader(rows)).unwrap()], None).unwrap();
    let more = |rows: &RecordBatch| {
        Ok(batch([("more", noise(1, rows.num_rows())), ("again", rows["id"].clone())]))
    };
    store
        .add_columns("t", ["id"], more)
        .and_then(|()| store.drop_columns("t", ["noise", "more"]))
        .unwrap();
    let expected = rows_of(&store);
    for file in keys_in(&folder, "data") {
        flip(&folder, &file);
    }
    let (repairs, store) = repaired(&folder);
    assert_eq!((repairs.len(), rows_of(&store)), (2, expected));
    assert_fails(store.restore("t", version), ErrorKind::Corrupt, &["is missing"]);
}

#[test]
fn rows_in_the_log_are_kept_if_they_fit_what_a_lost_commit_leaves() {
    let lose_last = |folder: &TempDir| {
        let last = keys_in(folder, "manifest").pop().unwrap();
        flip(folder, &last);
        lose(folder, &last.replace("manifest", "manifest-copies"));
    };
    let (folder, store) = in_folder(StoreOptions::default());
    store.append("t", [notes(&[(1, "a")])]).unwrap();
    store
        .rename_columns("t", [("id", "id")])
        .and_then(|()| store.append("t", [notes(&[(2, "b")])]))
        .unwrap();
    lose_last(&folder);
    let (_, store) = repaired(&folder);
    store.tag_as_of("t", "v1", store.table("t").unwrap().exact_version()).unwrap();
    store
        .drop_columns("t", ["note"])
        .and_then(|()| store.append("t", [notes(&[(3, "c")])]))
        .unwrap();
    assert_eq!(rows_of(&store), ["1 -", "2 -", "3 c"]);

    let texts = || batch([("id", array(StringArray::from(vec!["one"])))]);
    store
        .replace(
            "t",
            &Partitions::all(),
            reader(texts()),
            ReplaceOptions::default().new_schema(true),
        )
        .unwrap();
    store.append("t", [texts()]).unwrap();
    lose_last(&folder);
    let (repairs, store) = repaired(&folder);
    assert!(
        repairs.iter().any(|it| it.object.starts_with("log/") && it.lost_rows == Some(1)),
        "{repairs:?}"
    );
    assert_eq!(rows_of(&store), ["1 -", "2 -", "3 c"]);
}
