//! Relations, nested integers and models that no writer would make, with checksums that pass.

use arrow_array::Int64Array;
use arrow_schema::{DataType, Field};
use bifolio::ErrorKind::Corrupt;
use bifolio::*;

use crate::forge::proto::{integer, nested, varint};
use crate::forge::{self, Chunk, Column, MAP, PRODUCT, SUM, relation};
use crate::support::*;

const ROWS: u8 = 16;
const PACKED: u8 = Encoding::Packed as u8;
const RESIDUAL: u8 = Encoding::Residual as u8;

fn column_of(data_type: DataType, stream: &[&[u8]], model: &[u8]) -> Column {
    let bytes = [&[ROWS], &stream.concat()[..]].concat();
    let chunk = Chunk { bytes, rows: ROWS.into(), weight: 1000, model: model.to_vec() };
    let head = forge::fields(Field::new("x", data_type, false));
    Column { head, leaves: vec![vec![chunk]], relation: Vec::new() }
}

/// With a base of 0 and a factor of 1.
fn numbers(encoding: u8, integers: &[u8]) -> Column {
    column_of(DataType::Int64, &[&[encoding, 0, 1, 1], integers], &[])
}

fn sevens() -> Column {
    numbers(PACKED, &[0, 7])
}

fn leaning(relation: Vec<u8>) -> Column {
    Column { relation, ..numbers(RESIDUAL, &[0, 1]) }
}

#[track_caller]
fn assert_first_is(columns: &[Column], value: i64) {
    let file = open(forge::file(ROWS.into(), columns));
    let expected = array(Int64Array::from(vec![value; ROWS.into()]));
    assert_eq!(read(&file, Query::new().columns([0])).column(0), &expected);
}

#[track_caller]
fn assert_first_is_refused(columns: &[Column], cause: &str) {
    let file = open(forge::file(ROWS.into(), columns));
    for query in [Query::new(), Query::new().take([15])] {
        assert_fails(file.read(query.columns([0])), Corrupt, &[cause]);
    }
    assert_eq!(file.verify().unwrap()[0].column, Some(0), "{cause}");
}

#[test]
fn a_relation_needs_references_that_exist_and_lean_on_none() {
    let on = |column| leaning(relation(SUM, &[column]));
    assert_first_is(&[on(1), sevens()], 8);
    assert_first_is_refused(&[on(0)], "lean on column #0");
    assert_first_is_refused(&[on(1), on(0)], "lean on column #1");
    assert_first_is_refused(&[on(1), on(2), sevens()], "lean on column #1");
    assert_first_is_refused(&[on(2), sevens()], "lean on column #2");
    assert_first_is_refused(&[on(u32::MAX.into()), sevens()], "lean on column #4294967295");
    assert_first_is_refused(&[leaning(Vec::new()), sevens()], "leans on no column");
}

#[test]
fn a_relation_needs_a_known_form_with_its_number_of_terms() {
    assert_first_is(&[leaning(relation(PRODUCT, &[1, 1])), sevens()], 50);
    let large_exponent = nested(2, &[integer(1, 1), integer(2, 19)].concat());
    let cases = [
        (relation(3, &[1]), "unknown form"),
        (relation(SUM, &[]), "0 columns"),
        (relation(SUM, &[1, 1, 1]), "3 columns"),
        (relation(MAP, &[1, 1]), "2 columns"),
        (relation(PRODUCT, &[1]), "1 columns"),
        ([relation(SUM, &[]), large_exponent].concat(), "exponent"),
        ([relation(PRODUCT, &[1, 1]), integer(3, u32::MAX.into())].concat(), "exponent"),
    ];
    for (relation, cause) in cases {
        assert_first_is_refused(&[leaning(relation), sevens()], cause);
    }
}

#[test]
fn a_list_can_neither_lean_nor_be_leant_on() {
    let lengths_of_one: &[u8] = &[0, 1, ROWS];
    let list = DataType::new_list(DataType::Int64, false);
    let lists =
        |encoding| column_of(list.clone(), &[lengths_of_one, &[encoding, 0, 1, 1, 0, 7]], &[]);
    let on_list = [leaning(relation(SUM, &[1])), lists(PACKED)];
    assert_first_is_refused(&on_list, "lean on column #1");
    let of_list = [Column { relation: relation(SUM, &[1]), ..lists(RESIDUAL) }, sevens()];
    assert_first_is_refused(&of_list, "nested field");
}

