//! A store that has lost or damaged an object gives an error, never other rows.

use std::fs;
use std::ops::Range;
use std::time::Duration;

use bifolio_store::ErrorKind::{Corrupt, Fenced};
use bifolio_store::*;
use tempfile::TempDir;

use crate::support::*;

#[test]
fn any_object_that_is_damaged_or_lost_is_noticed() {
    let (folder, store) = in_folder(StoreOptions::default());
    let staged =
        Vec::from_iter((0..20).map(|id| store.stage("t", reader(ids(id..id + 1))).unwrap()));
    store.commit(&staged, None).and_then(|_| store.vacuum(Duration::ZERO)).unwrap();
    (20..23).for_each(|id| store.append("t", [ids(id..id + 1)]).unwrap());
    drop(store);

    let open = || Store::open(folder.path(), StoreOptions::default().read_only(true));
    let rows = || open()?.table("t")?.read(TableQuery::new());
    let expected = rows().unwrap();
    for name in ["manifest", "lists", "log", "data"] {
        let paths = objects(&folder, name);
        // The log starts with a fence. Nothing can tell of a lost slot that was its last.
        let path = &paths[usize::from(name == "log")];
        let other = paths.last().unwrap();
        let bytes = fs::read(path).unwrap();
        let mut flipped = bytes.clone();
        flipped[bytes.len() / 2] ^= 1;
        let swapped = (path != other && name == "log").then(|| Some(fs::read(other).unwrap()));
        for damaged in [Some(flipped), Some(bytes[..9].to_vec()), None].into_iter().chain(swapped) {
            damaged.map_or_else(|| fs::remove_file(path), |bytes| fs::write(path, bytes)).unwrap();
            assert_fails(rows(), ErrorKind::Corrupt, &[name]);
            match open().and_then(|store| store.verify()) {
                Ok(problems) => assert!(problems[0].to_string().contains(name), "{problems:?}"),
                failure => assert_fails(failure, ErrorKind::Corrupt, &[name]),
            }
        }
        fs::write(path, bytes).unwrap();
        assert_eq!(rows().unwrap(), expected);
    }
}

#[test]
fn a_newer_format_and_a_missing_store_are_named() {
    let (folder, _) = in_folder(StoreOptions::default());
    let read_only = || StoreOptions::default().read_only(true);
    let missing = Store::open(folder.path().join("typo"), read_only());
    assert_fails(missing, ErrorKind::Io(std::io::ErrorKind::NotFound), &["typo", "no store"]);
    assert!(!folder.path().join("typo").exists());

    let path = folder.path().join("manifest/00000000000000000001");
    let mut bytes = fs::read(&path).unwrap();
    bytes[4] = 9;
    fs::write(path, bytes).unwrap();
    assert_fails(Store::open(folder.path(), read_only()), ErrorKind::Unsupported, &["format 9"]);
}

fn remove(folder: &TempDir, name: &str, numbers: Range<u64>) {
    for number in numbers {
        fs::remove_file(folder.path().join(format!("{name}/{number:020}"))).unwrap();
    }
}

fn append_each(store: &Store, range: Range<i64>) {
    range.for_each(|id| store.append("t", [ids(id..id + 1)]).unwrap());
}

#[track_caller]
fn assert_problem(store: &Store, word: &str) {
    let problems = store.verify().unwrap();
    assert!(problems.iter().any(|it| it.message.contains(word)), "{problems:?}");
}

#[test]
fn lost_manifests_before_the_last_hide_no_commit() {
    for lost in [1..2, 2..3, 3..4, 4..5, 3..21, 1..21] {
        let (folder, reader) = in_folder(StoreOptions::default());
        commit(&reader, 0..1).unwrap();
        let writer = open(&folder).unwrap();
        let other = open(&folder).unwrap();
        (1..20).for_each(|id| _ = commit(&other, id..id + 1).unwrap());
        remove(&folder, "manifest", lost.clone());

        assert_has(&reader, "t", 0..20);
        assert_eq!(commit(&writer, 20..21).unwrap(), 22);
        let fresh = open(&folder).unwrap();
        assert_has(&fresh, "t", 0..21);
        assert_fails(fresh.table_at("t", lost.start), Corrupt, &["manifest", "missing"]);
        assert_fails(fresh.vacuum(Duration::from_secs(60)), Corrupt, &["manifest", "missing"]);
        assert_problem(&fresh, "manifest");
    }
}

