//! Joining files from a later release, which may hold what this one would lose.

use bifolio::ErrorKind::{Corrupt, Unsupported};
use bifolio::{Encoding, Query, Result, WriterOptions, concat_files};
use bytes::Bytes;

use crate::forge::proto::{Fields, integer, nested};
use crate::forge::{Map, seal};
use crate::support::*;

const FOOTER_LEN: usize = 36;

// The field numbers that lead from a `Column` to each message within it.
const COLUMN: &[u64] = &[];
const FIELD: &[u64] = &[1];
const LEAF: &[u64] = &[2];
const PAGE: &[u64] = &[2, 2];
const STATISTICS: &[u64] = &[2, 2, 9];

fn sample() -> Vec<u8> {
    write(&[batch([("x", counting(100))])], WriterOptions::default())
}

/// `message` with more fields at the end of the one that `path` leads to.
fn extended(message: &[u8], path: &[u64], fields: &[u8]) -> Vec<u8> {
    let Some((&number, rest)) = path.split_first() else { return [message, fields].concat() };
    let inner = Fields::of(message, 0..message.len()).place(number).unwrap();
    let start = inner.end - nested(number, &message[inner.clone()]).len();
    let longer = nested(number, &extended(&message[inner.clone()], rest, fields));
    [&message[..start], &longer, &message[inner.end..]].concat()
}

/// The sample, with more fields in its column's metadata and in its `Table`.
fn sample_with(path: &[u64], column_fields: &[u8], table_fields: &[u8]) -> Vec<u8> {
    let file = sample();
    let place = Map::of(&file).columns.remove(0);
    let column = extended(&file[place.clone()], path, column_fields);
    let (directory, footer) = file[place.end..].split_last_chunk::<FOOTER_LEN>().unwrap();

    let mut directory = [directory, table_fields].concat();
    directory[8..16].copy_from_slice(&(column.len() as u64).to_le_bytes());
    let mut footer = footer.to_vec();
    footer[..8].copy_from_slice(&(directory.len() as u64).to_le_bytes());
    let mut file = [&file[..place.start], &column, &directory, &footer].concat();
    seal(&mut file);
    file
}

fn after_the_sample(file: Vec<u8>) -> Result<Option<Vec<Bytes>>> {
    concat_files(&[sample().into(), file.into()])
}

#[test]
fn a_field_that_readers_skip_is_not_dropped() {
    let messages = [
        ("Column", COLUMN, 4),
        ("Field", FIELD, 8),
        ("Leaf", LEAF, 6),
        ("Page", PAGE, 10),
        ("Statistics", STATISTICS, 5),
    ];
    let mut cases = vec![("Table", 4, sample_with(COLUMN, &[], &integer(4, 1)))];
    for (message, path, next_number) in messages {
        cases.push((message, next_number, sample_with(path, &integer(next_number, 0), &[])));
        cases.push((message, 500, sample_with(path, &nested(500, b"an index"), &[])));
    }
    for (message, number, file) in cases {
        assert_eq!(read(&open(file.clone()), Query::new()).column(0), &counting(100));
        let cause = format!("field {number} of message {message}");
        assert_fails(concat_files(&[file.clone().into()]), Unsupported, &["file #0", &cause]);
        assert_fails(after_the_sample(file), Unsupported, &["file #1", &cause]);
    }
}

#[test]
fn a_known_field_may_be_stored_with_its_default_value() {
    let continues_is_false = sample_with(PAGE, &integer(7, 0), &[]);
    let joined = open(after_the_sample(continues_is_false).unwrap().unwrap().concat());
    assert_eq!(read(&joined, Query::new().rows(100..200)).column(0), &counting(100));
}

#[test]
fn an_unknown_encoding_or_type_is_refused() {
    for number in [Encoding::ALL.len(), 63] {
        let file = sample_with(LEAF, &integer(1, 1 << number), &[]);
        let cause = format!("encoding {number} needs a newer release");
        assert_fails(open(file.clone()).read(Query::new()), Unsupported, &[&cause]);
        assert_fails(after_the_sample(file), Unsupported, &["file #1", "column #0", &cause]);
    }
    let file = sample_with(FIELD, &integer(2, 99), &[]);
    assert_fails(concat_files(&[file.clone().into(), file.into()]), Unsupported, &["type 99"]);
}

#[test]
fn a_column_with_a_leaf_too_many_is_refused() {
    let file = sample_with(COLUMN, &nested(2, &[]), &[]);
    assert_fails(after_the_sample(file), Corrupt, &["file #1", "number of leaves"]);
}
