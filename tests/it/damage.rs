//! A damaged file gives an error or the right rows, and `verify` tells which.

use std::ops::Range;

use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_array::types::Int8Type;
use arrow_array::{DictionaryArray, Float32Array, Int16Array, RecordBatch, StringArray};
use bifolio::*;
use rand::RngExt;

use crate::forge::Map;
use crate::generate::forcible_encodings;
use crate::support::*;

/// A small file for each encoding, one of nested types and one of related columns.
/// Each has several chunks and pages.
pub fn small_files() -> Vec<(RecordBatch, Vec<u8>)> {
    let rows = |count| (0..count).map(|row: i16| (row % 11 != 0).then_some(row));
    let floats = || array(Float32Array::from_iter(rows(300).map(|n| Some(f32::from(n?) / 4.0))));
    let words = |n: i16| ["alder ", "birch ", "cedar "][n as usize % 3].repeat(2 + n as usize % 4);
    let text = || array(StringArray::from_iter(rows(200).map(|n| n.map(words))));
    let mut files = Vec::new();
    for encoding in forcible_encodings() {
        let (values, chunk_bytes) = match encoding {
            Encoding::Plain | Encoding::Packed => (array(Int16Array::from_iter(rows(300))), 20),
            Encoding::Pco | Encoding::Entropy => {
                let skewed =
                    (0..2000).map(|row: i32| [9, 9, 500, 999, 30_000][row as usize * 7 % 13 % 5]);
                (array(Int16Array::from_iter_values(skewed)), 200)
            }
            Encoding::Alp | Encoding::Split => (floats(), 40),
            Encoding::Dictionary => (text(), 20),
            _ => (text(), 100),
        };
        let options = WriterOptions::default().chunk_bytes(chunk_bytes).page_bytes(2 * chunk_bytes);
        let source = batch([("x", values)]);
        let forced = options.column("x", ColumnOptions::default().encoding(encoding));
        let bytes = write(std::slice::from_ref(&source), forced);
        let leaf = open(bytes.clone()).layout().unwrap().remove(0);
        assert!(leaf.encodings.contains(&encoding) && leaf.pages > 1, "{encoding}: {leaf:?}");
        files.push((source, bytes));
    }
    let mut lists = ListBuilder::new(Int32Builder::new());
    rows(60).for_each(|row| lists.append_option(row.map(|row| (0..row as i32 % 3).map(Some))));
    let labels: DictionaryArray<Int8Type> = (0..60).map(|row| ["ash", "elm"][row % 2]).collect();
    let source = batch([("x", array(labels)), ("lists", array(lists.finish()))]);
    let options = WriterOptions::default().chunk_bytes(20).page_bytes(60);
    files.push((source.clone(), write(&[source], options)));
    files.push(related_file());
    files
}

/// The second column is mapped from the first, and the last is a multiple of the one before.
fn related_file() -> (RecordBatch, Vec<u8>) {
    let random = |seed| rng(seed).random_iter::<u8>().take(520).map(i16::from);
    let keys = || random(0).map(|number| number % 16);
    let names = keys().map(|key| ["ash", "elm", "yew", "oak"][(key * key % 7) as usize % 4]);
    let multiples = random(1).zip(random(2)).map(|(number, noise)| 9 * number + noise % 4);
    let source = batch([
        ("x", array(Int16Array::from_iter_values(keys().map(|key| key.pow(3))))),
        ("name", array(StringArray::from_iter_values(names))),
        ("number", array(Int16Array::from_iter_values(random(1)))),
        ("multiple", array(Int16Array::from_iter_values(multiples))),
    ]);
    let options = WriterOptions::default().profile(Profile::Compact);
    let bytes = write(std::slice::from_ref(&source), options.chunk_bytes(100).page_bytes(200));
    let layout = open(bytes.clone()).layout().unwrap();
    assert!(layout[1].leans_on == [0] && layout[3].leans_on == [2], "{layout:?}");
    (source, bytes)
}

/// Asserts that the damage is noticed, that no query gives wrong rows, and that the rest can be read.
fn assert_caught(bytes: Vec<u8>, source: &RecordBatch) {
    let is_damage = |error: Error| {
        let is_named = error.to_string().starts_with("bytes in memory: ");
        let kind = error.kind();
        assert!(is_named && matches!(kind, ErrorKind::Corrupt | ErrorKind::Unsupported), "{error}");
    };
    let file = match FileReader::from_bytes(bytes, ReaderOptions::default().threads(1)) {
        Ok(file) => file,
        Err(error) => return is_damage(error),
    };
    // This filter makes the statistics count too.
    let always = column("x").is_null().or(column("x").is_not_null());
    for query in [Query::new(), Query::new().filter(always)] {
        match file.read(query) {
            Ok(batches) => assert_eq!(batches, std::slice::from_ref(source)),
            Err(error) => is_damage(error),
        }
    }
    let damage = file.verify().unwrap();
    assert!(!damage.is_empty());
    for at in 0..source.num_columns() {
        let own = damage.iter().filter(|damage| damage.column == Some(at));
        let (mut start, end) = (0, source.num_rows() as u64);
        for damaged in own.map(|damage| damage.rows.clone()).chain(std::iter::once(end..end)) {
            if start < damaged.start {
                let got = read(&file, Query::new().columns([at]).rows(start..damaged.start));
                let expected =
                    source.column(at).slice(start as usize, (damaged.start - start) as usize);
                assert_eq!(got.column(0), &expected);
            }
            start = damaged.end;
        }
    }
}

