//! A handle changes only the store that it opened, and a vacuum deletes only what that wrote.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatchIterator;
use bifolio::Location;
use bifolio::object_store::memory::InMemory;
use bifolio::object_store::{ObjectStore, ObjectStoreExt};
use bifolio_store::ErrorKind::{Corrupt, Fenced, InvalidInput};
use bifolio_store::*;
use futures::TryStreamExt;
use futures::executor::block_on;
use tempfile::TempDir;

use crate::support::*;

enum Place {
    Folder(TempDir),
    Bucket(Arc<InMemory>),
}

impl Place {
    fn each() -> [Self; 2] {
        [Self::Folder(tempfile::tempdir().unwrap()), Self::Bucket(Arc::default())]
    }

    fn open_with(&self, options: StoreOptions) -> Store {
        match self {
            Self::Folder(folder) => Store::open(folder.path(), options),
            Self::Bucket(bucket) => {
                Store::open(Location::in_store(bucket.clone(), "".into()), options)
            }
        }
        .unwrap()
    }

    fn open(&self) -> Store {
        self.open_with(StoreOptions::default())
    }

    fn keys(&self) -> BTreeSet<String> {
        fn walk(path: &std::path::Path, key: String) -> Vec<String> {
            let Ok(entries) = fs::read_dir(path) else { return vec![key[1..].into()] };
            let within = |entry: fs::DirEntry| {
                walk(&entry.path(), format!("{key}/{}", entry.file_name().display()))
            };
            entries.map(Result::unwrap).flat_map(within).collect()
        }
        match self {
            Self::Folder(folder) => walk(folder.path(), String::new()).into_iter().collect(),
            Self::Bucket(bucket) => {
                let keys = bucket.list(None).map_ok(|object| object.location.to_string());
                block_on(keys.try_collect()).unwrap()
            }
        }
    }

    fn put(&self, key: &str) {
        let content = "something that is longer than a fence of the log";
        match self {
            Self::Folder(folder) => {
                let path = folder.path().join(key);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, content).unwrap();
            }
            Self::Bucket(bucket) => _ = block_on(bucket.put(&key.into(), content.into())).unwrap(),
        }
    }

    fn delete_all(&self) {
        for key in self.keys() {
            match self {
                Self::Folder(folder) => fs::remove_file(folder.path().join(key)).unwrap(),
                Self::Bucket(bucket) => block_on(bucket.delete(&key.into())).unwrap(),
            }
        }
    }
}

/// Commits files, and then appends one row.
fn fill(store: &Store, first: i64, files: i64) {
    (first..first + files).for_each(|id| _ = commit(store, id..id + 1).unwrap());
    store.append("t", [ids(first + files..first + files + 1)]).unwrap();
}

type Write = fn(&Store, &[StagedFiles]) -> Result<()>;

const WRITES: [Write; 13] = [
    |store, _| store.append("t", [ids(7..8)]),
    |store, _| store.append("new", [ids(7..8)]),
    |store, _| store.append("t", [ids(0..100_000)]),
    |store, _| store.flush(),
    |store, _| store.close(),
    |store, _| store.stage("t", reader(ids(7..8))).map(drop),
    |store, staged| store.commit(staged, None).map(drop),
    |store, staged| {
        store.replace_staged("t", &Partitions::all(), staged, Default::default()).map(drop)
    },
    |store, _| {
        store.replace("t", &Partitions::all(), reader(ids(7..8)), Default::default()).map(drop)
    },
    |store, _| store.compact("t").map(drop),
    |store, _| store.vacuum(Duration::ZERO).map(drop),
    |store, _| store.create_table("new", TableOptions::default()),
    |store, _| store.declare_valid_through("t", &Partitions::all(), std::time::UNIX_EPOCH),
];

#[test]
fn a_handle_on_a_store_that_was_deleted_or_made_again_writes_nothing() {
    let check = |place: Place, files: Option<i64>, write: Write| {
        let old = place.open_with(StoreOptions::default().memory_budget(1 << 20));
        fill(&old, 0, 2);
        let staged = [old.stage("t", reader(ids(7..8))).unwrap()];
        place.delete_all();
        if let Some(files) = files {
            fill(&place.open(), 100, files);
        }

        let before = place.keys();
        let kind = if files.is_some() { Fenced } else { Corrupt };
        assert_fails(write(&old, &staged), kind, &["deleted"]);
        assert_fails(old.table("t"), kind, &["deleted"]);
        assert_eq!(place.keys(), before);
    };
    // The new store is absent, behind the old one, level with it, or ahead.
    for files in [None, Some(1), Some(2), Some(4)] {
        // Side by side, as the probe of a new bucket waits for a second.
        std::thread::scope(|scope| {
            for write in WRITES {
                for place in Place::each() {
                    scope.spawn(move || check(place, files, write));
                }
            }
        });
    }
}

