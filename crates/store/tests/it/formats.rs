//! A store stays in format 1 until something needs format 2.

use std::time::Duration;

use arrow_array::RecordBatch;
use bifolio::{Compatibility, column};
use bifolio_store::*;
use tempfile::TempDir;

use crate::golden::open_a_copy;
use crate::support::*;

/// The format in the header of the last object of a folder.
fn format_of_last(folder: &TempDir, name: &str) -> u8 {
    std::fs::read(objects(folder, name).last().unwrap()).unwrap()[4]
}

#[test]
fn all_that_the_first_release_could_do_keeps_format_1() {
    let (folder, store) = open_a_copy();
    store.append("bulk", [ids(4..5)]).and_then(|()| store.flush()).unwrap();
    let options = ReplaceOptions::default().if_unchanged(&store.table("bulk").unwrap());
    store.replace("bulk", &Partitions::all(), reader(ids(0..2)), options).unwrap();
    store.compact("events").and_then(|_| store.vacuum(Duration::ZERO)).unwrap();
    assert_eq!(store.delete("bulk", column("id").eq(99)).unwrap(), 0);
    assert!(store.rename_columns("bulk", [("typo", "x")]).is_err());
    assert!(store.tag_as_of("bulk", "v1", 9999).is_err());
    let formats = contents(&folder).into_iter().filter(|(key, _)| key.starts_with(['l', 'm']));
    assert!(formats.into_iter().all(|(key, bytes)| bytes[4] == 1 && !key.contains("copies")));
}

#[test]
fn the_first_edit_upgrades_a_released_store_and_keeps_all_of_it() {
    let edits: [fn(&Store) -> Result<()>; 6] = [
        |store| store.upgrade().map(|was_old| assert!(was_old)),
        |store| store.delete("bulk", column("id").eq(0)).map(drop),
        |store| store.rename_columns("bulk", [("note", "remark")]),
        |store| store.tag("bulk", "v1"),
        |store| store.create_index("bulk", "id"),
        |store| store.drop_table("bulk"),
    ];
    for edit in edits {
        let (folder, store) = open_a_copy();
        let describe = || {
            let any = TableQuery::new()
                .filter(column("region").is_null().or(!column("region").is_null()));
            let events = store.table("events").unwrap();
            let jobs = format!("{:?}", store.materializations().unwrap());
            (
                lines(&events, any.clone()),
                events.fingerprint(&any).unwrap(),
                events.availability().unwrap(),
                jobs,
            )
        };
        let before = describe();
        let writer = open(&folder).unwrap();
        writer.append("new", [days(0, &[1])]).unwrap();
        edit(&store).unwrap();
        assert_eq!([format_of_last(&folder, "manifest"), format_of_last(&folder, "log")], [2, 2]);
        assert!(describe() == before && !store.upgrade().unwrap());

        // A streaming writer of this release goes on.
        writer.append("new", [days(1, &[1])]).unwrap();
        store.vacuum(Duration::ZERO).unwrap();
        assert_has(&open(&folder).unwrap(), "new", 0..2);
        assert_eq!(format!("{:?}", store.verify()), "Ok([])");
    }
}

#[test]
fn a_store_for_the_first_release_refuses_edits() {
    let (folder, store) = in_folder(StoreOptions::default().compatibility(Compatibility::Release1));
    store.append("t", [ids(0..2)]).unwrap();
    let refused = [
        store.delete("t", column("id").eq(0)).map(drop),
        store.drop_table("t"),
        store.tag("t", "v1"),
        store.upgrade().map(drop),
    ];
    for result in refused {
        assert_fails(result, ErrorKind::Unsupported, &["format 2", "compatibility"]);
    }
    assert_eq!([format_of_last(&folder, "manifest"), format_of_last(&folder, "log")], [1, 1]);
}

#[test]
fn the_first_edit_notices_a_replace_that_came_since_it_read_the_table() {
    let (folder, store) = in_folder(StoreOptions::default().compatibility(Compatibility::Release1));
    store.append("t", [ids(0..0)]).unwrap();
    let mut has_replaced = false;
    let function = |rows: &RecordBatch| {
        if !std::mem::replace(&mut has_replaced, true) {
            store.replace("t", &Partitions::all(), reader(ids(5..6)), Default::default()).unwrap();
        }
        Ok(batch([("copy", rows.column(0).clone())]))
    };
    open(&folder).unwrap().add_columns("t", ["id"], function).unwrap();
    assert_eq!(rows_of(&store), ["5 5"]);
}
