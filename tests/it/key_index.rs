//! The key index. The Python tests compare its answers with DuckDB's.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, ListArray, RecordBatch};
use bifolio::{ErrorKind, FileReader, Filter, Query, WriterOptions, column, concat_files};
use twox_hash::XxHash3_64;

use crate::support::{array, assert_fails, batch, noise, open, read, write};

fn indexed() -> WriterOptions {
    WriterOptions::default().index(["key"])
}

fn key_at(source: &RecordBatch, row: usize) -> i64 {
    source.column(0).as_primitive::<Int64Type>().value(row)
}

fn rows_where(file: &FileReader, filter: Filter) -> Vec<i64> {
    let found = read(file, Query::new().columns([0usize; 0]).filter(filter).row_numbers(true));
    found.column(0).as_primitive::<Int64Type>().values().to_vec()
}

#[test]
fn a_lookup_reads_a_few_kib_and_the_index_takes_about_five_bytes_a_row() {
    let source = batch([("key", noise(0, 300_000))]);
    let file = open(write(std::slice::from_ref(&source), indexed()));
    file.schema().unwrap();
    let before = file.io_stats().bytes;
    assert_eq!(rows_where(&file, column("key").eq(key_at(&source, 123_456))), [123_456]);
    assert!(file.io_stats().bytes - before < 24 << 10);
    assert!(file.layout().unwrap()[0].index_bytes.unwrap() < 5 * 300_000);
}

#[test]
fn the_bytes_do_not_depend_on_the_batches_or_the_threads() {
    let source = batch([("key", noise(0, 20_000))]);
    let options = || indexed().memory_budget(1 << 20);
    let parts = Vec::from_iter((0..20).map(|part| source.slice(1000 * part, 1000)));
    assert!(write(&[source], options().threads(1)) == write(&parts, options().threads(4)));
}

#[test]
fn a_key_in_many_buckets_and_segments_gives_all_its_rows() {
    let keys = (0..30_000).map(|row| (row % 5 > 0).then_some(row % 2 * row));
    let file = open(write(
        &[batch([("key", array(Int64Array::from_iter(keys)))])],
        indexed().memory_budget(2 << 20),
    ));
    let even = (0..30_000).filter(|row| row % 2 == 0 && row % 5 > 0);
    assert_eq!(rows_where(&file, column("key").eq(0)), Vec::from_iter(even));
    assert_eq!(rows_where(&file, column("key").is_in([29_999, 5, 1])), [1, 29_999]);
    assert_eq!(file.explain(&column("key").eq(0)).unwrap().skipped_by_index.rows, 18_000);
    assert!(file.verify().unwrap().is_empty());
}

#[test]
fn joined_files_keep_their_indexes_and_need_not_all_have_one() {
    let source = [batch([("key", noise(0, 5000))])];
    let files =
        [indexed(), WriterOptions::default(), indexed()].map(|it| write(&source, it).into());
    let file = open(concat_files(&files).unwrap().unwrap().concat());
    let filter = column("key").eq(key_at(&source[0], 77));
    assert_eq!(rows_where(&file, filter.clone()), [77, 5077, 10_077]);
    assert_eq!(file.explain(&filter).unwrap().skipped_by_index.rows, 9998);
    assert!(file.verify().unwrap().is_empty());
}

/// The bytes of the filter of 50 keys.
const FILTER_LEN: usize = 56;

/// Where the one bucket of a file of one column and 50 rows is: before that column's page.
fn bucket_of(bytes: &[u8]) -> Range<usize> {
    let index = open(bytes.to_vec()).layout().unwrap()[0].index_bytes.unwrap() as usize;
    4..4 + index - 16 - FILTER_LEN
}

/// Where its filter is: after the page.
fn filter_of(bytes: &[u8]) -> Range<usize> {
    let page = open(bytes.to_vec()).layout().unwrap()[0].bytes as usize;
    let start = bucket_of(bytes).end + page;
    start..start + FILTER_LEN
}

