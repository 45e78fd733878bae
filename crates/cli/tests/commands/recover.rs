//! `bifolio recover`.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use bifolio::{FileWriter, WriterOptions};

use crate::{DAMAGED, EXISTS, Folder, USAGE, succeeded};

/// 300 rows, with a checkpoint after each 100, and where those end.
fn checkpointed() -> (Vec<u8>, Vec<usize>) {
    let batch = |rows: Range<i64>| {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.clone()));
        let cubes: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.map(|id| id.pow(3))));
        RecordBatch::try_from_iter([("id", ids), ("cube", cubes)]).unwrap()
    };
    let mut writer =
        FileWriter::try_new(Vec::new(), batch(0..0).schema(), WriterOptions::default()).unwrap();
    for rows in [0..100, 100..200, 200..300] {
        writer.write(&batch(rows)).unwrap();
        writer.checkpoint().unwrap();
    }
    let bytes = writer.finish().unwrap();
    let ends = (4..bytes.len()).filter(|&end| bytes[..end].ends_with(b"BFC\x89")).collect();
    (bytes, ends)
}

fn csv(ids: impl Iterator<Item = i64>) -> String {
    ids.fold("id,cube\n".to_owned(), |text, id| format!("{text}{id},{}\n", id.pow(3)))
}

#[test]
fn a_file_that_was_cut_short_gives_the_rows_up_to_its_last_checkpoint() {
    let (bytes, ends) = checkpointed();
    let folder = Folder::with("cut.bfo", &bytes[..ends[2] - 1]);
    folder.fails(&["verify", "cut.bfo"], DAMAGED, "bifolio recover");
    let report = folder.prints(&["recover", "cut.bfo", "out.bfo"]);
    let (cause, rest) = report.split_once('\n').unwrap();
    assert!(cause.contains("cut short"), "{cause}");
    assert_eq!(
        rest,
        "missing: any rows from 200 on, after the last checkpoint\ncut.bfo -> out.bfo, 200 rows\n"
    );
    assert_eq!(folder.prints(&["cat", "out.bfo", "--format", "csv"]), csv(0..200));

    let (printed, told) = succeeded(folder.run(&["recover", "cut.bfo", "-", "--to", "csv"]));
    assert_eq!(printed, csv(0..200));
    assert!(told.contains("from 200 on"), "{told}");

    folder.write("cut.bfo", &bytes[..ends[0] - 1]);
    folder.fails(&["recover", "cut.bfo", "none.bfo"], DAMAGED, "no checkpoint");
    assert!(!folder.path("none.bfo").exists());
}

#[test]
fn damaged_rows_are_listed_and_left_out_unless_their_column_is() {
    let (mut bytes, ends) = checkpointed();
    // The first page after a checkpoint is that of the first column.
    bytes[ends[0] + 1] ^= 1;
    let folder = Folder::with("bad.bfo", bytes);
    let report = folder.prints(&["recover", "bad.bfo", "out.csv"]);
    assert!(report.starts_with("column \"id\", rows 100..200: "), "{report}");
    assert!(report.contains("\nmissing: rows 100..200 (100 rows)\n"), "{report}");
    assert_eq!(folder.read("out.csv"), csv((0..100).chain(200..300)).as_bytes());

    assert_eq!(
        folder.prints(&["recover", "bad.bfo", "cubes.bfo", "--columns", "cube"]),
        "no rows are missing\nbad.bfo -> cubes.bfo, 300 rows\n"
    );
    folder.fails(&["recover", "bad.bfo", "x.bfo", "--columns", "square"], USAGE, "square");
}

#[test]
fn it_replaces_no_output_unasked_and_never_its_input() {
    let (bytes, _) = checkpointed();
    let folder = Folder::with("a.bfo", &bytes);
    folder.write("b.bfo", "kept");
    folder.fails(&["recover", "a.bfo", "b.bfo"], EXISTS, "--force");
    folder.fails(&["recover", "a.bfo", "./a.bfo", "--force"], USAGE, "name another output");
    assert_eq!([folder.read("a.bfo"), folder.read("b.bfo")], [bytes, b"kept".to_vec()]);
}
