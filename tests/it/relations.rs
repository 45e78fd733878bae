//! Columns that lean on others keep every promise.

use std::slice;

use arrow_array::types::Int32Type;
use arrow_array::{DictionaryArray, Int32Array, RecordBatch, StructArray};
use arrow_schema::DataType;
use bifolio::*;
use rand::RngExt;

use crate::determinism::cut;
use crate::fuzzing::relations::{number_types, table, typed, write_and_read, writer_options};
use crate::fuzzing::round_trip::assert_reads;
use crate::layout::cost;
use crate::logical::rows;
use crate::recovery::recovered;
use crate::support::*;

fn uses(layout: &[LeafLayout], encoding: Encoding) -> bool {
    layout.iter().any(|leaf| leaf.encodings.contains(&encoding))
}

fn random(seed: u64, rows: usize, bound: i64) -> Vec<i64> {
    let mut rng = rng(seed);
    (0..rows).map(|_| rng.random_range(0..bound)).collect()
}

#[test]
fn any_related_columns_come_back_by_any_way_of_reading() {
    let mut layouts = Vec::new();
    for seed in seeds(40) {
        let rng = &mut rng(seed);
        let source = table(rng, 1500);
        layouts.push(write_and_read(rng, &source, &format!("seed {seed}")));
    }
    for encoding in [Encoding::Mapped, Encoding::Residual] {
        let count = layouts.iter().filter(|layout| uses(layout, encoding)).count();
        assert!(count >= layouts.len() / 20, "only {count} files are {encoding}");
    }
}

#[test]
fn every_type_of_number_can_lean_on_another() {
    let first = Vec::from_iter(random(0, 2000, 30_000).into_iter().map(|number| number + 4));
    for data_type in number_types() {
        let bound = if data_type.primitive_width() == Some(1) { 120 } else { i64::MAX };
        let first = Vec::from_iter(first.iter().map(|number| number % bound));
        let second = Vec::from_iter(first.iter().zip(random(1, 2000, 2)).map(|(a, b)| a + b));
        let source = batch([
            ("first", typed(&first, &data_type, None)),
            ("second", typed(&second, &data_type, None)),
        ]);
        let file = stored(&source, WriterOptions::default());
        let layout = file.layout().unwrap();
        assert!(layout.iter().any(|leaf| !leaf.leans_on.is_empty()), "{data_type}");
        assert_reads(&file, Query::new(), &[source], &data_type.to_string());
    }
}

#[test]
fn the_keys_of_a_dictionary_and_the_first_field_of_a_struct_can_be_related() {
    let numbers = random(0, 2000, 500);
    let keys = Int32Array::from_iter_values(numbers.iter().map(|&number| number as i32));
    let coded = DictionaryArray::<Int32Type>::new(keys, prose(0, 500, 2));
    let field = ("inner", typed(&numbers, &DataType::Int16, None));
    let record = StructArray::try_from(vec![field, ("other", noise(0, 2000))]).unwrap();
    let source = RecordBatch::try_from_iter([("coded", array(coded)), ("record", array(record))]);
    let source = source.unwrap();
    let file = stored(&source, WriterOptions::default());
    assert!(uses(&file.layout().unwrap(), Encoding::Residual));
    assert_reads(&file, Query::new(), slice::from_ref(&source), "");
    assert_reads(&file, Query::new().take([1234]), &[source.slice(1234, 1)], "");
}

#[test]
fn a_task_falls_back_where_its_relation_stops_holding() {
    let first = random(0, 6000, 1 << 20);
    let second = [&first[..2000], &random(1, 4000, 16)].concat();
    let source = batch([
        ("first", typed(&first, &DataType::Int64, None)),
        ("second", typed(&second, &DataType::Int64, None)),
    ]);
    let file = stored(&source, WriterOptions::default().task_bytes(8000));
    let layout = file.layout().unwrap();
    let dependent = layout.iter().find(|leaf| !leaf.leans_on.is_empty()).unwrap();
    assert!(dependent.encodings.contains(&Encoding::Packed), "{dependent:?}");
    assert_eq!(read(&file, Query::new()), source);
}

#[test]
fn any_batches_and_threads_give_the_same_bytes() {
    for seed in seeds(15) {
        let rng = &mut rng(seed);
        let source = table(rng, 2500);
        let options = writer_options(rng);
        let expected = write(slice::from_ref(&source), options.clone().threads(1));
        for (threads, longest) in [(2, 40), (8, 900)] {
            let batches = cut(&source, || rng.random_range(0..longest));
            assert!(write(&batches, options.clone().threads(threads)) == expected, "seed {seed}");
        }
    }
}

