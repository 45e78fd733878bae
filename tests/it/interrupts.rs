//! Blocking calls stop when they are told to, wherever they have got to.

use std::cell::Cell;
use std::io::ErrorKind::Interrupted;

use bifolio::ErrorKind::Io;
use bifolio::*;

use crate::support::*;

/// Runs `work`, and interrupts it once it has asked that many times.
fn stopped_after<T>(checks: usize, work: impl FnOnce() -> T) -> T {
    let asked = Cell::new(0);
    interruptible(move || asked.replace(asked.get() + 1) >= checks, work)
}

fn on_this_thread(rows: usize) -> FileReader {
    let bytes = write(&[batch([("n", noise(1, rows))])], WriterOptions::default());
    FileReader::from_bytes(bytes, ReaderOptions::default().threads(1)).unwrap()
}

#[test]
fn a_search_that_matches_nothing_stops_reading() {
    let file = on_this_thread(1_000_000);
    let query = || Query::new().filter(column("n").eq(12));
    let mut batches = file.scan(query()).unwrap();
    assert_fails(stopped_after(12, || batches.next().unwrap()), Io(Interrupted), &["interrupted"]);
    assert!(batches.next().is_none());
    assert!(file.io_stats().bytes < file.size() / 2);
    assert_eq!(file.read(query()).unwrap(), []);
}

#[test]
fn binding_a_huge_filter_and_verifying_stop() {
    let file = on_this_thread(1_000_000);
    let alternatives = Filter::any((0..1000).map(|n| column("n").eq(2 * n)));
    for filter in [alternatives, column("n").is_in(0..64_000)] {
        let scan = stopped_after(500, || file.scan(Query::new().filter(filter)));
        assert_fails(scan, Io(Interrupted), &[]);
    }
    assert_fails(stopped_after(5, || file.verify()), Io(Interrupted), &[]);
    assert!(file.verify().unwrap().is_empty());
}

#[test]
fn an_interrupted_writer_has_failed() {
    let rows = batch([("n", counting(1_000_000))]);
    let mut writer = FileWriter::try_new(Vec::new(), rows.schema(), Default::default()).unwrap();
    assert_fails(stopped_after(5, || writer.write(&rows)), Io(Interrupted), &[]);
    assert!(writer.finish().unwrap_err().to_string().contains("interrupted"));
}

#[test]
fn an_inner_call_gives_way_to_the_outer_one_again() {
    stopped_after(0, || {
        interruptible(|| false, check_interrupt).unwrap();
        assert_fails(check_interrupt(), Io(Interrupted), &[]);
    });
    check_interrupt().unwrap();
}
