//! `bifolio store`.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Float32Array, Int8Array, RecordBatch, TimestampSecondArray};
use bifolio_store::{Store, StoreOptions};

use crate::*;

const CONFLICT: i32 = 8;
const INGEST: [&str; 4] = ["store", "ingest", "s", "t"];
const CAT: [&str; 6] = ["store", "cat", "s", "t", "--format", "csv"];

/// Across schemas, a table's rows have no order.
fn sorted(csv: &str) -> Vec<&str> {
    let mut lines: Vec<_> = csv.lines().collect();
    lines.sort_unstable();
    lines
}

/// Sends `text`, and waits with the pipe open until the table has `rows`.
fn send(folder: &Folder, child: &mut Child, text: &str, rows: usize) {
    child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    let has_arrived = |_| {
        std::thread::sleep(Duration::from_millis(50));
        folder.run(&CAT).stdout.iter().filter(|byte| **byte == b'\n').count() == rows + 1
    };
    assert!((0..1200).any(has_arrived), "{text}");
}

#[test]
fn upkeep_goes_on_when_nobody_reads_its_report() {
    let folder = Folder::new(CSV);
    for table in ["s", "s", "t", "t"] {
        folder.prints(&["store", "ingest", "s", table, "a.bfo"]);
    }
    let (_, closed) = std::io::pipe().unwrap();
    succeeded(folder.command(&["store", "compact", "s"]).stdout(closed).output().unwrap());
    assert_eq!(folder.prints(&["store", "compact", "s", "t"]), "t: merged 0 files into 0\n");
}