#[test]
fn reading_one_column_reads_at_most_two_more() {
    let source = crate::golden::related(0..10_000);
    let file = stored(&source, WriterOptions::default());
    let layout = file.layout().unwrap();
    assert!(layout.iter().any(|leaf| leaf.leans_on.len() == 2));
    for leaf in &layout {
        assert!(leaf.leans_on.len() <= 2);
        assert!(leaf.leans_on.iter().all(|&other| layout[other].leans_on.is_empty()));
        let needed = leaf.leans_on.iter().map(|&other| layout[other].bytes).sum::<u64>();
        let query = Query::new().columns([leaf.column]);
        let (_, bytes) = cost(&file, || drop(read(&file, query.clone())));
        assert!(bytes <= leaf.bytes + needed, "{bytes} bytes for {leaf:?}");
        let (requests, _) = cost(&file, || drop(read(&file, query.take([7777]))));
        // A tiny page is kept with its header.
        let involved = leaf.leans_on.iter().chain([&leaf.column]);
        let unheld = involved.filter(|&&column| layout[column].chunk_bytes > 1 << 10);
        assert_eq!(requests, unheld.count() as u64, "{leaf:?}");
    }
}

#[test]
fn a_filter_on_a_column_that_leans_skips_chunks_by_its_real_values() {
    let jitter = random(0, 50_000, 1 << 12);
    let start = Vec::from_iter((0..).zip(jitter).map(|(row, jitter)| (row << 12) + jitter));
    let end = Vec::from_iter(start.iter().zip(random(1, 50_000, 4)).map(|(a, b)| a + b));
    let source = batch([
        ("start", typed(&start, &DataType::Int64, None)),
        ("end", typed(&end, &DataType::Int64, None)),
    ]);
    let file = stored(&source, WriterOptions::default().chunk_bytes(500));
    let layout = file.layout().unwrap();
    let dependent = layout.iter().position(|leaf| !leaf.leans_on.is_empty()).unwrap();
    let wanted = [start, end][dependent][30_000];
    let query = Query::new().filter(column(dependent).eq(wanted));
    let (_, bytes) = cost(&file, || assert_eq!(read(&file, query), source.slice(30_000, 1)));
    assert!(bytes < file.size() / 8, "{bytes} of {} bytes", file.size());
}

/// Random numbers, and the same plus one.
fn shifted_pair() -> RecordBatch {
    let first = random(0, 4000, 1 << 20);
    let second = Vec::from_iter(first.iter().map(|number| number + 1));
    batch([
        ("first", typed(&first, &DataType::Int64, None)),
        ("second", typed(&second, &DataType::Int64, None)),
    ])
}

fn has_relation(file: &FileReader) -> bool {
    file.layout().unwrap().iter().any(|leaf| !leaf.leans_on.is_empty())
}

#[test]
fn options_can_forbid_relations() {
    let source = shifted_pair();
    assert!(has_relation(&stored(&source, WriterOptions::default())));
    assert!(!has_relation(&stored(&source, WriterOptions::default().relations(false))));
    let first_release = WriterOptions::default().compatibility(Compatibility::Release1);
    assert!(!has_relation(&stored(&source, first_release)));
}

#[test]
fn a_column_of_long_strings_does_not_keep_the_others_from_being_related() {
    let pair = shifted_pair();
    let source = batch([
        ("body", prose(0, pair.num_rows(), 60)),
        ("first", pair.column(0).clone()),
        ("second", pair.column(1).clone()),
    ]);
    let file = stored(&source, WriterOptions::default().task_bytes(32 << 10));
    assert!(has_relation(&file));
    assert_reads(&file, Query::new(), &[source], "");
}

#[test]
fn files_are_joined_whether_or_not_their_relations_agree() {
    let related = shifted_pair();
    let encode = |allowed| {
        let options = WriterOptions::default().relations(allowed);
        bytes::Bytes::from(write(slice::from_ref(&related), options))
    };
    for second_is_related in [true, false] {
        let parts = concat_files(&[encode(true), encode(second_is_related)]).unwrap().unwrap();
        let file =
            FileReader::from_bytes(bytes::Bytes::from(parts.concat()), ReaderOptions::default())
                .unwrap();
        assert!(has_relation(&file));
        assert_reads(&file, Query::new(), &[related.clone(), related.clone()], "");
    }
}

#[test]
fn a_checkpoint_after_a_few_rows_does_not_keep_the_rest_from_being_related() {
    let pair = shifted_pair();
    let batches = [pair.slice(0, 10), pair.slice(10, 2000), pair.slice(2010, 1990)];
    let bytes = write_with_checkpoints(&batches, WriterOptions::default());
    let file = open(bytes.clone());
    assert!(has_relation(&file));
    assert_reads(&file, Query::new(), &batches, "");
    let (_, rescued) = recovered(&bytes[..checkpoint_ends(&bytes)[1]], None).unwrap();
    assert!(rows(&rescued) == rows(&batches[..2]));
}