#[test]
fn a_damaged_index_fails_its_lookups_and_costs_no_rows() {
    let source = [batch([("key", noise(0, 50))])];
    let sound = write(&source, indexed());
    for at in bucket_of(&sound).chain(filter_of(&sound)) {
        let mut bytes = sound.clone();
        bytes[at] ^= 1;
        let file = open(bytes);
        let lookup = file.read(Query::new().filter(column("key").eq(key_at(&source[0], 9))));
        assert_fails(lookup, ErrorKind::Corrupt, &["key", "index"]);
        assert_eq!(
            Vec::from_iter(file.verify().unwrap().into_iter().map(|it| it.rows)),
            vec![0..0; 1]
        );
        assert_eq!(read(&file, Query::new()), source[0]);
    }
}

/// What `verify` says of a file after a change to one part, which its checksums don't give away.
fn fault_after(part: fn(&[u8]) -> Range<usize>, change: fn(&mut [u8])) -> String {
    let mut bytes = write(&[batch([("key", noise(0, 50))])], indexed());
    let changed = part(&bytes);
    let footer = bytes.len() - 36;
    let word = |bytes: &[u8], at: usize| {
        u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize
    };
    let directory = footer - word(&bytes, footer)..footer;
    let metadata = word(&bytes, directory.start)..directory.start;
    let sound = bytes.clone();
    change(&mut bytes[changed.clone()]);
    // Each checksum is put right in the part above it, up to the footer's own.
    for part in [changed, metadata, directory] {
        let old = XxHash3_64::oneshot(&sound[part.clone()]).to_le_bytes();
        let new = XxHash3_64::oneshot(&bytes[part]).to_le_bytes();
        let at = sound.windows(8).position(|found| found == old).unwrap();
        bytes[at..at + 8].copy_from_slice(&new);
    }
    let seal = XxHash3_64::oneshot(&bytes[footer..footer + 20]) ^ bytes.len() as u64;
    bytes[footer + 20..footer + 28].copy_from_slice(&seal.to_le_bytes());
    open(bytes).verify().unwrap()[0].to_string()
}

#[test]
fn verify_finds_an_index_of_other_values() {
    let fault = fault_after(bucket_of, |bucket| bucket[3] ^= 1);
    assert!(fault.contains("disagrees with its values"), "{fault}");
    let fault = fault_after(filter_of, |filter| filter[..8].fill(0));
    assert!(fault.contains("filter of its index") && fault.contains("lacks"), "{fault}");
}

#[test]
fn after_a_few_lookups_a_filter_spares_most_reads_of_buckets() {
    let source = batch([("key", noise(0, 200_000))]);
    let file = open(write(std::slice::from_ref(&source), indexed()));
    let absent = batch([("key", noise(1, 80))]);
    let requests_for = |rows: Range<usize>| {
        let before = file.io_stats().requests;
        for row in rows {
            file.read(Query::new().filter(column("key").eq(key_at(&absent, row)))).unwrap();
        }
        file.io_stats().requests - before
    };
    assert!(requests_for(0..40) > 20);
    assert!(requests_for(40..80) < 5);
    for row in (0..200_000).step_by(997) {
        assert_eq!(rows_where(&file, column("key").eq(key_at(&source, row))), [row as i64]);
    }
}

#[test]
fn a_hint_keeps_every_row_of_a_file_that_cannot_answer_it() {
    let file = open(write(&[batch([("key", array(Int64Array::from(vec![5, 6])))])], indexed()));
    let unsuited = || column("key").contains("5").into_hint();
    assert_eq!(rows_where(&file, column("key").eq(6).into_hint()), [1]);
    assert_eq!(rows_where(&file, !column("key").eq(6).into_hint()), [0]);
    assert_eq!(rows_where(&file, unsuited()), [0, 1]);
    assert_eq!(rows_where(&file, (!unsuited()).and(column("key").eq(5))), [0]);
}

#[test]
fn a_list_is_no_key() {
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1)])]);
    let schema = batch([("key", array(lists))]).schema();
    let writer = bifolio::FileWriter::try_new(Vec::new(), schema, indexed());
    assert_fails(writer, ErrorKind::InvalidInput, &["an index of column \"key\"", "is no key"]);
}
