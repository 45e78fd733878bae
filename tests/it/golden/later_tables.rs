//! The tables for encodings 10 to 16, the key index and checkpoints. Like the others, they are frozen.

use std::ops::Range;

use arrow_array::types::Int16Type;
use arrow_array::*;
use bifolio::{Encoding, WriterOptions};

use super::tables::{Table, forced, integers, mix, numbered, words};
use crate::support::array;

pub fn all() -> Vec<Table> {
    vec![
        entropy(),
        long_chunks(),
        large_dictionary(),
        shared_entries(),
        relations(),
        sentinels(),
        key_index(),
        checkpoints(),
        many_entries(),
        wide_repeats(),
        more_relations(),
    ]
}

fn text(rows: Range<u64>, value: impl Fn(u64) -> String) -> ArrayRef {
    array(StringArray::from_iter_values(rows.map(value)))
}

fn flags(rows: Range<u64>, is_set: fn(u64) -> bool) -> ArrayRef {
    array(Int8Array::from_iter_values(rows.map(|at| is_set(at).into())))
}

/// A column for each layout of the entropy stage, and for each new encoding of strings.
fn entropy() -> Table {
    use Encoding::*;
    const ROWS: Range<u64> = 0..3000;
    let skewed = |any: i64| i64::from(any.trailing_zeros()).pow(3);
    let columns = [
        ("splits", Entropy, integers(ROWS, |_, any| skewed(any))),
        ("masked runs", Entropy, integers(ROWS, |at, _| mix(at as u64 / 5) as i64 % 1000)),
        ("deltas", Entropy, integers(ROWS, |at, any| at * 9000 + skewed(any))),
        ("wide deltas", Entropy, integers(ROWS, |at, any| (at << 33) + skewed(any))),
        ("sparse", Entropy, flags(ROWS, |at| mix(at).is_multiple_of(14))),
        ("clusters", Entropy, flags(ROWS, |at| at % 384 < 40 && at % 2 == 0)),
        ("one cluster", Entropy, flags(ROWS, |at| (770..890).contains(&at) && at % 2 == 0)),
        ("tokens", Tokens, text(ROWS, |at| words(at, at % 4))),
        ("zstd-dictionary", ZstdDictionary, text(ROWS, |at| words(at % 30, at % 5))),
    ];
    let options = columns.iter().fold(WriterOptions::default(), |options, (name, encoding, _)| {
        options.column(*name, forced(*encoding))
    });
    let batch = numbered(ROWS, columns.map(|(name, _, values)| (name, values)));
    Table { name: "entropy", batches: vec![batch], options }
}

/// Two segments, the first with several buckets, of keys that are distinct, repeated and null.
fn key_index() -> Table {
    const ROWS: Range<u64> = 0..5000;
    let sparse = ROWS.map(|at| (!at.is_multiple_of(3)).then(|| (mix(at) % 4) as u16));
    let columns = [
        ("distinct", integers(ROWS, |_, any| any >> 44)),
        ("sparse", array(UInt16Array::from_iter(sparse))),
        ("name", text(ROWS, |at| words(at % 700, 2))),
    ];
    let options = WriterOptions::default()
        .index(columns.iter().map(|(name, _)| *name))
        .memory_budget(5 << 19);
    Table { name: "key-index", batches: vec![numbered(ROWS, columns)], options }
}

/// Its file has a checkpoint after each batch. Its dictionary grows and changes, and a column leans on another.
pub fn checkpoints() -> Table {
    let batch = |(number, entries): (u64, Range<u64>)| {
        let rows = 600 * number..600 * (number + 1);
        let count = entries.end - entries.start;
        let keys = rows.clone().map(|at| (mix(at) % count) as i16);
        let coded =
            DictionaryArray::<Int16Type>::new(keys.collect(), text(entries, |at| words(at, 3)));
        let start = integers(rows.clone(), |_, any| any % 60_000);
        let end = integers(rows.clone(), |at, any| any % 60_000 + at % 3);
        numbered(rows, [("coded", array(coded)), ("start", start), ("end", end)])
    };
    let batches = (0..).zip([0..5, 0..9, 20..26]).map(batch).collect();
    Table { name: "checkpoints", batches, options: WriterOptions::default() }
}

