//! A store's failures end in a retry or in a clear error.

use std::io::ErrorKind::{Other, StaleNetworkFileHandle, TimedOut, UnexpectedEof};
use std::time::Duration;

use arrow_array::RecordBatch;
use bifolio::*;

use super::store::{Fault, TestStore};
use crate::support::*;

fn source() -> RecordBatch {
    batch([("a", noise(0, 60_000)), ("b", noise(1, 60_000))])
}

fn impatient() -> RemoteOptions {
    RemoteOptions::default()
        .timeout(Duration::from_millis(400))
        .part_bytes(100_000)
        .request_bytes(100_000)
}

fn upload(store: &TestStore) -> Result<()> {
    let mut writer = FileWriter::create(
        store.location(impatient()),
        source().schema(),
        WriterOptions::default(),
    )?;
    writer.write(&source())?;
    writer.finish().map(drop)
}

#[test]
fn a_read_that_fails_for_a_while_is_retried_and_one_that_keeps_failing_is_reported() {
    let bytes = write(&[source()], WriterOptions::default());
    for (fault, kind, cause) in [
        (Fault::Hang, TimedOut, "timed out"),
        (Fault::ServerError, Other, "503"),
        (Fault::ShortRead, UnexpectedEof, "bytes of"),
    ] {
        let store = TestStore::holding(bytes.clone());
        store.log().faults.extend([Some(fault), None, Some(fault), Some(fault)]);
        let file = FileReader::open(store.location(impatient()), ReaderOptions::default()).unwrap();
        assert_eq!(read(&file, Query::new()), source());

        store.log().faults.extend([Some(fault); 1000]);
        let mut batches = file.scan(Query::new()).unwrap();
        assert_fails(
            batches.by_ref().collect::<Result<Vec<_>>>(),
            ErrorKind::Io(kind),
            &["file.bfo", cause],
        );
        assert!(batches.next().is_none());
    }
}

#[test]
fn a_request_to_a_callers_store_may_outlast_the_timeout_while_data_arrives() {
    let location = TestStore::default().location(impatient());
    let listing = location.request(|_, _| async {
        for _page in 0..20 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    });
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(listing).unwrap();
}

#[test]
fn a_file_that_is_replaced_while_open_gives_an_error() {
    let store = TestStore::holding(write(&[source()], WriterOptions::default()));
    let file = FileReader::open(store.location(impatient()), ReaderOptions::default()).unwrap();
    store.replace(write(
        &[batch([("a", noise(2, 60_000)), ("b", noise(3, 60_000))])],
        WriterOptions::default(),
    ));
    assert_fails(file.read(Query::new()), ErrorKind::Io(StaleNetworkFileHandle), &["replaced"]);
}

#[test]
fn an_upload_goes_in_equal_parts_a_few_at_a_time() {
    let store = TestStore::default();
    store.log().delay = Duration::from_millis(20);
    upload(&store).unwrap();
    assert!(store.content() == Some(write(&[source()], WriterOptions::default())));
    let log = store.log();
    assert!(
        log.parts.len() == 10 && log.parts[..9] == [100_000; 9] && log.most_in_flight <= 3,
        "{log:?}"
    );
}

#[test]
fn a_failed_or_abandoned_upload_is_aborted_and_leaves_the_older_object() {
    // The requests are the start, ten parts and the completion.
    for (request, fault, kind) in [
        (1, Fault::ServerError, Other),
        (6, Fault::Hang, TimedOut),
        (11, Fault::ServerError, Other),
    ] {
        let store = TestStore::holding(b"older".to_vec());
        store.log().faults.extend(vec![None; request].into_iter().chain([Some(fault)]));
        assert_fails(upload(&store), ErrorKind::Io(kind), &["file.bfo"]);
        assert_eq!((store.content().unwrap(), store.log().aborts), (b"older".to_vec(), 1));
    }
    let (store, eager) = (TestStore::default(), WriterOptions::default().memory_budget(100_000));
    let mut writer =
        FileWriter::create(store.location(impatient()), source().schema(), eager).unwrap();
    writer.write(&source()).unwrap();
    drop(writer);
    assert_eq!((store.content(), store.log().aborts), (None, 1));
}
