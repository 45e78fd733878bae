//! Files whose checksums pass, but whose contents are made to do harm.

use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field};
use bifolio::ErrorKind::{Corrupt, LimitExceeded};
use bifolio::*;

use crate::forge::proto::{integer, nested, varint};
use crate::forge::{self, Chunk, Column, Map};
use crate::support::*;

const MIB: usize = 1 << 20;
const LIST: u64 = 33;

fn chunk(rows: u32, weight: u32, parts: &[&[u8]]) -> Chunk {
    Chunk { bytes: parts.concat(), rows, weight, model: Vec::new() }
}

fn column_of(data_type: DataType, nullable: bool, leaves: &[&[Chunk]]) -> Column {
    let leaves = leaves.iter().map(|chunks| chunks.to_vec()).collect();
    Column { head: forge::fields(Field::new("x", data_type, nullable)), leaves, relation: vec![] }
}

/// With a budget of 16 MiB, and 64 MiB for one row.
fn tight(rows: u64, columns: &[Column]) -> FileReader {
    let options = ReaderOptions::default().memory_budget(16 * MIB).max_value_bytes(64 * MIB);
    FileReader::from_bytes(forge::file(rows, columns), options).unwrap()
}

fn first_batch(file: &FileReader, query: Query) -> Result<RecordBatch> {
    file.scan(query)?.next().unwrap()
}

/// A values stream of that many zeros, in a few bytes.
fn zeros(count: u64) -> Vec<u8> {
    [&varint(count)[..], &[1, 0, 1, 1, 0, 0]].concat()
}

/// Rows that are each a list of one null, which takes `size` bytes in Arrow. The page says 1 a row.
fn hidden_weight(rows: u32, size: usize) -> Column {
    let item = DataType::new_fixed_size_list(DataType::Int8, size as i32, false);
    let count = varint(rows.into());
    let bytes: &[&[u8]] = &[&count, &[0, 1], &count, &[1], &[0], &[0, 0]];
    column_of(DataType::new_list(item, true), false, &[&[chunk(rows, rows, bytes)]])
}

#[test]
fn a_claim_of_2_to_the_40_rows_is_refused_unless_it_takes_no_memory() {
    let nulls = chunk(1 << 16, 1 << 16, &[&varint(1 << 16), &[0]]);
    let claiming = |rows| {
        forge::file(rows, &[column_of(DataType::Null, true, &[std::slice::from_ref(&nulls)])])
    };
    let absurd = FileReader::from_bytes(claiming(1 << 40), ReaderOptions::default());
    assert_fails(absurd, Corrupt, &["1099511627776 rows", "bytes can hold"]);
    let file = open(claiming(1 << 20));
    assert_fails(file.read(Query::new()), Corrupt, &["\"x\"", "65536 rows of 1048576"]);
    assert_eq!(file.verify().unwrap()[0].rows, 0..1 << 20);

    let no_columns = open(forge::file(1 << 40, &[])).read(Query::new()).unwrap();
    assert_eq!(no_columns.iter().map(RecordBatch::num_rows).collect::<Vec<_>>(), [1 << 40]);
    let too_many = FileReader::from_bytes(forge::file(u64::MAX, &[]), ReaderOptions::default());
    assert_fails(too_many, Corrupt, &["more than a file can have"]);
}

#[test]
fn a_huge_value_is_refused_whatever_its_page_says() {
    let string = |weight| {
        let one = chunk(1, weight, &[&[1, 0x88, 0], &varint(i32::MAX as u64), &[0; 100]]);
        open(forge::file(1, &[column_of(DataType::Binary, false, &[&[one]])])).read(Query::new())
    };
    assert_fails(string(u32::MAX), LimitExceeded, &["\"x\"", "rows 0..1", "max_value_bytes"]);
    assert_fails(string(10), Corrupt, &["\"x\"", "longer than their chunk says"]);

    let null = open(forge::file(1, &[hidden_weight(1, 2_000_000_000)])).read(Query::new());
    assert_fails(null, LimitExceeded, &["\"x\"", "max_value_bytes"]);
}

#[test]
fn the_limit_of_a_row_is_for_all_its_columns_and_dictionaries_together() {
    assert!(tight(1, &vec![hidden_weight(1, MIB); 60]).read(Query::new()).is_ok());
    let columns = tight(1, &vec![hidden_weight(1, MIB); 70]);
    assert_fails(columns.read(Query::new()), LimitExceeded, &["max_value_bytes"]);

    let entry = DataType::new_fixed_size_list(DataType::Int8, 10 * MIB as i32, false);
    let (key, null) = (chunk(1, 8, &[&zeros(1)]), chunk(1, 1, &[&[1, 1, 0, 0, 0]]));
    let data_type = DataType::Dictionary(DataType::Int8.into(), entry.into());
    let mut dictionary = column_of(data_type, false, &[&[key], &[null]]);
    dictionary.head.extend(nested(3, &[integer(1, 0), integer(2, 1)].concat()));
    assert!(tight(1, &vec![dictionary.clone(); 6]).read(Query::new()).is_ok());
    assert_fails(tight(1, &vec![dictionary; 7]).read(Query::new()), LimitExceeded, &["max_value"]);
}

