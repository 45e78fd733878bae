//! Shapes whose pattern hides from a small sample or a small chunk stay small.

use std::ops::Range;
use std::slice;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray,
};
use bifolio::*;
use rand::RngExt;

use crate::fuzzing::round_trip::assert_reads;
use crate::support::*;

struct Shape {
    name: &'static str,
    values: ArrayRef,
    most_bytes: u64,
}

fn letters(rng: &mut Dice, len: usize) -> String {
    (0..len).map(|_| rng.random_range('a'..='z')).collect()
}

fn strings(rows: usize, value: impl FnMut(usize) -> String) -> ArrayRef {
    array(StringArray::from_iter_values((0..rows).map(value)))
}

fn numbers(rows: usize, value: impl FnMut(usize) -> i64) -> ArrayRef {
    array(Int64Array::from_iter_values((0..rows).map(value)))
}

fn floats(rows: usize, value: impl FnMut(usize) -> f64) -> ArrayRef {
    array(Float64Array::from_iter_values((0..rows).map(value)))
}

/// Each limit is far from both what the pattern allows and what missing it costs.
fn shapes() -> Vec<Shape> {
    let rng = &mut rng(0);
    let mut document = letters(rng, 40_000);
    let revisions = strings(25, |_| {
        let at = rng.random_range(0..39_000);
        document.replace_range(at..at + 20, &letters(rng, 20));
        document.clone()
    });
    let templates = Vec::from_iter((0..20).map(|_| letters(rng, 2000)));
    let letters_to = strings(500, |row| format!("{row} {}", templates[rng.random_range(0..20)]));
    let period = Vec::from_iter((0..3000).map(|_| rng.random::<i64>()));
    let ids = Vec::from_iter((0..8000).map(|_| letters(rng, 32)));
    let recurring = strings(40_000, |_| ids[rng.random_range(0..8000)].clone());
    let skewed = strings(40_000, |_| ids[rng.random::<u64>().trailing_zeros() as usize].clone());
    let noise = Vec::from_iter((0..12_000).map(|_| rng.random::<f64>()));
    let lists = Vec::from_iter((0..50).map(|_| [(); 12].map(|()| Some(rng.random_range(0..5000)))));
    let lists = (0..10_000).map(|_| Some(lists[rng.random_range(0..50)]));
    let lists = array(ListArray::from_iter_primitive::<Int32Type, _, _>(lists));
    let sentinels = numbers(40_000, |row| match rng.random_ratio(1, 3) {
        true => i64::MIN,
        false => row as i64 * 7919 % 100_003,
    });
    let gaps = floats(40_000, |_| if rng.random() { f64::NAN } else { rng.random() });
    let shape = |name, values, most_bytes| Shape { name, values, most_bytes };
    vec![
        shape("revisions", revisions, 80_000),
        shape("templates", letters_to, 80_000),
        shape("periodic numbers", numbers(60_000, |row| period[row % 3000]), 50_000),
        shape("periodic floats", floats(96_000, |row| noise[row % 12_000]), 250_000),
        shape("recurring lists", lists, 60_000),
        shape("sentinels", sentinels, 80_000),
        shape("NaNs", gaps, 180_000),
        shape("recurring ids", recurring, 350_000),
        shape("skewed codes", skewed, 14_000),
    ]
}

#[test]
fn long_repeats_recurring_values_and_skew_are_found() {
    for Shape { name, values, most_bytes } in shapes() {
        let source = batch([("x", values)]);
        for profile in [Profile::Balanced, Profile::Compact] {
            let file = stored(&source, WriterOptions::default().profile(profile));
            assert!(file.size() < most_bytes, "{name}, {profile}: {:?}", file.layout());
            assert!(read(&file, Query::new().batch_size(7000)) == source, "{name}");
            let row = source.num_rows() * 2 / 3;
            assert!(read(&file, Query::new().take([row as u64])) == source.slice(row, 1), "{name}");
        }
    }
}

#[test]
fn text_that_starts_to_repeat_gives_up_its_tokens() {
    let rng = &mut rng(0);
    let options = || WriterOptions::default().task_bytes(128 << 10);
    let fresh = batch([("x", strings(1000, |_| sentence(rng, 40)))]);
    let file = stored(&fresh, options());
    assert!(file.layout().unwrap()[0].encodings.contains(&Encoding::Tokens));

    let mut copied = String::new();
    let copies = strings(8000, |row| {
        copied = if row % 50 == 0 { sentence(rng, 40) } else { std::mem::take(&mut copied) };
        format!("{copied} {}", sentence(rng, 3))
    });
    let both = write(&[fresh, batch([("x", copies)])], options());
    // With tokens, the copies alone would take eight times as much.
    assert!((both.len() as u64) < 5 * file.size(), "{} and {}", both.len(), file.size());
}