/// Wide values among which one is common.
fn sentinels() -> Table {
    const ROWS: Range<u64> = 0..1000;
    let ids = integers(ROWS, |_, any| if any % 3 == 0 { i64::MIN } else { any >> 44 });
    let weight = |at: u64| if mix(at).is_multiple_of(2) { f64::NAN } else { mix(at) as f64 / 3e18 };
    let weights = array(Float64Array::from_iter_values(ROWS.map(weight)));
    let batch = numbered(ROWS, [("ids", ids), ("weights", weights)]);
    Table { name: "sentinels", batches: vec![batch], options: WriterOptions::default() }
}

/// Enough rows for sequences to come back, and for the deepest mask.
fn long_chunks() -> Table {
    const ROWS: Range<u64> = 0..25_000;
    let columns = [
        ("periodic", integers(ROWS, |at, _| mix(at as u64 % 900) as i64 % 200)),
        ("one cluster", flags(ROWS, |at| (10_240..10_480).contains(&at) && at % 2 == 0)),
    ];
    Table {
        name: "long-chunks",
        batches: vec![numbered(ROWS, columns)],
        options: WriterOptions::default().column("one cluster", forced(Encoding::Entropy)),
    }
}

fn large_dictionary() -> Table {
    const ROWS: Range<u64> = 0..1000;
    let padded = text(ROWS, |at| format!("{}{}", mix(at) % 300, " ".repeat(4000)));
    Table {
        name: "large-dictionary",
        batches: vec![numbered(ROWS, [("padded", padded)])],
        options: WriterOptions::default().task_bytes(8 << 20),
    }
}

/// A dictionary of more numbers than one stream holds.
fn many_entries() -> Table {
    const ROWS: Range<u64> = 0..135_600;
    let coded = integers(ROWS, |at, any| {
        let entry = if at < 65_600 { at } else { (any & 7) * 8000 };
        ((entry % 2) << 62) + entry
    });
    let batch = numbered(ROWS, [("coded", coded)]);
    Table { name: "many-entries", batches: vec![batch], options: WriterOptions::default() }
}

/// Sequences that come back, of integers of more than a byte.
fn wide_repeats() -> Table {
    const ROWS: Range<u64> = 0..6000;
    let periodic =
        |bits: u32| integers(ROWS, move |at, _| (mix(at as u64 % 3000) >> (64 - bits)) as i64);
    let columns = [("two", periodic(15)), ("three", periodic(22)), ("four", periodic(30))];
    let options = WriterOptions::default().relations(false);
    Table { name: "wide-repeats", batches: vec![numbered(ROWS, columns)], options }
}

/// A caller's dictionary that grows, shrinks, is replaced and comes back.
fn shared_entries() -> Table {
    let batch = |(number, entries): (u64, Range<u64>)| {
        let rows = 20 * number..20 * (number + 1);
        let count = entries.end - entries.start;
        let keys = rows.clone().map(|at| (at % 7 > 0).then_some((mix(at) % count) as i16));
        let entries = text(entries, |at| words(at, 3));
        let coded = DictionaryArray::<Int16Type>::new(keys.collect(), entries);
        numbered(rows, [("coded", array(coded))])
    };
    let batches = (0..).zip([0..5, 0..9, 0..3, 20..26, 0..9, 20..30]).map(batch).collect();
    Table { name: "shared-entries", batches, options: WriterOptions::default() }
}

fn relations() -> Table {
    let options = WriterOptions::default().task_bytes(16_000).chunk_bytes(500);
    Table { name: "relations", batches: vec![related(0..2000)], options }
}