#[test]
fn dictionaries_share_the_limit_on_models_too() {
    let model = [&[2], &zeros(1 << 16)[..]].concat();
    let entries = vec![Chunk { model, ..chunk(1, 8, &[&[1, 0], &[1, 2, 0, 0]]) }; 100];
    let data_type = DataType::Dictionary(DataType::Int8.into(), DataType::Int64.into());
    let mut dictionary = column_of(data_type, false, &[&[chunk(1, 8, &[&zeros(1)])], &entries]);
    dictionary.head.extend(nested(3, &[integer(1, 0), integer(2, 100)].concat()));
    assert!(tight(1, &[dictionary.clone()]).read(Query::new()).is_ok());
    assert_fails(tight(1, &vec![dictionary; 2]).read(Query::new()), LimitExceeded, &["models"]);
}

fn runs_of(values: Field) -> DataType {
    DataType::RunEndEncoded(Field::new("ends", DataType::Int64, false).into(), values.into())
}

#[test]
fn run_ends_count_toward_the_limit_of_a_row() {
    let runs = runs_of(Field::new("v", DataType::Null, true));
    let data_type = DataType::new_fixed_size_list(runs, 60 * MIB as i32, true);
    let null = column_of(data_type, true, &[&[chunk(1, 1, &[&[1, 1, 0, 0, 0]])]]);
    assert_fails(tight(1, &[null]).read(Query::new()), LimitExceeded, &["max_value_bytes"]);
}

#[test]
fn runs_of_nulls_that_claim_to_be_none_are_read() {
    let values = Field::new_struct("v", vec![Field::new("a", DataType::Null, false)], false);
    let column = column_of(runs_of(values), false, &[&[chunk(2, 2, &[&[2, 0]])]]);
    assert_eq!(first_batch(&tight(2, &[column]), Query::new()).unwrap().num_rows(), 2);
}

#[test]
fn a_chunk_with_too_many_values_is_refused_in_parts_too() {
    let list = DataType::new_list(DataType::Int8, false);
    let cases: [(DataType, bool, &[u8]); 3] = [
        (DataType::Int8, true, &[2, 0]),
        (DataType::new_fixed_size_list(DataType::Int8, 1, false), false, &[2]),
        (list, false, &[2, 0, 1]),
    ];
    for (data_type, nullable, levels) in cases {
        let with = |values| {
            let chunks = [chunk(2, 64, &[levels, &zeros(values)])];
            tight(2, &[column_of(data_type.clone(), nullable, &[&chunks])])
        };
        for query in [Query::new(), Query::new().take([1]), Query::new().batch_size(1)] {
            assert!(with(2).read(query.clone()).is_ok());
            assert_fails(with(3).read(query), Corrupt, &["3 items where 2 belong"]);
        }
    }
}

#[test]
fn verify_finds_the_one_invalid_row_among_many() {
    let text = |byte: u8| chunk(1, 5, &[&[1, 0, 0, 1, byte]]);
    let list = |items: u8| chunk(1, 20, &[&[1, 0, 2], &zeros(items.into())]);
    let cases = [
        (DataType::Utf8, text(b'a'), text(0xFF)),
        (DataType::new_list(DataType::Int8, false), list(2), list(1)),
    ];
    for (data_type, good, bad) in cases {
        let mut chunks = vec![good; 100];
        chunks[70] = bad;
        let damage = tight(100, &[column_of(data_type, false, &[&chunks])]).verify().unwrap();
        assert!(damage.len() == 1 && damage[0].rows == (70..71), "{damage:?}");
    }
}

#[test]
fn rows_that_hide_their_weight_are_streamed_within_the_budget() {
    // 64 GiB in all.
    let file = tight(1 << 16, &[hidden_weight(1 << 16, MIB)]);
    for batch in file.scan(Query::new()).unwrap().take(5).map(Result::unwrap) {
        assert!((MIB..16 * MIB).contains(&batch.column(0).get_buffer_memory_size()));
    }
}

