//! What the golden files hold. These formulas are as frozen as the files: add new ones, and change none.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema, UnionFields};
use bifolio::{ColumnOptions, Encoding, Profile, WriterOptions};

use super::types;
use crate::support::array;

/// The first column of each is `row`, which counts from 0.
pub struct Table {
    pub name: &'static str,
    pub batches: Vec<RecordBatch>,
    pub options: WriterOptions,
}

pub fn all() -> Vec<Table> {
    let table = |name, batch, profile| Table {
        name,
        batches: vec![batch],
        options: WriterOptions::default().profile(profile),
    };
    vec![
        table("types-balanced", types::batch(), Profile::Balanced),
        table("types-compact", types::batch(), Profile::Compact),
        encodings("encodings-balanced", Profile::Balanced),
        encodings("encodings-compact", Profile::Compact),
        shared_history(),
        pages(),
        table("empty", empty(), Profile::Balanced),
    ]
}

/// A number with no pattern that an encoding could use.
pub fn mix(at: u64) -> u64 {
    let product = at.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (product ^ product >> 29).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 1
}

pub fn words(at: u64, count: u64) -> String {
    const WORDS: [&str; 8] = ["folio ", "quire ", "récto ", "verso ", "ink ", "a ", "葉 ", "gall "];
    (0..count).map(|word| WORDS[(mix(at * 64 + word) % 8) as usize]).collect()
}

pub fn integers(rows: Range<u64>, value: impl Fn(i64, i64) -> i64) -> ArrayRef {
    array(Int64Array::from_iter_values(rows.map(|at| value(at as i64, mix(at) as i64))))
}

