//! Exact versions, tags, restores, and replaces with a condition or a new schema.

use std::time::Duration;

use arrow_array::StringArray;
use bifolio::column;
use bifolio_store::ErrorKind::{Conflict, InvalidInput, Vacuumed};
use bifolio_store::*;

use crate::support::*;

#[test]
fn an_exact_version_has_the_rows_that_were_in_the_log_wherever_they_go() {
    let (folder, store) = partitioned(["day"]);
    let mut seen = Vec::new();
    let mut check = || {
        let table = store.table("t").unwrap();
        seen.push((table.exact_version().to_string(), ids_in(&table, TableQuery::new())));
        let reader = Store::open(folder.path(), StoreOptions::default().read_only(true)).unwrap();
        for (version, ids) in &seen {
            assert_eq!(
                &ids_in(&reader.table_as_of("t", version.as_str()).unwrap(), TableQuery::new()),
                ids
            );
        }
    };
    for first in [0, 10, 20] {
        store.append("t", [days(first, &[2, 1, 2])]).unwrap();
        check();
    }
    store
        .replace(
            "t",
            &Partitions::all().value("day", 1),
            reader(days(30, &[1])),
            Default::default(),
        )
        .unwrap();
    check();
    store.append("t", [days(40, &[2, 3])]).and_then(|()| store.flush()).unwrap();
    check();
    store.delete("t", column("id").lt(11)).and_then(|_| store.compact("t")).unwrap();
    check();

    let (version, ids) = &seen[1];
    store.tag_as_of("t", "early", version).unwrap();
    store.vacuum(Duration::ZERO).unwrap();
    assert_fails(store.table_as_of("t", version.as_str()), Vacuumed, &[]);
    store.restore("t", "early").unwrap();
    let mut ids = ids.clone();
    ids.sort_unstable();
    assert_eq!(sorted_ids(&store, TableQuery::new()), ids);
}

#[test]
fn a_tag_outlasts_vacuums_until_it_is_dropped() {
    let (folder, store) = in_folder(StoreOptions::default());
    (0..20).for_each(|id| _ = commit(&store, id..id + 1).unwrap());
    store.delete("t", column("id").eq(3)).unwrap();
    store.append("t", [ids(20..21)]).unwrap();
    store.tag("t", "a tag/../").unwrap();
    let version = store.tags("t").unwrap()["a tag/../"];
    store.rename_columns("t", [("id", "key")]).and_then(|()| store.compact("t")).unwrap();
    store.vacuum(Duration::ZERO).unwrap();

    let tagged = open(&folder).unwrap().table_as_of("t", "a tag/../").unwrap();
    let tagged = store.table_from_bytes(&tagged.to_bytes()).unwrap();
    assert_eq!(ids_in(&tagged, TableQuery::new()), Vec::from_iter((0..21).filter(|&id| id != 3)));
    assert_eq!((tagged.version(), tagged.exact_version()), (version, "a tag/../".into()));
    assert_fails(store.tag("t", "a tag/../"), InvalidInput, &["already"]);
    assert_fails(store.tag("t", "17"), InvalidInput, &["version"]);
    assert_fails(store.tag("t", "@noon"), InvalidInput, &["version"]);
    assert_fails(store.table_as_of("t", "typo"), InvalidInput, &["no tag \"typo\""]);

    store.drop_tag("t", "a tag/../").and_then(|()| store.vacuum(Duration::ZERO)).unwrap();
    assert_eq!(objects(&folder, "data").len(), 1);
}

#[test]
fn a_restore_brings_back_rows_and_columns_and_can_be_undone() {
    let (_folder, store) = in_folder(StoreOptions::default());
    // Enough for a list, whose entries the compaction then hides.
    (0..20).for_each(|id| _ = commit(&store, id..id + 1).unwrap());
    let early = store.table("t").unwrap().version();
    store.compact("t").and_then(|_| store.rename_columns("t", [("id", "key")])).unwrap();
    store.append("t", [notes(&[(99, "late")])]).unwrap();
    let late = store.table("t").unwrap().exact_version();
    let late_rows = rows_of(&store);
    store.tag("t", "late").unwrap();

    store.restore("t", early).unwrap();
    assert_has(&store, "t", 0..20);
    store.restore("t", late).unwrap();
    assert_eq!(rows_of(&store), late_rows);

    store.drop_table("t").and_then(|()| store.restore("t", early)).unwrap();
    assert!(store.tags("t").unwrap().is_empty());
    store.vacuum(Duration::ZERO).unwrap();
    assert_has(&store, "t", 0..20);
    assert_fails(store.restore("t", early), Vacuumed, &[]);
}

#[test]
fn a_conditional_replace_drops_nothing_that_came_since_its_snapshot() {
    let (folder, store) = partitioned(["day"]);
    store.append("t", [days(0, &[1, 2])]).unwrap();
    let other = open(&folder).unwrap();
    let replace = |snapshot: &Table| {
        let options = ReplaceOptions::default().if_unchanged(snapshot);
        other.replace("t", &Partitions::all().value("day", 1), reader(days(50, &[1])), options)
    };
    let changes: [&dyn Fn() -> Result<()>; 4] = [
        &|| store.append("t", [days(5, &[1])]),
        &|| store.update("t", column("id").eq(5), |_| Ok(ids(6..7))).map(drop),
        &|| store.delete("t", column("id").eq(6)).map(drop),
        &|| store.rename_columns("t", [("id", "id")]),
    ];
    for change in changes {
        let snapshot = other.table("t").unwrap();
        change().unwrap();
        assert_fails(replace(&snapshot), Conflict, &["changed since"]);
    }

    let snapshot = other.table("t").unwrap();
    store
        .append("t", [days(7, &[2])])
        .and_then(|()| store.flush())
        .and_then(|()| store.compact("t"))
        .unwrap();
    replace(&snapshot).unwrap();
    assert_eq!(sorted_ids(&store, TableQuery::new()), [1, 7, 50]);
    store.append("u", [days(0, &[1])]).unwrap();
    assert_fails(replace(&store.table("u").unwrap()), InvalidInput, &["another table"]);
}

#[test]
fn a_replace_can_bring_a_new_schema() {
    let (folder, writer) = in_folder(StoreOptions::default());
    writer.append("t", [notes(&[(1, "a")])]).unwrap();
    let other = open(&folder).unwrap();
    let texts = || reader(batch([("id", array(StringArray::from(vec!["one"])))]));
    let options = || ReplaceOptions::default().new_schema(true);
    assert_fails(
        other.replace("t", &Partitions::all(), texts(), Default::default()),
        InvalidInput,
        &["id"],
    );
    assert_fails(
        other.replace("t", &Partitions::all().value("id", 1), texts(), options()),
        InvalidInput,
        &["all of it"],
    );
    other.replace("t", &Partitions::all(), texts(), options()).unwrap();
    assert_fails(writer.append("t", [notes(&[(2, "b")])]), InvalidInput, &["\"id\""]);
    assert_eq!(rows_of(&writer), ["one"]);
}