#[test]
fn hidden_weight_in_the_last_column_of_a_wide_batch_is_found_too() {
    const ROWS: u32 = 1 << 14;
    let light = [chunk(ROWS, 8 * ROWS, &[&zeros(ROWS.into())])];
    let mut columns: Vec<_> =
        (0..100).map(|_| column_of(DataType::Int64, false, &[&light])).collect();
    columns.push(hidden_weight(ROWS, MIB));
    let file = FileReader::from_bytes(forge::file(ROWS.into(), &columns), ReaderOptions::default());
    let batch = first_batch(&file.unwrap(), Query::new().batch_size(ROWS as usize)).unwrap();
    assert!((MIB..=64 * MIB).contains(&batch.column(100).get_buffer_memory_size()));
}

#[test]
fn a_batch_ends_where_its_models_would_pass_the_budget() {
    let model = [&[2], &zeros(1 << 16)[..]].concat();
    let code = Chunk { model, ..chunk(1, 8, &[&[1, 2, 0, 0]]) };
    let file = tight(200, &[column_of(DataType::Int64, false, &[&vec![code; 200]])]);
    // Each model takes half a MiB, and the cache holds a few more.
    assert!(first_batch(&file, Query::new()).unwrap().num_rows() <= 32);
    assert_eq!(read(&file, Query::new()).num_rows(), 200);
}

#[test]
fn nesting_of_100_000_levels_is_refused() {
    let list = nested(1, &[integer(2, LIST), integer(5, 1)].concat());
    let file = open(forge::file(0, &[Column { head: list.repeat(100_000), ..Column::default() }]));
    assert_fails(file.schema(), Corrupt, &["column #0", "limit of 64"]);

    let many_children = nested(1, &[integer(2, 39), integer(5, u32::MAX.into())].concat());
    let file = open(forge::file(0, &[Column { head: many_children, ..Column::default() }]));
    assert_fails(file.schema(), Corrupt, &["a field is missing"]);
}

#[test]
fn columns_cannot_share_their_metadata() {
    let empty = column_of(DataType::Null, true, &[&[]]);
    let mut bytes = forge::file(0, &[empty.clone(), empty]);
    let directory = Map::of(&bytes).columns[1].end;
    bytes.copy_within(directory..directory + 24, directory + 24);
    forge::seal(&mut bytes);
    let opening = FileReader::from_bytes(bytes, ReaderOptions::default());
    assert_fails(opening, Corrupt, &["column #1 is out of place"]);
}

#[test]
fn parts_that_make_no_valid_array_are_refused_and_listed() {
    use DataType::*;
    let pair = Struct(vec![Field::new("a", Null, true), Field::new("b", Null, true)].into());
    let valid_where = |bits: u8| [chunk(2, 2, &[&[2, 2, bits], &[1, 0]])];
    let list_of = |length: u8, items: u8| chunk(1, 20, &[&[1, 0, length], &zeros(items.into())]);
    let escape = Chunk { model: vec![5, 0], ..chunk(2, 20, &[&[2, 5, 0, 1, 255, b'a']]) };
    let runs = chunk(3, 3, &[&[3, 1, 0, 1, 1], &[3, 3, 8, 2, 1, 3], &[0, 0]]);
    let cases: [(_, _, &[&[Chunk]], _); 6] = [
        (Utf8, false, &[&[chunk(1, 5, &[&[1, 0, 0, 1, 0xFF]])]], "not valid UTF-8"),
        (Boolean, false, &[&[chunk(1, 1, &[&[1, 0, 2]])]], "a boolean over 1"),
        (pair, true, &[&valid_where(0b01), &valid_where(0b10)], "disagree"),
        (DataType::new_list(Int8, false), false, &[&[list_of(2, 1), list_of(1, 2)]], "1 items"),
        (Binary, false, &[&[escape]], "an escape without its byte"),
        (Int8, false, &[&[runs]], "out of order"),
    ];
    for (data_type, nullable, leaves, cause) in cases {
        let rows = leaves[0].iter().map(|chunk| u64::from(chunk.rows)).sum();
        let file = open(forge::file(rows, &[column_of(data_type, nullable, leaves)]));
        assert_fails(file.read(Query::new()), Corrupt, &["\"x\"", "rows ", cause]);
        assert!(file.verify().unwrap()[0].to_string().contains(cause), "{cause}");
    }
}

#[test]
fn verify_finds_statistics_that_are_untrue() {
    let source = batch([("n", noise(0, 2000))]);
    for chunk_bytes in [1000, 1 << 20] {
        let options = WriterOptions::default().chunk_bytes(chunk_bytes);
        let mut bytes = write(std::slice::from_ref(&source), options);
        let end = Map::of(&bytes).chunks[0].bytes.end;
        bytes[end - 8..end].copy_from_slice(&i64::MAX.to_le_bytes());
        forge::seal(&mut bytes);
        let damage = open(bytes).verify().unwrap();
        assert!(damage.len() == 1 && damage[0].to_string().contains("untrue"), "{damage:?}");
    }
}