#[test]
fn a_dictionary_can_have_more_entries_than_a_stream() {
    let rng = &mut rng(0);
    let ids = Vec::from_iter((0..70_000).map(|_| rng.random::<i64>()));
    let source = batch([("x", numbers(400_000, |_| ids[rng.random_range(0..70_000)]))]);
    let options = WriterOptions::default().profile(Profile::Compact).task_bytes(4 << 20);
    let file = stored(&source, options);
    assert!(file.layout().unwrap()[0].encodings.contains(&Encoding::LargeDictionary));
    assert!(read(&file, Query::new()) == source);
}

/// A batch for each version of a dictionary, which has some of the same 3,000 entries of 8 bytes.
fn versions(entries: impl IntoIterator<Item = Range<usize>>) -> Vec<RecordBatch> {
    let all = noise(0, 3000);
    let version = |entries: Range<usize>| {
        let keys = [0, entries.len() / 2, entries.len().wrapping_sub(1)];
        let keys = keys.into_iter().map(|key| (key < entries.len()).then_some(key as i32));
        let entries = all.slice(entries.start, entries.len());
        batch([("x", array(DictionaryArray::<Int32Type>::new(keys.collect(), entries)))])
    };
    entries.into_iter().map(version).collect()
}

#[test]
fn a_callers_dictionary_that_grows_shrinks_or_alternates_stores_each_entry_once() {
    let cases = [
        versions((0..=20).map(|step| 0..150 * step)),
        versions((0..=20).rev().map(|step| 0..150 * step)),
        versions((0..20).map(|step| step % 3 * 1000..step % 3 * 1000 + 1000)),
    ];
    for (case, sources) in cases.iter().enumerate() {
        let file = open(write(sources, WriterOptions::default()));
        assert!(file.size() < 30_000, "case {case}: {} bytes", file.size());
        assert!(file.verify().unwrap().is_empty(), "case {case}");
        let batches = file.read(Query::new()).unwrap();
        assert_eq!(&batches, sources, "case {case}");
        let entries = |batch: &RecordBatch| batch.column(0).as_any_dictionary().values().clone();
        assert!(batches.iter().map(entries).eq(sources.iter().map(entries)), "case {case}");
    }
}

#[test]
fn any_versions_of_a_callers_dictionary_come_back() {
    for seed in seeds(40) {
        let rng = &mut rng(seed);
        let version = |_| {
            let start = 100 * rng.random_range(0..3);
            start..start + 10 * rng.random_range(0..5)
        };
        let sources = versions(Vec::from_iter((0..12).map(version)));
        let file = open(write(&sources, crate::generate::writer_options(rng)));
        let context = format!("seed {seed}");
        assert!(file.verify().unwrap().is_empty(), "{context}");
        assert_reads(&file, Query::new(), &sources, &context);
        let taken = [sources[11].slice(2, 1), sources[1].slice(0, 1)];
        assert_reads(&file, Query::new().take([35, 3]), &taken, &context);

        let first = noise(0, 1).as_primitive::<arrow_array::types::Int64Type>().value(0);
        let rows = sources.iter().flat_map(|source| (0..3).map(|row| source.slice(row, 1)));
        let wanted = [crate::logical::values(&noise(0, 1))];
        let passing = rows.filter(|row| crate::logical::rows(slice::from_ref(row)) == wanted);
        let query = Query::new().filter(column("x").eq(first));
        assert_reads(&file, query, &Vec::from_iter(passing), &context);
    }
}

#[test]
fn the_first_releases_compatibility_uses_none_of_the_later_encodings() {
    let shapes = shapes().into_iter().map(|shape| vec![batch([("x", shape.values)])]);
    let tables = crate::golden::later_batches().into_iter().chain(shapes);
    for (case, sources) in tables.enumerate() {
        for profile in [Profile::Balanced, Profile::Compact] {
            let options = WriterOptions::default().compatibility(Compatibility::Release1);
            let file = open(write(&sources, options.profile(profile)));
            for leaf in file.layout().unwrap() {
                let is_known = leaf.encodings.iter().all(|&encoding| encoding as u8 <= 9);
                assert!(is_known && leaf.leans_on.is_empty(), "case {case}: {leaf:?}");
            }
            assert_reads(&file, Query::new(), &sources, &format!("case {case}"));
        }
    }
}

#[test]
fn the_first_releases_compatibility_refuses_to_force_a_later_encoding() {
    let options = WriterOptions::default().compatibility(Compatibility::Release1);
    let options = options.column("x", ColumnOptions::default().encoding(Encoding::Entropy));
    let writer = FileWriter::try_new(Vec::new(), batch([("x", counting(1))]).schema(), options);
    assert_fails(writer, ErrorKind::InvalidInput, &["release 1", "entropy"]);
}