#[test]
fn a_store_takes_files_and_is_looked_after() {
    let folder = Folder::new(CSV);
    let store = |arguments: &[&str]| folder.prints(&[&["store"], arguments].concat());
    store(&["ingest", "s", "t", "a.csv", "a.bfo"]);
    (0..2).for_each(|_| _ = store(&["ingest", "s", "t", "a.bfo", "--token", "monday"]));
    let listed = || {
        store(&["ls", "s"])
            .lines()
            .last()
            .unwrap()
            .split_whitespace()
            .take(5)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(listed(), "t 4 9 0 3");
    assert_eq!(store(&["compact", "s"]), "t: merged 3 files into 1\n");
    assert!(store(&["ls", "s", "--history"]).contains("compact 3 files"));
    let cat = ["cat", "s", "t", "--columns", "id", "--where", "price > 0", "--format", "csv"];
    assert_eq!(store(&cat), "id\n1\n1\n1\n");
    assert_eq!(store(&[&cat[..], &["--at", "2"]].concat()), "id\n1\n1\n");
    store(&["vacuum", "s", "--retain", "0s"]);
    folder.fails(&["store", "cat", "s", "t", "--at", "2"], CONFLICT, "removed by a vacuum");

    folder.write("other.csv", "id\nx\n");
    folder.fails(
        &["store", "ingest", "s", "t", "a.csv", "other.csv"],
        BAD_INPUT,
        "other.csv: line 2, column \"id\": \"x\" doesn't fit the column, which is Int64",
    );
    folder.fails(&["store", "compact", "typo"], STORAGE, "there is no store");
    assert_eq!(
        (listed().as_str(), store(&["verify", "s"]).as_str()),
        ("t 4 9 0 1", "s is sound\n")
    );
    fs::remove_dir_all(folder.path("s/data")).unwrap();
    folder.fails(&["store", "verify", "s"], DAMAGED, "s is damaged");
}

#[test]
fn a_store_takes_each_format_from_a_pipe() {
    let folder = Folder::new(CSV);
    let mut expected = "id\n".to_owned();
    for name in
        ["b.csv", "b.tsv.gz", "b.json", "b.jsonl", "b.parquet", "b.arrow", "b.bfo", "b.arrows"]
    {
        folder.prints(&["convert", "a.bfo", name]);
        let (_, told) = succeeded(folder.feed(&INGEST, folder.read(name)));
        assert!(told.contains("added 3 rows to t"), "{told}");
        expected += "1\n2\n3\n";
    }
    assert_eq!(
        sorted(&folder.prints(&[&CAT[..], &["--columns", "id"]].concat())),
        sorted(&expected)
    );
    let (_, told) = succeeded(folder.feed(&INGEST, folder.read("b.arrows").repeat(2)));
    assert!(told.starts_with("added 6 rows to t"), "{told}");
}

#[test]
fn text_takes_the_types_of_the_table_if_they_hold_it() {
    let folder = Folder::empty();
    let batch = RecordBatch::try_from_iter([
        ("small", Arc::new(Int8Array::from(vec![1])) as ArrayRef),
        ("ratio", Arc::new(Float32Array::from(vec![0.5]))),
        ("at", Arc::new(TimestampSecondArray::from(vec![0]))),
    ]);
    let store = Store::open(folder.path("s"), StoreOptions::default()).unwrap();
    store.append("t", [batch.unwrap()]).and(store.close()).unwrap();
    let ingest = [&INGEST[..], &["a.csv"]].concat();
    folder.write("a.csv", "Monday\nsmall;ratio;at\n2,0;0,1;25.03.2024\n");
    folder.prints(&ingest);
    for (column, cell) in [("small", "300"), ("ratio", "16777217"), ("at", "2024-03-25 00:00:00.5")]
    {
        folder.write("a.csv", format!("{column}\n{cell}\n"));
        folder.fails(
            &ingest,
            BAD_INPUT,
            &format!("line 2, column {column:?}: {cell:?} doesn't fit"),
        );
    }
    let expected = "small,ratio,at\n1,0.5,1970-01-01T00:00:00\n2,0.1,2024-03-25T00:00:00\n";
    assert_eq!(sorted(&folder.prints(&CAT)), sorted(expected));
}

#[test]
fn json_lines_are_added_as_they_arrive_and_may_bring_new_keys() {
    let folder = Folder::empty();
    let mut child = folder.spawn(&INGEST);
    send(&folder, &mut child, "{\"x\":1.5,\"y\":null}\n{\"x\":", 1);
    send(&folder, &mut child, "2,\"y\":\"a\",\"z\":true}\n", 2);
    assert_eq!(succeeded(child.wait_with_output().unwrap()).1, "added 2 rows to t\n");
    assert_eq!(sorted(&folder.prints(&CAT)), sorted("x,y,z\n1.5,,\n2.0,a,true\n"));
}

#[test]
fn a_stream_stops_rather_than_change_a_type_or_a_spelling() {
    for (first, later) in [("1", "2.5"), ("1.234", "2,5")] {
        let folder = Folder::empty();
        let mut child = folder.spawn(&INGEST);
        send(&folder, &mut child, &format!("n\tx\n1\t{first}\n"), 1);
        writeln!(child.stdin.as_mut().unwrap(), "2\t{later}").unwrap();
        let cause = format!("nothing from line 3 on is read: line 3, column \"x\": {later:?}");
        let told = format!("added 1 row to t, and then stopped: standard input: {cause}");
        failed(child.wait_with_output().unwrap(), BAD_INPUT, &told);
        assert_eq!(folder.prints(&CAT), format!("n,x\n1,{first}\n"));
    }
}

#[test]
fn an_atomic_pipe_and_a_redirected_file_are_widened_like_any_file() {
    let filler = "x".repeat(1000);
    let text = format!("n,text\n{}2.5,x\n", format!("1,{filler}\n").repeat(2500));
    let folder = Folder::with("a.csv", &text);
    succeeded(folder.feed(&[&INGEST[..], &["--atomic"]].concat(), text));
    let file = fs::File::open(folder.path("a.csv")).unwrap();
    succeeded(folder.command(&["store", "ingest", "s", "u"]).stdin(file).output().unwrap());
    for table in ["t", "u"] {
        let printed =
            folder.prints(&["store", "cat", "s", table, "--columns", "n", "--format", "csv"]);
        assert!(printed == format!("n\n{}2.5\n", "1.0\n".repeat(2500)));
    }
}
