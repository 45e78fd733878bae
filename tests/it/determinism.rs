//! The same rows and options give the same bytes.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, ListArray, RecordBatch, StringArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema};
use bifolio::WriterOptions;
use rand::RngExt;

use crate::generate;
use crate::support::*;

pub fn cut(source: &RecordBatch, mut rows: impl FnMut() -> usize) -> Vec<RecordBatch> {
    let (mut batches, mut at) = (Vec::new(), 0);
    while at < source.num_rows() {
        batches.push(source.slice(at, rows().min(source.num_rows() - at)));
        at += batches[batches.len() - 1].num_rows();
    }
    batches
}

#[test]
fn a_hundred_thousand_batches_of_one_row_are_as_one_batch() {
    let source = batch([
        ("n", counting(100_000)),
        ("noise", noise(0, 100_000)),
        ("text", prose(0, 100_000, 2)),
    ]);
    for options in
        [WriterOptions::default(), WriterOptions::default().task_bytes(100_000).page_bytes(150_000)]
    {
        assert!(
            write(&cut(&source, || 1), options.clone())
                == write(std::slice::from_ref(&source), options)
        );
    }
}

#[test]
fn columns_that_other_threads_copy_give_the_same_bytes() {
    let rng = &mut rng(1);
    let fields = Vec::from_iter((0..12).map(|_| generate::field(rng, "twin", 2)));
    let source = generate::batch(rng, &Arc::new(Schema::new(fields)), 12_000);
    assert!(bifolio::logical_size(&source).unwrap() > 1 << 20);
    let alone = write(&cut(&source, || 500), WriterOptions::default().threads(1));
    assert!(write(&[source], WriterOptions::default().threads(4)) == alone);
}

#[test]
fn any_batches_and_threads_for_any_schema() {
    for seed in seeds(80) {
        let rng = &mut rng(seed);
        let schema = Arc::new(Schema::new(
            (0..4).map(|_| generate::field(rng, "twin", 2)).collect::<Vec<_>>(),
        ));
        let sources = [generate::batch(rng, &schema, 500), generate::batch(rng, &schema, 200)];
        let options = generate::writer_options(rng);
        let expected = write(&sources, options.clone().threads(1));
        for (threads, longest) in [(2, 3), (8, 200)] {
            let batches: Vec<_> = sources
                .iter()
                .flat_map(|source| cut(source, || rng.random_range(0..longest)))
                .collect();
            assert!(write(&batches, options.clone().threads(threads)) == expected, "seed {seed}");
        }
    }
}

#[test]
fn also_when_the_budget_forces_pages_out_early() {
    let columns = (0..30).map(|at| {
        (
            format!("c{at}"),
            if at % 3 == 0 { prose(at, 8000, 1 + at as usize / 9) } else { noise(at, 8000) },
        )
    });
    let (source, rng) = (RecordBatch::try_from_iter(columns).unwrap(), &mut rng(0));
    let tight = WriterOptions::default().memory_budget(600_000);
    let expected = write(std::slice::from_ref(&source), tight.clone().threads(1));
    assert!(open(expected.clone()).layout().unwrap().iter().all(|leaf| leaf.pages > 1));
    for threads in [1, 2, 5] {
        assert!(
            write(&cut(&source, || rng.random_range(0..700)), tight.clone().threads(threads))
                == expected
        );
    }
}

#[test]
fn what_lies_under_a_null_makes_no_difference() {
    let with_hidden = |number: i32, text: &str, items: usize| {
        let nulls = || Some(NullBuffer::from(vec![true, false, true]));
        let numbers = Int32Array::new(vec![1, number, 3].into(), nulls());
        let (offsets, bytes, _) = StringArray::from(vec!["a", text, "c"]).into_parts();
        let item = Arc::new(Field::new_list_field(DataType::Int32, false));
        let lists = ListArray::new(
            item,
            OffsetBuffer::from_lengths([1, items, 1]),
            array(Int32Array::from(vec![5; 2 + items])),
            None,
        );
        let field = Field::new("lists", arrow_array::Array::data_type(&lists).clone(), false);
        let records: ArrayRef =
            array(StructArray::new(vec![field].into(), vec![array(lists)], nulls()));
        let source = batch([
            ("n", array(numbers)),
            ("s", array(StringArray::new(offsets, bytes, nulls()))),
            ("r", records),
        ]);
        write(&[source], WriterOptions::default().task_bytes(64))
    };
    assert_eq!(with_hidden(0, "", 0), with_hidden(i32::MAX, &"hidden".repeat(50), 1000));
}