#[test]
fn a_handle_notices_that_the_last_manifest_that_it_read_is_lost() {
    let (folder, store) = in_folder(StoreOptions::default());
    (0..2).for_each(|id| _ = commit(&store, id..id + 1).unwrap());
    remove(&folder, "manifest", 3..4);
    assert_fails(open(&folder), Corrupt, &["manifests from 3"]);
    remove(&folder, "manifest-copies", 3..4);
    // No other handle can tell, and so they go on from the version before.
    for id in 10..13 {
        assert_fails(store.table("t"), Corrupt, &["manifest/00000000000000000003"]);
        assert_fails(commit(&store, 2..3), Corrupt, &["manifest"]);
        assert_fails(store.append("t", [ids(2..3)]), Corrupt, &["manifest"]);
        assert_fails(store.vacuum(Duration::ZERO), Corrupt, &["manifest"]);
        assert_problem(&store, "manifest");
        commit(&open(&folder).unwrap(), id..id + 1).unwrap();
    }
}

#[test]
fn files_and_slots_tell_of_lost_manifests() {
    for lost in [3..5, 1..5] {
        let (folder, store) = in_folder(StoreOptions::default());
        (0..3).for_each(|id| _ = commit(&store, id..id + 1).unwrap());
        remove(&folder, "manifest", lost);
        assert_fails(open(&folder), Corrupt, &["manifests", "missing"]);
    }
    let (folder, store) = in_folder(StoreOptions::default());
    append_each(&store, 0..1);
    remove(&folder, "manifest", 1..3);
    assert_fails(open(&folder), Corrupt, &["manifests from 1"]);
    assert!(objects(&folder, "manifest").is_empty());
}

#[test]
fn lost_slots_stop_readers_and_writers_that_have_not_read_them() {
    for lost in [3..4, 4..5, 7..8, 3..8] {
        let (folder, first) = in_folder(StoreOptions::default());
        append_each(&first, 0..2);
        let old = open(&folder).unwrap();
        assert_has(&old, "t", 0..2);
        append_each(&open(&folder).unwrap(), 2..7);
        remove(&folder, "log", lost.clone());

        let before = objects(&folder, "log");
        let key = format!("log/{:020} is missing", lost.start);
        for store in [old, open(&folder).unwrap()] {
            assert_fails(store.table("t"), Corrupt, &[&key]);
            assert_fails(store.append("t", [ids(7..8)]), Corrupt, &[&key]);
            assert_fails(store.flush(), Corrupt, &[&key]);
            assert_fails(
                store.replace("t", &Partitions::all(), reader(ids(0..1)), Default::default()),
                Corrupt,
                &[&key],
            );
            assert_problem(&store, &key);
        }
        assert_eq!(objects(&folder, "log"), before);
    }
}

#[test]
fn a_writer_is_fenced_even_if_the_fence_is_lost() {
    for is_flushed in [false, true] {
        let (folder, first) = in_folder(StoreOptions::default());
        append_each(&first, 0..1);
        let second = open(&folder).unwrap();
        append_each(&second, 1..2);
        if is_flushed {
            second.flush().and_then(|()| second.vacuum(Duration::ZERO)).unwrap();
        }
        remove(&folder, "log", 2..3);
        assert_fails(first.append("t", [ids(2..3)]), Fenced, &["another process"]);
    }
}

#[test]
fn a_writer_that_has_lost_its_last_slot_can_still_flush_it() {
    let (folder, store) = in_folder(StoreOptions::default());
    append_each(&store, 0..2);
    remove(&folder, "log", 2..3);
    assert_fails(store.append("t", [ids(9..10)]), Corrupt, &["log/00000000000000000002"]);
    store.flush().unwrap();
    append_each(&store, 2..3);
    assert_has(&open(&folder).unwrap(), "t", 0..3);
}

#[test]
fn a_handle_notices_that_slots_that_it_read_were_lost_and_used_again() {
    let (folder, store) = in_folder(StoreOptions::default());
    append_each(&store, 0..3);
    remove(&folder, "log", 2..4);
    append_each(&open(&folder).unwrap(), 10..11);
    assert_fails(store.table("t"), Corrupt, &["log/00000000000000000003", "replaced"]);
    assert_fails(store.flush(), Corrupt, &["replaced"]);
    assert_fails(store.append("t", [ids(3..4)]), Fenced, &[]);
}