/// Products that are shifted up or not at all, and residuals that are narrower or wider than their predictions.
fn more_relations() -> Table {
    const ROWS: Range<u64> = 0..1500;
    let any = |at: u64, column: u64, bound: u64| (mix(at * 32 + column) % bound) as i64;
    let whole = |value: &dyn Fn(u64) -> i64| array(Int64Array::from_iter_values(ROWS.map(value)));
    let doubles = |cents: &dyn Fn(u64) -> i64| {
        array(Float64Array::from_iter_values(ROWS.map(|at| cents(at) as f64 / 100.0)))
    };
    let dates = |day: &dyn Fn(u64) -> i64| {
        array(Date32Array::from_iter_values(ROWS.map(|at| day(at) as i32)))
    };
    let decimals = |value: &dyn Fn(u64) -> i64| {
        array(Decimal128Array::from_iter_values(ROWS.map(|at| value(at).into())))
    };
    let width = |at| any(at, 0, 3000) + 40;
    let height = |at| any(at, 1, 3000) + 40;
    let price = |at| any(at, 2, 4000) + 500;
    let count = |at| any(at, 3, 900) + 50;
    let ordered = |at| any(at, 4, 6000) - 3000;
    let balance = |at| any(at, 5, 60_000) - 30_000;
    let columns = [
        ("width", whole(&width)),
        ("height", whole(&height)),
        ("area", whole(&|at| width(at) * height(at) * 100 + any(at, 6, 3))),
        ("price", doubles(&price)),
        ("count", whole(&count)),
        ("total", doubles(&|at| price(at) * count(at))),
        ("ordered", dates(&ordered)),
        ("shipped", dates(&|at| ordered(at) + any(at, 7, 4))),
        ("opening", decimals(&balance)),
        ("closing", decimals(&|at| balance(at) - any(at, 8, 4))),
    ];
    let options = WriterOptions::default();
    Table { name: "more-relations", batches: vec![numbered(ROWS, columns)], options }
}

/// A group of columns for each form of relation.
pub fn related(rows: Range<u64>) -> RecordBatch {
    let any = |at: u64, column: u64, bound: u64| (mix(at * 32 + column) % bound) as i64;
    let whole =
        |value: &dyn Fn(u64) -> Option<i64>| array(Int64Array::from_iter(rows.clone().map(value)));
    let doubles = |cents: &dyn Fn(u64) -> i64| {
        let value = |at| match at % 400 {
            71 => f64::NAN,
            72 => -0.0,
            _ => cents(at) as f64 / 100.0,
        };
        array(Float64Array::from_iter_values(rows.clone().map(value)))
    };
    let singles = |tenths: &dyn Fn(u64) -> i64| {
        array(Float32Array::from_iter_values(rows.clone().map(|at| tenths(at) as f32 / 10.0)))
    };
    let strings = |value: &dyn Fn(u64) -> Option<String>| {
        array(StringArray::from_iter(rows.clone().map(value)))
    };
    let start = |at| any(at, 0, 4000) - 2000;
    let count = |at| any(at, 1, 4000) + 40_000;
    let counts = UInt16Array::from_iter_values(rows.clone().map(|at| count(at) as u16));
    let net = |at| any(at, 2, 60_000);
    let tax = |at| any(at, 3, 2000);
    let low = |at| any(at, 4, 4000);
    let price = |at| any(at, 5, 4000) + 500;
    let quantity = |at| any(at, 6, 900) + 50;
    let code = |at| any(at, 7, 40) as u64;
    let name = |at| if at % 90 == 5 { at % 7 } else { code(at) / 2 };
    let before = |at| any(at, 8, 4000);
    let columns = [
        ("start", whole(&|at| (at % 97 > 0).then(|| start(at)))),
        ("end", whole(&|at| (at % 89 > 0).then(|| start(at) + any(at, 9, 4)))),
        ("count", array(counts)),
        ("debt", whole(&|at| Some(-3 * count(at)))),
        ("net", doubles(&net)),
        ("gross", doubles(&|at| net(at) + tax(at))),
        ("tax", doubles(&tax)),
        ("low", singles(&low)),
        ("high", singles(&|at| low(at) + any(at, 10, 4))),
        ("price", doubles(&price)),
        ("quantity", whole(&|at| Some(quantity(at)))),
        ("total", whole(&|at| Some(price(at) * quantity(at) / 100))),
        ("name", strings(&|at| (at % 29 > 0).then(|| words(name(at), 4)))),
        ("code", strings(&|at| (at % 61 > 0).then(|| format!("code {}", code(at))))),
        ("weight", whole(&|at| Some(mix(code(at) % 20) as i64))),
        ("before", whole(&|at| Some(before(at)))),
        ("after", whole(&|at| Some(if at < 1000 { before(at) } else { any(at, 11, 8) }))),
    ];
    numbered(rows.clone(), columns)
}
