//! How rows are laid out, and how much of a file a query reads.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::*;
use arrow_schema::{DataType, Field};
use bifolio::*;
use rand::RngExt;

use crate::support::*;

/// What `work` reads, as requests and bytes.
pub fn cost(file: &FileReader, work: impl FnOnce()) -> (u64, u64) {
    let before = file.io_stats();
    work();
    (file.io_stats().requests - before.requests, file.io_stats().bytes - before.bytes)
}

#[test]
fn one_batch_gives_a_wide_column_many_pages_and_a_narrow_one_just_one() {
    let item = Arc::new(Field::new_list_field(DataType::Int64, false));
    let wide = FixedSizeListArray::new(item, 4096, noise(0, 4096 * 800), None);
    let file = stored(
        &batch([("narrow", counting(800)), ("wide", array(wide))]),
        WriterOptions::default(),
    );
    assert_eq!(file.layout().unwrap().iter().map(|leaf| leaf.pages).collect::<Vec<_>>(), [1, 4]);
}

#[test]
fn a_warm_lookup_makes_one_small_read_a_leaf() {
    const ROWS: usize = 30_000;
    let (rng, mut tags) = (&mut rng(0), ListBuilder::new(ListBuilder::new(StringBuilder::new())));
    (0..ROWS)
        .for_each(|row| tags.append_value((0..row % 3).map(|_| Some([Some(sentence(rng, 2))]))));
    let record =
        StructArray::try_from(vec![("a", noise(1, ROWS)), ("b", prose(1, ROWS, 1))]).unwrap();
    let source = batch([
        ("n", noise(0, ROWS)),
        ("text", prose(0, ROWS, 6)),
        ("tags", array(tags.finish())),
        ("record", array(record)),
    ]);
    let folder = tempfile::tempdir().unwrap();
    for profile in [Profile::Balanced, Profile::Compact] {
        let path = folder.path().join("lookups.bfo");
        std::fs::write(
            &path,
            write(std::slice::from_ref(&source), WriterOptions::default().profile(profile)),
        )
        .unwrap();
        let file = FileReader::open(&path, ReaderOptions::default()).unwrap();
        read(&file, Query::new());
        for row in (0..50).map(|_| rng.random_range(0..ROWS)) {
            let lookup =
                || assert_eq!(read(&file, Query::new().take([row as u64])), source.slice(row, 1));
            let (requests, bytes) = cost(&file, lookup);
            let is_small = requests == 5 && bytes < 5 * (16 << 10);
            assert!(is_small, "{profile}: {requests} reads of {bytes} bytes");
        }
    }
}

#[test]
fn one_column_of_many_opens_without_the_metadata_of_the_others() {
    let source =
        RecordBatch::try_from_iter((0..5000).map(|at| (format!("feature {at}"), noise(at, 4))))
            .unwrap();
    let file = stored(&source, WriterOptions::default());
    let (requests, bytes) = cost(&file, || {
        assert_eq!(read(&file, Query::new().columns(["feature 77"])).column(0), source.column(77))
    });
    // Its metadata, and its tiny page with the header.
    assert!(requests == 2 && bytes < 300, "{requests} reads of {bytes} bytes");
}

#[test]
fn encodings_are_chosen_from_the_data() {
    const ROWS: usize = 40_000;
    let rng = &mut rng(0);
    let mut floats = |make: fn(&mut Dice) -> f64| {
        array(Float64Array::from_iter_values((0..ROWS).map(|_| make(rng))))
    };
    let prices = floats(|rng| f64::from(rng.random_range(0..1_000_000)) / 100.0);
    let weights = arrow_cast::cast(
        &floats(|rng| rng.random::<f64>() - rng.random::<f64>()),
        &DataType::Float32,
    )
    .unwrap();
    let halves = arrow_cast::cast(
        &arrow_cast::cast(&weights, &DataType::Float16).unwrap(),
        &DataType::Float32,
    )
    .unwrap();
    let mut numbers = |make: fn(i64, i64) -> i64| {
        array(Int64Array::from_iter_values(
            (0..ROWS as i64).map(|at| make(at, rng.random_range(0..16))),
        ))
    };
    let (clock, runs) = (
        numbers(|at, jitter| (1 << 60) + at * 1_000_000 + jitter),
        numbers(|at, _| at / 500 * 7919 % 1000),
    );
    let (outliers, round) = (
        numbers(|at, small| if at % 100 == 0 { at << 12 } else { small }),
        numbers(|_, small| small * 86_400_000),
    );
    let mut text = |make: fn(&mut Dice) -> String| {
        array(StringArray::from_iter_values((0..ROWS).map(|_| make(rng))))
    };
    let cities = text(|rng| {
        ["Reykjavík", "Ouagadougou", "Lima", "Ulaanbaatar"][rng.random_range(0..4)].into()
    });
    let logs = text(|rng| {
        format!(
            "{} request {} served by the third replica of the index, with no retries. ",
            "INFO ".repeat(20),
            rng.random_range(0..1 << 30)
        )
    });
    let cases = [
        (counting(ROWS), &[Encoding::Packed][..], 0.3),
        (clock, &[Encoding::Packed], 5.5),
        (runs, &[Encoding::Packed], 0.2),
        (outliers, &[Encoding::Packed], 4.7),
        (round, &[Encoding::Packed], 4.2),
        (noise(0, ROWS), &[Encoding::Plain], 64.7),
        (prices, &[Encoding::Alp], 20.5),
        (weights, &[Encoding::Split], 27.7),
        (halves, &[Encoding::Split], 14.7),
        (cities, &[Encoding::Dictionary], 2.2),
        (prose(0, ROWS, 8), &[Encoding::Tokens, Encoding::Fsst], 115.0),
        (logs, &[Encoding::Lz4, Encoding::Zstd, Encoding::ZstdDictionary], 120.0),
    ];
    for (case, (values, encodings, most_bits)) in cases.into_iter().enumerate() {
        let source = batch([("x", values)]);
        let file = stored(&source, WriterOptions::default());
        let (leaf, bits) = (&file.layout().unwrap()[0], 8.0 * file.size() as f64 / ROWS as f64);
        let chosen = leaf.encodings.iter().find(|&&encoding| encoding != Encoding::Entropy);
        assert!(
            encodings.contains(chosen.unwrap()) && bits < most_bits,
            "case {case}: {:?}, {bits} bits",
            leaf.encodings
        );
        assert_eq!(read(&file, Query::new()), source);
    }
}

#[test]
fn tasks_and_pages_share_a_dictionary() {
    let (rng, entries) =
        (&mut rng(0), (0..500).map(|seed| sentence(&mut rng(seed), 12)).collect::<Vec<_>>());
    let values =
        StringArray::from_iter_values((0..60_000).map(|_| &entries[rng.random_range(0..500)]));
    let file = stored(
        &batch([("x", array(values))]),
        WriterOptions::default().task_bytes(400_000).page_bytes(8000),
    );
    let leaf = &file.layout().unwrap()[0];
    assert!(leaf.pages >= 8 && leaf.bytes - leaf.chunk_bytes < 16_000, "{leaf:?}");
}

#[test]
fn a_column_can_have_its_own_chunk_size() {
    let options =
        WriterOptions::default().column("fine", ColumnOptions::default().chunk_bytes(800));
    let layout = stored(&batch([("fine", noise(0, 10_000)), ("usual", noise(1, 10_000))]), options)
        .layout()
        .unwrap();
    assert!((95..110).contains(&layout[0].chunks) && layout[1].chunks < 25, "{layout:?}");
}