#[test]
fn verify_does_not_trust_the_lists_that_its_handle_has_read() {
    let (folder, store) = in_folder(StoreOptions::default());
    (0..17).for_each(|id| _ = commit(&store, id..id + 1).unwrap());
    assert_has(&store, "t", 0..17);
    fs::remove_file(&objects(&folder, "lists")[0]).unwrap();
    assert_problem(&store, "lists/");
    assert_fails(open(&folder).unwrap().vacuum(Duration::ZERO), Corrupt, &["lists/", "missing"]);
    assert_eq!(objects(&folder, "data").len(), 17);
}

/// A table of files with equal sizes and statistics, and other rows.
fn stage_twins(store: &Store, count: i64) -> Vec<StagedFiles> {
    // Numbers that no encoding shrinks.
    let values = |id| vec![i64::MIN, 0x1234_5678_9abc_def1 + id, i64::MAX];
    let rows = |id| batch([("id", array(arrow_array::Int64Array::from(values(id))))]);
    Vec::from_iter((0..count).map(|id| store.stage("t", reader(rows(id))).unwrap()))
}

/// Copies a data file over another of the same size.
fn swap_data_file(folder: &TempDir) {
    let files = objects(folder, "data");
    let size = |at: usize| fs::metadata(&files[at]).unwrap().len();
    let twin = (1..files.len()).find(|&at| size(at) == size(0)).unwrap();
    fs::copy(&files[0], &files[twin]).unwrap();
}

#[test]
fn a_swapped_data_file_is_caught_by_every_reader() {
    let (folder, store) = in_folder(StoreOptions::default());
    store.commit(&stage_twins(&store, 2), None).unwrap();
    swap_data_file(&folder);
    let words = ["data/", "is not the file"];
    let table = store.table("t").unwrap();
    assert_fails(table.read(TableQuery::new()), Corrupt, &words);
    let splits = table.splits(&TableQuery::new(), 3).unwrap();
    let read = |split: &Table| store.table_from_bytes(&split.to_bytes())?.read(TableQuery::new());
    assert_fails(splits.iter().map(read).collect::<Result<Vec<_>>>(), Corrupt, &words);
    assert_fails(store.compact("t"), Corrupt, &words);
    assert_problem(&store, words[1]);
}

#[test]
fn a_swapped_data_file_of_the_first_release_is_caught_by_its_statistics() {
    let (folder, store) = crate::golden::open_a_copy();
    swap_data_file(&folder);
    assert_problem(&store, "is not the file");
}

#[test]
fn staged_files_that_are_lost_or_swapped_are_refused() {
    let lose = |folder: &TempDir| fs::remove_file(objects(folder, "data").last().unwrap()).unwrap();
    let cut = |folder: &TempDir| fs::write(&objects(folder, "data")[0], "cut short").unwrap();
    for damage in [lose, cut, swap_data_file] {
        for count in [2, 40] {
            let (folder, store) = in_folder(StoreOptions::default());
            store.append("t", [ids(0..1)]).unwrap();
            let staged = stage_twins(&store, count);
            damage(&folder);
            assert_fails(store.commit(&staged, Some("job")), Corrupt, &["data/"]);
            let replaced =
                store.replace_staged("t", &Partitions::all(), &staged, Default::default());
            assert_fails(replaced, Corrupt, &["data/"]);
            assert_has(&store, "t", 0..1);
        }
    }
}

#[test]
fn a_commit_can_be_repeated_after_its_files_were_merged_and_deleted() {
    let (_folder, store) = in_folder(StoreOptions::default());
    let staged = stage_twins(&store, 2);
    store.commit(&staged, None).unwrap();
    store.compact("t").and_then(|_| store.vacuum(Duration::ZERO)).unwrap();
    store.commit(&staged, None).unwrap();
    assert_eq!(store.table("t").unwrap().num_rows(), 6);
}

#[test]
fn slots_and_manifests_of_another_store_are_caught() {
    let twin = || {
        let (folder, store) = in_folder(StoreOptions::default());
        append_each(&store, 0..2);
        folder
    };
    for (name, numbers) in [("log", 0..1), ("log", 2..3), ("log", 0..3), ("manifest", 2..3)] {
        let [folder, other] = [twin(), twin()];
        for key in numbers.map(|number| format!("{name}/{number:020}")) {
            fs::copy(other.path().join(&key), folder.path().join(&key)).unwrap();
        }
        let store = open(&folder).unwrap();
        assert_fails(store.table("t"), Corrupt, &["another store"]);
        assert_problem(&store, "another store");
    }
}
