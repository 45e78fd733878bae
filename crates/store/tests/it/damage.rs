//! A store that has lost or damaged an object gives an error, never other rows.

use std::fs;
use std::time::Duration;

use bifolio_store::*;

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
        let mut paths = Vec::from_iter(
            fs::read_dir(folder.path().join(name)).unwrap().map(|e| e.unwrap().path()),
        );
        paths.sort();
        // The log starts with a fence. Nothing can tell of a lost slot that was its last.
        let (path, other) = (&paths[usize::from(name == "log")], paths.last().unwrap());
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