#[test]
fn cutting_at_any_length_is_caught() {
    for (source, bytes) in small_files() {
        assert!(open(bytes.clone()).verify().unwrap().is_empty());
        (0..bytes.len()).for_each(|len| assert_caught(bytes[..len].to_vec(), &source));
    }
}

#[test]
fn a_flipped_bit_in_any_byte_is_caught() {
    for (source, bytes) in small_files() {
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            assert_caught(flipped, &source);
        }
    }
}

#[test]
fn swapping_any_two_chunks_or_pages_is_caught() {
    for (source, bytes) in small_files() {
        let Map { chunks, pages, .. } = Map::of(&bytes);
        let chunks: Vec<Range<usize>> = chunks.into_iter().map(|chunk| chunk.bytes).collect();
        for parts in [chunks, pages] {
            let pairs = parts.iter().flat_map(|a| parts.iter().map(move |b| (a, b)));
            let swapped = pairs.filter(|(a, b)| a.start < b.start).map(|(a, b)| {
                let order = [0..a.start, b.clone(), a.end..b.start, a.clone(), b.end..bytes.len()];
                order.map(|part| &bytes[part]).concat()
            });
            let changed: Vec<_> = swapped.filter(|swapped| *swapped != bytes).collect();
            assert!(!changed.is_empty());
            changed.into_iter().for_each(|swapped| assert_caught(swapped, &source));
        }
    }
}

#[test]
fn damage_is_located_and_neighbouring_damage_is_listed_as_one() {
    let source = batch([("a", noise(0, 5000)), ("b", noise(1, 5000))]);
    let mut bytes = write(std::slice::from_ref(&source), WriterOptions::default());
    let chunks = Map::of(&bytes).chunks;
    let of_b = &chunks[chunks.len() / 2..];
    [2, 3, 7].iter().for_each(|&at| bytes[of_b[at].bytes.start + 100] ^= 1);
    let row = |chunk: usize| of_b[..chunk].iter().map(|chunk| chunk.rows as u64).sum::<u64>();

    let (file, first) = (open(bytes), format!("rows {:?}", row(2)..row(3)));
    let place = format!("chunk at byte {}", of_b[2].bytes.start);
    let words = ["column \"b\"", &first, &place, "checksum"];
    assert_fails(file.read(Query::new()), ErrorKind::Corrupt, &words);
    let found =
        file.verify().unwrap().into_iter().map(|damage| (damage.name.unwrap(), damage.rows));
    let expected = [row(2)..row(4), row(7)..row(8)].map(|rows| ("b".to_owned(), rows));
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[test]
fn a_damaged_dictionary_is_listed_with_the_rows_that_use_it() {
    let with = |seed| {
        batch([(
            "d",
            array(DictionaryArray::<Int8Type>::new(vec![0; 10].into(), noise(seed, 100))),
        )])
    };
    let options = WriterOptions::default().chunk_bytes(100);
    let mut bytes = write(&[with(0), with(1), with(2)], options);
    let entry = noise(1, 100).to_data().buffers()[0][8 * 50..][..8].to_vec();
    let at = bytes.windows(8).rposition(|window| window == entry).unwrap();
    bytes[at] ^= 1;
    let file = open(bytes);
    assert_eq!(
        file.verify().unwrap().iter().map(|damage| &damage.rows).collect::<Vec<_>>(),
        [&(10..20)]
    );
    assert_fails(file.read(Query::new()), ErrorKind::Corrupt, &["rows 10..20", "d[dictionary]"]);
    assert_eq!(read(&file, Query::new().rows(20..30)), with(2));
}

#[test]
fn damage_to_a_reference_is_listed_for_the_column_that_leans_on_it_too() {
    let (source, bytes) = related_file();
    let layout = open(bytes.clone()).layout().unwrap();
    let mut chunks = Map::of(&bytes).chunks.into_iter();
    for leaf in &layout {
        let dependents = layout.iter().filter(|other| other.leans_on.contains(&leaf.column));
        let affected = Vec::from_iter([leaf].into_iter().chain(dependents).map(|it| it.column));
        let mut rows = 0..0;
        for chunk in chunks.by_ref().take(leaf.chunks) {
            rows = rows.end..rows.end + chunk.rows as u64;
            let mut flipped = bytes.clone();
            flipped[chunk.bytes.start] ^= 1;
            let damage = open(flipped.clone()).verify().unwrap();
            let columns = Vec::from_iter(damage.iter().filter_map(|damage| damage.column));
            assert_eq!(columns, affected, "{damage:?}");
            assert_eq!(damage[0].rows, rows);
            for damage in &damage {
                assert!(damage.rows.start <= rows.start && rows.end <= damage.rows.end, "{damage}");
                assert!(damage.to_string().contains("checksum"), "{damage}");
            }
            assert_caught(flipped, &source);
        }
    }
}
