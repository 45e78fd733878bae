//! Whole stories, each in a folder and on an S3 server.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use bifolio::{Location, ReaderOptions, column};
use bifolio_store::*;

use crate::support::*;

type Open<'a> = &'a (dyn Fn(StoreOptions) -> Store + Sync);

fn s3(prefix: &str) -> Location {
    let options = [
        ("aws_endpoint", std::env::var("BIFOLIO_TEST_S3").unwrap()),
        ("aws_allow_http", "true".into()),
        ("aws_access_key_id", "test".into()),
        ("aws_secret_access_key", "testsecret".into()),
    ];
    let url = format!("s3://bifolio/stores/{}/{prefix}", std::process::id());
    Location::parse(&url, &options.map(|(key, value)| (key.into(), value))).unwrap()
}

macro_rules! everywhere {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            use super::*;

            #[test]
            fn in_a_folder() {
                let folder = tempfile::tempdir().unwrap();
                $scenario(&|options| Store::open(folder.path().join("new/store"), options).unwrap());
            }

            #[test]
            #[ignore = "needs an S3 server: run it through scripts/with-s3"]
            fn on_s3() {
                $scenario(&|options| Store::open(s3(stringify!($scenario)), options).unwrap());
            }
        }
    )*};
}
everywhere!(
    rows_are_visible_at_once_and_outlive_their_writer,
    snapshots_have_each_row_once_while_blocks_rotate,
    a_second_writer_fences_the_first,
    bulk_writers_commit_once_beside_the_streaming_one,
    upkeep_keeps_what_is_retained_and_no_more,
    racing_commits_all_land,
);

fn usual() -> StoreOptions {
    StoreOptions::default()
}

fn rows_are_visible_at_once_and_outlive_their_writer(open: Open) {
    let writer = open(usual());
    let outsider = open(usual().read_only(true));
    for start in [0, 10, 20] {
        writer.append("../t 'é'", [ids(start..start + 10)]).unwrap();
        assert_has(&writer, "../t 'é'", 0..start + 10);
        assert_has(&outsider, "../t 'é'", 0..start + 10);
    }
    assert_eq!(
        (writer.stats().active.rows, writer.table("../t 'é'").unwrap().num_files()),
        (30, 0)
    );
    drop(writer);
    assert_fails(outsider.append("t", [ids(0..1)]), ErrorKind::InvalidInput, &["read-only"]);

    let next = open(usual());
    next.append("../t 'é'", [ids(30..35), ids(35..40)]).unwrap();
    next.close().unwrap();
    assert_fails(next.append("t", [ids(0..1)]), ErrorKind::InvalidInput, &["closed"]);
    assert_has(&outsider, "../t 'é'", 0..40);
    let table =
        open(usual().reading(ReaderOptions::default().mmap(true))).table("../t 'é'").unwrap();
    assert_eq!((table.num_files(), table.num_logged_rows()), (1, 0));
    assert_eq!(ids_in(&table, TableQuery::new().filter(column("id").ge(5)).limit(2)), [5, 6]);
    assert_eq!(outsider.stats().active, Held::default());
    assert_fails(outsider.table("u"), ErrorKind::InvalidInput, &["no table \"u\""]);
}

fn snapshots_have_each_row_once_while_blocks_rotate(open: Open) {
    let writer = open(usual().flush_after(Duration::from_millis(10)));
    writer.append("t", [ids(0..1)]).unwrap();
    let acknowledged = AtomicI64::new(1);
    let others = [open(usual().read_only(true)), open(usual())];
    std::thread::scope(|scope| {
        let appending = scope.spawn(|| {
            for start in (1..241).step_by(4) {
                let receipts =
                    [0, 2].map(|at| writer.submit("t", [ids(start + at..start + at + 2)]));
                receipts.into_iter().try_for_each(|receipt| receipt?.wait()).unwrap();
                acknowledged.store(start + 4, SeqCst);
            }
        });
        while !appending.is_finished() {
            for store in [&writer, &others[0]] {
                let least = acknowledged.load(SeqCst);
                let seen = ids_in(&store.table("t").unwrap(), TableQuery::new());
                assert!(
                    seen.len() as i64 >= least && seen.iter().copied().eq(0..seen.len() as i64)
                );
            }
            others[1].flush().and_then(|()| others[1].compact("t")).unwrap();
        }
    });
    // By age alone.
    eventually(|| others[0].table("t").unwrap().num_logged_rows() == 0);
    assert_has(&others[0], "t", 0..241);
}