#[test]
fn a_reference_needs_a_value_for_each_row() {
    for count in [ROWS - 1, ROWS + 1] {
        let mut reference = sevens();
        reference.leaves[0][0].bytes[0] = count;
        assert_first_is_refused(&[leaning(relation(SUM, &[1])), reference], "other rows");
    }
}

#[test]
fn a_map_needs_a_code_for_each_key_and_an_entry_for_each_code() {
    let one_entry: &[u8] = &[1, PACKED, 0, 1, 1, 0, 7];
    let keys = || column_of(DataType::Int64, &[&[2, 0, 0]], &[&[2], one_entry].concat());
    let mapped = |table: &[u8]| {
        let model = [&[11, table.len() as u8, 8], table, &[7], one_entry].concat();
        let column = column_of(DataType::Int64, &[&[11, 0, 0]], &model);
        Column { relation: relation(MAP, &[1]), ..column }
    };
    assert_first_is(&[mapped(&[9, 0]), keys()], 7);
    assert_first_is_refused(&[mapped(&[0, 9]), keys()], "outside its dictionary");
    assert_first_is_refused(&[mapped(&[0]), keys()], "outside its dictionary");
    assert_first_is_refused(&[mapped(&[0, 0]), sevens()], "outside its dictionary");
}

#[test]
fn a_large_dictionary_cannot_pass_its_limit_in_many_small_streams() {
    let zeros = [&varint(1 << 16)[..], &[PACKED, 0, 1, 1, 0, 0]].concat();
    let stream = [varint(zeros.len() as u64), zeros].concat();
    let coded = |streams| {
        column_of(DataType::Int64, &[&[2, 0, 0]], &[vec![13], stream.repeat(streams)].concat())
    };
    assert_first_is(&[coded(8)], 0);
    assert_first_is_refused(&[coded(10_000)], "too large");
}

fn sized(integers: &[u8]) -> Vec<u8> {
    [&varint(integers.len() as u64), integers].concat()
}

/// A split that claims no set bits, and has these integers for the unset ones.
fn split(mask: &[u8], unset: &[u8]) -> Vec<u8> {
    [&[6, 0], mask, &sized(unset), &sized(&[0, 0])].concat()
}

#[test]
fn integers_nest_at_most_48_deep_and_masks_4() {
    let splits = |depth| (0..depth).fold(vec![0, 7], |inner, _| split(&[0, 0, 0], &inner));
    assert_first_is(&[numbers(PACKED, &splits(48))], 7);
    assert_first_is_refused(&[numbers(PACKED, &splits(49))], "nest too deep");
    assert_first_is_refused(&[numbers(PACKED, &splits(3000))], "nest too deep");

    let masks = |depth| split(&[vec![1; depth], vec![0, 0]].concat(), &[0, 7]);
    assert_first_is(&[numbers(PACKED, &masks(4))], 7);
    assert_first_is_refused(&[numbers(PACKED, &masks(5))], "nest too deep");
    assert_first_is_refused(&[numbers(PACKED, &masks(100_000))], "nest too deep");
}

#[test]
fn nested_integers_have_to_agree_with_their_mask_and_their_words() {
    let all_set: &[u8] = &[0, 0xFF, 0xFF];
    let cases = [
        (split(all_set, &[0, 7]), "too many bits"),
        ([&[7, 2], all_set, &sized(&[0, 7])].concat(), "too many bits"),
        (split(&[2, 0xFF, 0, 0], &[0, 7]), "another number of bytes"),
        (split(&[0, 0, 0], &[0x80, 7]), "64-bit integers"),
        (vec![0x85, 0, 0], "no integer layout"),
        ([&[9][..], &sized(&[5, 0])].concat(), "5 bytes"),
        ([&[9][..], &sized(&[4, 0])].concat(), "zstd frame"),
    ];
    for (integers, cause) in cases {
        assert_first_is_refused(&[numbers(PACKED, &integers)], cause);
    }
}
