//! Files, folders and the tables of a store in SQL.

use std::sync::Arc;

use bifolio::{FileWriter, Location, ReaderOptions, WriterOptions};
use bifolio_datafusion::{BifolioTable, enable_files};
use bifolio_store::PartitionColumn;
use datafusion::prelude::SessionContext;
use object_store::memory::InMemory;

use crate::support::*;

fn with_files() -> SessionContext {
    enable_files(session(), ReaderOptions::default(), Vec::new())
}

fn numbers(range: std::ops::Range<u32>) -> String {
    format!("SELECT value AS id, value % 10 AS digit FROM range({}, {})", range.start, range.end)
}

#[tokio::test]
async fn a_folder_is_split_pruned_limited_and_counted() {
    let folder = tempfile::tempdir().unwrap();
    let session = with_files();
    std::fs::create_dir(folder.path().join("more")).unwrap();
    write(folder.path().join("a.bfo"), &numbers(0..70_000)).await;
    write(folder.path().join("more/b.bfo"), &numbers(70_000..90_000)).await;
    write(folder.path().join("_unfinished.bfo"), &numbers(0..1)).await;
    std::fs::write(folder.path().join("notes.txt"), "no table").unwrap();
    let sql = |text: &str| text.replace("FOLDER", &format!("'{}/'", folder.path().display()));
    let plan = async |text: &str| show(&session, &format!("EXPLAIN {}", sql(text))).await;

    assert_eq!(
        show(&session, &sql("SELECT count(DISTINCT id), sum(id) FROM FOLDER")).await,
        "90000 4049955000"
    );
    assert!(
        plan("SELECT digit FROM FOLDER").await.contains("splits=3, rows=90000, projection=[digit]")
    );
    assert!(
        plan("SELECT digit FROM FOLDER WHERE id > 80000").await.contains("splits=1, rows=20000")
    );
    assert_eq!(show(&session, &sql("SELECT count(*) FROM FOLDER WHERE digit = 3")).await, "9000");
    assert_eq!(show(&session, &sql("SELECT count(*) FROM FOLDER WHERE id < 0")).await, "0");
    assert_eq!(show(&session, &sql("SELECT count(*) FROM FOLDER")).await, "90000");
    assert!(
        !plan("SELECT count(*) FROM FOLDER").await.contains("bifolio="),
        "statistics answer it"
    );
    assert!(plan("SELECT id FROM FOLDER WHERE digit = 3 LIMIT 2").await.contains("limit=2"));
    assert_eq!(
        show(&session, &sql("SELECT digit FROM FOLDER WHERE digit = 3 LIMIT 2 OFFSET 1")).await,
        "3; 3"
    );
    assert_eq!(
        show(&session, &sql("SELECT count(*) FROM (SELECT id FROM FOLDER LIMIT 50000)")).await,
        "50000"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn nothing_hidden_in_a_folder_is_touched() {
    use std::ffi::OsStr;
    use std::fs::{create_dir, write as put};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    let folder = tempfile::tempdir().unwrap();
    let at = |name: &[u8]| folder.path().join(OsStr::from_bytes(name));
    create_dir(at(b"_temporary")).unwrap();
    write(at(b"a.bfo"), &numbers(0..3)).await;
    write(at(b"_temporary/b.bfo"), &numbers(3..5)).await;
    symlink("gone", at(b".#a.bfo")).unwrap();
    symlink(".", at(b".snapshot")).unwrap();
    symlink("gone", at(b"_temporary/c.bfo")).unwrap();
    put(at(b"._\xff.bfo"), "no table").unwrap();
    put(at(b"notes \xff.txt"), "no table").unwrap();
    let ids = format!("SELECT id FROM '{}/'", folder.path().display());
    assert_eq!(show(&with_files(), &ids).await, "0; 1; 2");

    symlink("_temporary/b.bfo", at(b"linked.bfo")).unwrap();
    assert_eq!(show(&with_files(), &ids).await, "0; 1; 2; 3; 4");

    // To skip any of these could leave rows out, or give them twice.
    let links: [(&[u8], _, _); 3] = [
        (b"unmounted", "gone", "unmounted"),
        (b"again", ".", "again"),
        (b"\xff.bfo", "a.bfo", "UTF-8"),
    ];
    for (name, target, cause) in links {
        symlink(target, at(name)).unwrap();
        assert_refused(&with_files(), &ids, &[cause]).await;
        std::fs::remove_file(at(name)).unwrap();
    }
}

#[tokio::test]
async fn statistics_put_the_smaller_side_of_a_join_first() {
    let folder = tempfile::tempdir().unwrap();
    let session = with_files();
    let [large, small] = ["large.bfo", "small.bfo"].map(|name| folder.path().join(name));
    write(&large, &numbers(0..50_000)).await;
    write(&small, &numbers(0..5_000)).await;
    let join = format!(
        "EXPLAIN SELECT a.digit, b.digit FROM {large:?} a JOIN {small:?} b ON a.id = b.digit"
    );
    for (filter, first) in [("", "small"), ("WHERE a.id < 100", "large")] {
        let plan = show(&session, &format!("{join} {filter}")).await;
        let (_, sources) = plan.split_once("bifolio=").unwrap();
        assert!(sources.split(',').next().unwrap().contains(first), "{plan}");
    }
}

#[tokio::test]
async fn bounds_that_miss_some_rows_change_no_answer() {
    let cases = [
        ("(1, 30.0), (2, 20.0)", false, "30.0"),
        ("(1, 30.0), (2, 'NaN'::double), (3, 20.0)", true, "NaN"),
        ("(1, 30.0::float), (2, 20.0::float)", true, "30.0"),
    ];
    for (later, is_flushed, greatest) in cases {
        let lake = Lake::new([""; 0]);
        lake.append("id, price", "(8, 1.0), (9, 10.0)").await;
        lake.store.flush().unwrap();
        lake.append("id, price", later).await;
        if is_flushed {
            lake.store.flush().unwrap();
        }
        let top = "SELECT price FROM events WHERE price >= 10.0 ORDER BY price DESC LIMIT 1";
        assert_eq!(lake.show(top).await, greatest);
        let count = "SELECT count(DISTINCT price), count(DISTINCT id) FROM events \
                     WHERE price > 15.0 AND price < 50.0";
        assert_eq!(lake.show(count).await, "2 2");
    }
}

#[tokio::test]
async fn a_predicate_that_becomes_a_constant_still_counts() {
    let lake = Lake::new([""; 0]);
    lake.store.append("events", batches(&lake.session, "SELECT 7 AS x").await).unwrap();
    let both = "(SELECT x FROM events UNION ALL SELECT NULL)";
    for predicate in ["x IS NULL", "x IS NOT NULL", "x IS NULL OR x > 9"] {
        assert_eq!(lake.show(&format!("SELECT count(*) FROM {both} WHERE {predicate}")).await, "1");
    }
}

#[tokio::test]
async fn files_are_matched_by_their_column_names() {
    let folder = tempfile::tempdir().unwrap();
    let session = with_files();
    let all = format!("SELECT id, name, size FROM '{}/'", folder.path().display());
    assert_refused(&session, &all, &["no .bfo file"]).await;
    write(folder.path().join("a.bfo"), "SELECT 1 AS id, 'one' AS name").await;
    write(folder.path().join("b.bfo"), "SELECT 20 AS size, 2 AS id").await;
    assert_eq!(show(&session, &all).await, "1 one ; 2  20");
    assert_eq!(show(&session, &format!("{all} WHERE name IS NULL")).await, "2  20");
    assert_eq!(show(&session, &format!("{all} WHERE NOT size > 50")).await, "2  20");
    write(folder.path().join("c.bfo"), "SELECT 'three' AS id").await;
    assert_refused(&session, &all, &["\"id\"", "c.bfo", "Int64"]).await;
}

#[tokio::test]
async fn damage_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let session = with_files();
    let path = folder.path().join("a.bfo");
    write(&path, "SELECT random() AS x FROM range(10000)").await;
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[30_000] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    assert_refused(&session, &format!("SELECT sum(x) FROM {path:?}"), &["a.bfo", "checksum"]).await;
}

#[tokio::test]
async fn an_insert_adds_a_whole_file_to_a_folder_or_a_prefix() {
    let folder = tempfile::tempdir().unwrap();
    for place in [folder.path().into(), Location::in_store(Arc::new(InMemory::new()), "a/b".into())]
    {
        let first = batches(&session(), &numbers(0..3)).await.remove(0);
        let session = session();
        let mut writer = FileWriter::create(
            place.join("first #1.bfo"),
            first.schema(),
            WriterOptions::default(),
        )
        .unwrap();
        writer.write(&first).and_then(|()| writer.finish()).unwrap();
        for (name, location) in [("t", place.clone()), ("one", place.join("first #1.bfo"))] {
            let table = BifolioTable::from_files(location, ReaderOptions::default()).await.unwrap();
            session.register_table(name, Arc::new(table)).unwrap();
        }
        assert_eq!(show(&session, "INSERT INTO t SELECT id + 3, digit FROM t").await, "3");
        let failing = "INSERT INTO t SELECT 1 / (value - 90000), 0 FROM range(100000)";
        assert_refused(&session, failing, &["zero"]).await;
        assert_eq!(show(&session, "SELECT id FROM t").await, "0; 1; 2; 3; 4; 5");
        assert_refused(&session, "INSERT INTO one VALUES (1, 1)", &["folder"]).await;
        assert_refused(&session, "INSERT OVERWRITE t VALUES (1, 1)", &["takes no"]).await;
    }
}

#[tokio::test]
async fn an_insert_passes_the_gate_and_takes_no_range_index_along() {
    let folder = tempfile::tempdir().unwrap();
    let session = session();
    let rows = batches(&session, &numbers(0..3)).await.remove(0);
    let index =
        r#"{"index_columns": [{"kind": "range", "name": "n", "start": 5, "stop": 8, "step": 1}]}"#;
    for (name, labels) in [("pets", r#"["cat", "dog"]"#), ("others", r#"["dog", "cat"]"#)] {
        let label = format!(r#"{{"names": {labels}, "_type": "ClassLabel"}}"#);
        let features = format!(r#"{{"info": {{"features": {{"id": {label}}}}}}}"#);
        let metadata = [("pandas", index), ("huggingface", features.as_str())];
        let schema = Arc::new(rows.schema().as_ref().clone().with_metadata(metadata));
        let place = folder.path().join(name);
        std::fs::create_dir(&place).unwrap();
        let mut writer =
            FileWriter::create(place.join("first.bfo"), schema, WriterOptions::default()).unwrap();
        writer.write(&rows).and_then(|()| writer.finish()).unwrap();
        let table = BifolioTable::from_files(place, ReaderOptions::default()).await.unwrap();
        session.register_table(name, Arc::new(table)).unwrap();
    }
    assert_refused(&session, "INSERT INTO pets SELECT * FROM others", &["\"id\"", "ClassLabel"])
        .await;
    assert_eq!(show(&session, "INSERT INTO pets SELECT * FROM pets ORDER BY id DESC").await, "3");
    let has_index = |entry: std::io::Result<std::fs::DirEntry>| {
        let file = bifolio::FileReader::open(entry.unwrap().path(), ReaderOptions::default());
        file.unwrap().schema().unwrap().metadata()["pandas"].contains("range")
    };
    let files = std::fs::read_dir(folder.path().join("pets")).unwrap();
    assert_eq!(files.map(has_index).filter(|&has| has).count(), 1);
}

#[tokio::test]
async fn a_table_has_its_files_and_its_log_and_takes_inserts() {
    let lake = Lake::new(["day"]);
    lake.append("day, n", "(1, 10), (2, 20)").await;
    lake.store.flush().unwrap();
    lake.append("day, n, note", "(2, 21, 'late')").await;
    assert_eq!(lake.show("SELECT n, note FROM events WHERE day = 2").await, "20 ; 21 late");
    assert!(lake.show("EXPLAIN SELECT n FROM events WHERE day = 1").await.contains("rows=1,"));

    assert_eq!(lake.show("INSERT INTO events (day, n) VALUES (3, 30), (5, 50)").await, "2");
    assert_eq!(lake.store.table("events").unwrap().partitions().len(), 4);
    let version = lake.version();
    let failing = "INSERT INTO events (day, n) SELECT 1, 1 / (value - 90000) FROM range(100000)";
    assert_refused(&lake.session, failing, &["zero"]).await;
    assert_eq!(lake.version(), version);
    lake.show("INSERT OVERWRITE events SELECT * FROM events WHERE n > 20").await;
    assert_eq!(lake.show("SELECT n FROM events").await, "21; 30; 50");
    assert_refused(&lake.session, "SELECT * FROM missing", &["missing", "not found"]).await;
}

#[tokio::test]
async fn a_query_has_to_constrain_a_required_column() {
    let lake = Lake::new([PartitionColumn::from("day").required(true)]);
    lake.append("day, n", "(1, 10), (2, 20)").await;
    for sql in ["SELECT count(*) FROM events", "SELECT * FROM events WHERE n = 10 OR day = 1"] {
        assert_refused(&lake.session, sql, &["\"day\"", "required"]).await;
    }
    assert_eq!(lake.show("SELECT n FROM events WHERE day > 1").await, "20");
    assert_eq!(lake.show("SELECT n FROM events WHERE day > 7").await, "");
}
