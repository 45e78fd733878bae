//! A damaged file gives an error or the right rows.

use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_array::types::Int8Type;
use arrow_array::{DictionaryArray, Float64Array, Int64Array, RecordBatch};
use bifolio::*;

use crate::support::*;

const ROWS: usize = 120;

fn small_file() -> (RecordBatch, Vec<u8>) {
    let mut lists = ListBuilder::new(Int32Builder::new());
    (0..ROWS as i32)
        .for_each(|row| lists.append_option((row % 5 != 0).then(|| (0..row % 3).map(Some))));
    let labels: DictionaryArray<Int8Type> = (0..ROWS).map(|row| ["ash", "elm"][row % 2]).collect();
    let source = batch([
        ("packed", array(Int64Array::from_iter_values((0..ROWS as i64).map(|row| row * row)))),
        (
            "alp",
            array(Float64Array::from_iter_values((0..ROWS as u32).map(|row| f64::from(row) / 4.0))),
        ),
        ("dictionary", prose(0, ROWS, 0)),
        ("zstd", prose(1, ROWS, 1)),
        ("lists", array(lists.finish())),
        ("labels", array(labels)),
    ]);
    let forced = ["packed", "alp", "dictionary", "zstd"]
        .map(|name| (name, ColumnOptions::default().encoding(name.parse().unwrap())));
    let options = WriterOptions::default().chunk_bytes(100).page_bytes(300);
    let options =
        forced.into_iter().fold(options, |options, (name, column)| options.column(name, column));
    (source.clone(), write(&[source], options))
}

/// Whether the damage was noticed. A filter makes the statistics count too.
fn is_refused(bytes: Vec<u8>, source: &RecordBatch) -> bool {
    let query = Query::new().filter(column("packed").ge(0)).batch_size(ROWS);
    match FileReader::from_bytes(bytes, ReaderOptions::default().threads(1))
        .and_then(|file| file.read(query))
    {
        Ok(batches) => assert_eq!(batches, std::slice::from_ref(source)),
        Err(error) => {
            assert!(
                matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported),
                "{error:?}"
            );
            return true;
        }
    }
    false
}

#[test]
fn cutting_at_any_length_is_noticed() {
    let (source, bytes) = small_file();
    assert!(!is_refused(bytes.clone(), &source));
    assert!((0..bytes.len()).all(|len| is_refused(bytes[..len].to_vec(), &source)));
}

#[test]
fn a_flipped_bit_in_any_byte_is_noticed_or_harmless() {
    let (source, bytes) = small_file();
    let flipped = |at: usize| {
        let mut bytes = bytes.clone();
        bytes[at] ^= 1 << (at % 8);
        bytes
    };
    let noticed = (0..bytes.len()).filter(|&at| is_refused(flipped(at), &source)).count();
    // The rest are the magic at the start, and statistics that this query doesn't read.
    assert!(noticed > bytes.len() * 9 / 10, "{noticed} of {}", bytes.len());
}

#[test]
fn damage_is_located_and_leaves_other_columns_and_rows_readable() {
    let source = batch([("a", noise(0, 5000)), ("b", noise(1, 5000))]);
    let mut bytes = write(std::slice::from_ref(&source), WriterOptions::default());
    let value = source.column(1).to_data().buffers()[0][8 * 3000..][..8].to_vec();
    let at = bytes.windows(8).rposition(|window| window == value).unwrap();
    bytes[at] ^= 1;
    let file = open(bytes);
    assert_fails(
        file.read(Query::new()),
        ErrorKind::Corrupt,
        &["column \"b\"", "rows 2", "chunk at byte", "checksum"],
    );
    assert_eq!(read(&file, Query::new().columns(["a"])).column(0), source.column(0));
    assert_eq!(read(&file, Query::new().rows(0..2000)), source.slice(0, 2000));
}