pub fn numbered<'a>(
    rows: Range<u64>,
    columns: impl IntoIterator<Item = (&'a str, ArrayRef)>,
) -> RecordBatch {
    let columns = [("row", integers(rows, |at, _| at))].into_iter().chain(columns);
    let (fields, arrays): (Vec<_>, _) = columns
        .map(|(name, array)| (Field::new(name, array.data_type().clone(), name != "row"), array))
        .unzip();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

pub fn forced(encoding: Encoding) -> ColumnOptions {
    ColumnOptions::default().encoding(encoding)
}

/// A column for each layout of values and of nulls.
fn encodings(name: &'static str, profile: Profile) -> Table {
    use Encoding::*;
    const ROWS: Range<u64> = 0..700;
    let ints = |value: fn(i64, i64) -> i64| integers(ROWS, value);
    let each = || ROWS.map(|at| (at, mix(at)));
    let doubles = |value: fn(u64, u64) -> f64| {
        array(Float64Array::from_iter_values(each().map(|(at, any)| value(at, any))))
    };
    let singles = |value: fn(u64) -> f32| {
        array(Float32Array::from_iter_values(each().map(|(_, any)| value(any))))
    };
    let text = |value: fn(u64) -> String| array(StringArray::from_iter_values(ROWS.map(value)));
    let valid = |is_valid: fn(u64) -> bool| {
        array(Int8Array::from_iter(ROWS.map(|at| is_valid(at).then_some(at as i8 % 2))))
    };
    let round_decimals = each().map(|(_, any)| (i128::from(any % 9) - 4) * 10i128.pow(30));
    let halves = each().map(|(_, any)| half::f16::from_bits(any as u16 & 0x8FF0 | 0x3000));
    let escapes = ROWS.map(|at| match at {
        3 => vec![0xFF, 7, 0xFF, 0xFF],
        _ => words(at, 3).into_bytes(),
    });
    let columns = [
        ("constant", Packed, ints(|_, _| -7)),
        ("blocks", Packed, ints(|_, any| any % 13 - 300)),
        ("patches", Packed, ints(|at, any| if at % 90 == 9 { (at - 350) << 12 } else { any % 8 })),
        ("deltas", Packed, ints(|at, any| any % 7 - at * 1000)),
        ("runs", Packed, ints(|at, _| mix(at as u64 / 40) as i64 % 1000)),
        ("rising runs", Packed, ints(|at, _| at / 130 * 1000 + at / 130 % 2)),
        ("factor", Packed, ints(|_, any| any % 4 * 86_400_000)),
        ("wide blocks", Packed, ints(|at, any| ((at / 256) << 40) + any % 13)),
        ("wide patches", Packed, ints(|at, any| if at % 90 == 9 { any >> 9 } else { any % 8 })),
        ("wide deltas", Packed, ints(|at, any| (at << 33) + any % 7)),
        ("wide runs", Packed, ints(|at, _| mix(at as u64 / 40) as i64)),
        ("wide factor", Packed, array(Decimal128Array::from_iter_values(round_decimals))),
        ("skewed", Pco, ints(|_, any| i64::from(any.trailing_zeros()).pow(5))),
        ("skewed deltas", Pco, ints(|at, any| at * 9000 + i64::from(any.trailing_zeros()).pow(2))),
        ("wide skewed", Pco, ints(|_, any| i64::from(any.trailing_zeros() % 9).pow(17))),
        ("plain numbers", Plain, array(Int8Array::from_iter_values(ROWS.map(|at| at as i8)))),
        ("coded numbers", Dictionary, ints(|_, any| (any % 7 - 3).pow(21))),
        ("lz4 numbers", Lz4, ints(|at, _| (at % 11).pow(9))),
        ("zstd numbers", Zstd, ints(|at, _| (at % 11).pow(9))),
        ("divided", Alp, doubles(|_, any| ((any % 200) as f64 - 99.0) / 100.0)),
        ("multiplied", Alp, doubles(|_, any| (any % 64) as f64 * 0.1)),
        ("divided singles", Alp, singles(|any| (any % 64) as f32 / 10.0)),
        (
            "exceptions",
            Alp,
            doubles(|at, any| match at % 100 {
                0 => f64::from_bits(0x7FF8_0000_0000_0000 | at),
                1 => -0.0,
                2 => f64::NEG_INFINITY,
                3 => 1.0 / 3.0,
                _ => (any % 16) as f64 / 10.0,
            }),
        ),
        ("split halves", Split, array(Float16Array::from_iter_values(halves))),
        ("split singles", Split, singles(|any| f32::from_bits(any as u32 >> 7 | 0x3C00_0000))),
        ("split doubles", Split, doubles(|_, any| ((any % 64) as f64 - 31.5) / 1024.0)),
        ("plain strings", Plain, text(|at| words(at, at % 2))),
        ("few strings", Dictionary, text(|at| words(mix(at) % 9, 2))),
        ("many strings", Dictionary, text(|at| words(mix(at) % 40, 9))),
        ("fsst", Fsst, array(BinaryArray::from_iter_values(escapes))),
        ("onpair", OnPair, text(|at| words(at % 50, at % 5))),
        ("lz4 strings", Lz4, text(|at| words(at % 30, at % 5))),
        ("zstd strings", Zstd, text(|at| words(at % 30, at % 5))),
        ("all null", Packed, valid(|_| false)),
        ("often null", Packed, valid(|at| !mix(at).is_multiple_of(3))),
        ("seldom null", Packed, valid(|at| at % 150 != 7)),
        ("mostly null", Packed, valid(|at| at % 150 == 7)),
        ("runs of nulls", Packed, valid(|at| at / 150 % 2 == 1)),
    ];
    let options = columns.iter().fold(WriterOptions::default(), |options, (name, encoding, _)| {
        options.column(*name, forced(*encoding))
    });
    let batch = numbered(ROWS, columns.map(|(name, _, values)| (name, values)));
    Table { name, batches: vec![batch], options: options.profile(profile) }
}

/// Enough text for a zstd dictionary.
fn shared_history() -> Table {
    let phrase = |at: u64| (0..500).map(move |i| char::from(b'a' + (mix(at * 500 + i) % 26) as u8));
    let page = |at: u64| (0..8).flat_map(|i| phrase(mix(at * 8 + i) % 30)).collect::<String>();
    let text = array(StringArray::from_iter_values((0..540).map(page)));
    let options = WriterOptions::default().profile(Profile::Compact).task_bytes(4 << 20);
    Table {
        name: "shared-history",
        batches: vec![numbered(0..540, [("text", text)])],
        options: options.column("text", forced(Encoding::Zstd)),
    }
}

/// Tiny tasks, pages and chunks, which rows and models cross, and dictionaries that change.
fn pages() -> Table {
    let batch = |version: u64| {
        let rows = version * 200..(version + 1) * 200;
        let text = |value: fn(u64) -> Option<String>| {
            array(StringArray::from_iter(rows.clone().map(value)))
        };
        let list = |lengths: Vec<usize>, items: ArrayRef| {
            let item = Arc::new(Field::new("item", items.data_type().clone(), true));
            array(ListArray::new(item, OffsetBuffer::from_lengths(lengths), items, None))
        };
        let coded = |entries: ArrayRef, count: u64| {
            let keys = (0..count).map(|at| (at % 11 > 0).then_some((mix(at) % 4) as i8));
            array(DictionaryArray::<Int8Type>::new(keys.collect(), entries))
        };
        // The last entry is unused, and the second batch has the first one's.
        let entries = (0..5).map(|at| (at != 2).then(|| words(version / 2 * 5 + at, 2)));
        let entries = array(StringArray::from_iter(entries));
        let lengths: Vec<_> =
            rows.clone().map(|at| if at == 250 { 2000 } else { at as usize % 3 }).collect();
        let items = 0..lengths.iter().sum::<usize>() as u64;
        let items =
            Int16Array::from_iter(items.map(|at| (at % 7 > 0).then_some(mix(at) as i16 % 9)));
        let noise = |at| (0..12).map(|i| char::from(33 + (mix(at * 12 + i) % 90) as u8)).collect();
        let mixed = rows.clone().map(|at| if at % 200 < 185 { words(0, 3) } else { noise(at) });
        let columns = [
            ("long list", list(lengths, array(items))),
            ("long string", text(|at| (at % 5 > 0).then(|| words(at, (at == 333) as u64 * 200)))),
            ("same codes", text(|at| Some(words(mix(at) % 8, 2)))),
            ("new codes", integers(rows.clone(), |at, any| (at / 100 * 3 + any % 3).pow(7))),
            ("partly plain", array(StringArray::from_iter_values(mixed))),
            ("dictionary", coded(entries.clone(), 200)),
            (
                "dictionaries",
                coded(list(vec![2; 4 + version as usize], coded(entries, 8 + 2 * version)), 200),
            ),
        ];
        numbered(rows, columns)
    };
    let options = WriterOptions::default().task_bytes(1500).page_bytes(150).chunk_bytes(50);
    Table {
        name: "pages",
        batches: (0..3).map(batch).collect(),
        options: options
            .column("same codes", forced(Encoding::Dictionary))
            .column("new codes", forced(Encoding::Dictionary))
            .column("partly plain", forced(Encoding::Fsst)),
    }
}

/// With the one type that can have no rows.
fn empty() -> RecordBatch {
    let union = UnionArray::try_new(UnionFields::empty(), vec![].into(), None, vec![]).unwrap();
    let coded = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
    numbered(0..0, [("no variants", array(union)), ("no versions", new_empty_array(&coded))])
}