fn a_second_writer_fences_the_first(open: Open) {
    let first = open(usual());
    let second = open(usual());
    first.append("t", [ids(0..1)]).unwrap();
    assert_has(&second, "t", 0..1);
    first.append("t", [ids(1..2)]).unwrap();
    second.append("t", [ids(2..3)]).unwrap();
    second.flush().and_then(|()| second.vacuum(Duration::ZERO)).unwrap();
    for _ in 0..2 {
        assert_fails(first.append("t", [ids(7..8)]), ErrorKind::Fenced, &["another process"]);
    }
    assert_has(&first, "t", 0..3);
    first.close().unwrap();

    open(usual()).append("t", [ids(3..4)]).unwrap();
    drop(second.submit("t", [ids(7..8)]).unwrap());
    assert_fails(second.close(), ErrorKind::Fenced, &["nobody waited for"]);
    assert_has(&second, "t", 0..4);
}

fn bulk_writers_commit_once_beside_the_streaming_one(open: Open) {
    let writer = open(usual());
    let worker = open(usual());
    let driver = open(usual());
    writer.append("t", [ids(20..21)]).unwrap();
    let stage = |range| {
        let sent = worker.stage("t", reader(ids(range))).unwrap().to_bytes();
        StagedFiles::from_bytes(&sent).unwrap()
    };
    let parts = [stage(0..5), stage(5..10)];
    let again = [stage(0..10)];
    let other = [stage(10..20)];
    let all = [&parts[..], &other].concat();
    assert_has(&writer, "t", 20..21);
    let (_folder, elsewhere) = in_folder(usual());
    let elsewhere = elsewhere.commit(&parts, None);
    assert_fails(elsewhere, ErrorKind::InvalidInput, &["another store"]);
    for (staged, token) in [
        (&parts[..], Some("job")),
        (&again, Some("job")),
        (&other, None),
        (&all, Some("another job")),
    ] {
        driver.commit(staged, token).unwrap();
    }
    writer.append("t", [ids(21..22)]).unwrap();
    assert_has(&writer, "t", 0..22);

    driver.commit(&[worker.stage("u", reader(ids(0..1))).unwrap()], Some("job")).unwrap();
    assert_has(&writer, "u", 0..1);

    let too_slow = [stage(50..60)];
    driver.vacuum(Duration::ZERO).unwrap();
    assert_fails(driver.commit(&too_slow, None), ErrorKind::Vacuumed, &["stage them again"]);
    driver.commit(&[stage(0..10)], Some("job")).unwrap();
    assert_has(&writer, "t", 0..22);
}

fn upkeep_keeps_what_is_retained_and_no_more(open: Open) {
    let store = open(usual());
    for start in 0..20 {
        store.append("t", [ids(10 * start..10 * start + 10)]).and_then(|()| store.flush()).unwrap();
    }
    let before = store.table("t").unwrap();
    // One that has been read may still have all of its small files in memory.
    let unread = open(usual().read_only(true)).table("t").unwrap();
    let one_row = TableQuery::new().filter(column("id").eq(77));
    assert_eq!((ids_in(&before, one_row), before.io_stats().files), (vec![77], 1));

    let done = store.compact("t").unwrap();
    assert_eq!((done.merged, done.written, store.table("t").unwrap().num_files()), (20, 1, 1));
    assert_eq!(store.vacuum(Duration::from_secs(3600)).unwrap().objects, 0);
    let history = store.history().unwrap();
    assert!(
        history[0].operation == "create" && history.iter().any(|c| c.operation.contains("compact"))
    );
    assert_eq!(ids_in(&store.table_at("t", 4).unwrap(), TableQuery::new()), Vec::from_iter(0..20));
    assert_eq!(ids_in(&before, TableQuery::new()).len(), 200);

    assert!(store.vacuum(Duration::ZERO).unwrap().objects > 40);
    assert_fails(unread.read(TableQuery::new()), ErrorKind::Vacuumed, &["version 22"]);
    assert_fails(store.table_at("t", 4), ErrorKind::Vacuumed, &["version 4"]);
    assert_fails(store.table_at("t", 99), ErrorKind::InvalidInput, &["no version 99"]);
    assert_has(&open(usual().read_only(true)), "t", 0..200);
    assert!(store.history().unwrap().len() == 1 && store.verify().unwrap().is_empty());
}

fn racing_commits_all_land(open: Open) {
    let store = open(usual());
    std::thread::scope(|scope| {
        for start in [0, 5, 10, 15] {
            scope.spawn(move || {
                let own = open(usual());
                for id in start..start + 5 {
                    own.commit(&[own.stage("t", reader(ids(id..id + 1))).unwrap()], None).unwrap();
                }
            });
        }
    });
    let mut seen = ids_in(&store.table("t").unwrap(), TableQuery::new());
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..20));
}