#[test]
fn what_an_old_store_handed_out_is_refused_by_a_new_one() {
    for place in Place::each() {
        let old = place.open();
        fill(&old, 0, 2);
        let staged = [old.stage("t", reader(ids(7..8))).unwrap()];
        let snapshot = old.table("t").unwrap();
        place.delete_all();
        let new = place.open();
        fill(&new, 100, 2);

        assert_fails(new.commit(&staged, None), InvalidInput, &["another store"]);
        let replaced = new.replace_staged("t", &Partitions::all(), &staged, Default::default());
        assert_fails(replaced, InvalidInput, &["another store"]);
        assert_fails(new.table_from_bytes(&snapshot.to_bytes()), InvalidInput, &["another store"]);
        assert_fails(snapshot.read(TableQuery::new()), Fenced, &["made again"]);
        assert_has(&new, "t", 100..103);
    }
}

#[test]
fn a_file_that_is_under_way_does_not_stay_in_a_store_that_was_made_again() {
    for place in Place::each() {
        let old = place.open();
        fill(&old, 0, 4);
        let rows = [0, 1].into_iter().map(|id| {
            if id == 1 {
                place.delete_all();
                place.open();
            }
            Ok(ids(id..id + 1))
        });
        let staged = old.stage("t", RecordBatchIterator::new(rows, ids(0..0).schema()));
        assert_fails(staged, Fenced, &["made again"]);
        assert!(place.keys().iter().all(|key| !key.starts_with("data/")));
    }
}

#[test]
fn a_writer_does_not_flush_by_itself_into_a_store_that_was_made_again() {
    for place in Place::each() {
        let old = place.open_with(StoreOptions::default().flush_after(Duration::from_secs(3)));
        fill(&old, 0, 0);
        place.delete_all();
        place.open();
        let before = place.keys();
        // On a slow machine it has flushed already.
        eventually(|| {
            let stats = old.stats();
            stats.flush_error.is_some() || stats.active.rows + stats.pending.rows == 0
        });
        assert_eq!(place.keys(), before);
    }
}

#[test]
fn the_files_of_others_are_neither_deleted_nor_believed() {
    let random = "0123456789abcdef0123456789abcdef";
    let mut foreign = Vec::new();
    for number in [1, 99].map(|number| format!("{number:020}")) {
        for folder in ["manifest", "floor", "log", "lists", "data"] {
            let names = [
                format!("{number}.bak"),
                format!("{number}-notes.txt"),
                format!("{number}-mine.bfo"),
                format!("{number}0"),
                format!("+{}", &number[1..]),
                format!("{number}-{}.bfo", random.to_uppercase()),
                format!("{number}-{random}.bfo.bak"),
                format!("backup/{number}"),
                format!("backup/{number}-{random}.bfo"),
                format!(".bifolio-{number}"),
                format!(".bifolio-notes-{number}.tmp"),
            ];
            foreign.extend(names.map(|name| format!("{folder}/{name}")));
        }
        foreign.push(format!("data/{number}"));
        foreign.push(format!("lists/{number}-{random}.bfo"));
        foreign.push(format!("manifest/{number}-{random}"));
        foreign.push(format!("data/{number}-{random}.bfo/inside"));
    }
    for place in Place::each() {
        foreign.iter().for_each(|key| place.put(key));
        place.put("data/.bifolio-Ab3dE9.tmp");
        let store = place.open();
        fill(&store, 0, 20);
        store.flush().and_then(|()| store.compact("t")).unwrap();

        let before = place.keys();
        let done = store.vacuum(Duration::ZERO).unwrap();
        let after = place.keys();
        assert!(foreign.iter().all(|key| after.contains(key)));
        assert!(!after.contains("data/.bifolio-Ab3dE9.tmp"));
        assert_eq!(done.objects, before.difference(&after).count());
        assert_has(&place.open(), "t", 0..21);
        assert!(store.verify().unwrap().is_empty());
    }
}
