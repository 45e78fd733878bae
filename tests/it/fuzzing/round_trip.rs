//! Any schema, values, cuts and sizes come back. The input makes the generator's choices.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch, UInt32Array};
use arrow_schema::Schema;
use bifolio::*;
use rand::RngExt;

use crate::generate::{self, pick};
use crate::logical::rows;
use crate::support::*;

pub fn check(input: &[u8]) {
    write_and_read(&mut Dice::loaded(input), (10, 2), "fuzzed");
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..100).map(rng).map(|rng| rng.random_iter().take(1024).collect()).collect()
}

#[track_caller]
pub fn assert_reads(file: &FileReader, query: Query, expected: &[RecordBatch], context: &str) {
    let got = file.read(query).unwrap_or_else(|error| panic!("{context}: {error}"));
    for batch in &got {
        assert_eq!(batch.schema(), file.schema().unwrap(), "{context}");
        for (column, field) in batch.columns().iter().zip(batch.schema().fields()) {
            assert_eq!(column.data_type(), field.data_type(), "{context}");
            column.to_data().validate_full().unwrap();
        }
    }
    assert!(rows(&got) == rows(expected), "{context}: the rows differ");
}

pub fn write_and_read(rng: &mut Dice, (most_rows, depth): (usize, usize), context: &str) {
    let fields: Vec<_> = (0..rng.random_range(0..4))
        .map(|at| generate::field(rng, &format!("c{at}"), depth))
        .collect();
    let schema = Arc::new(Schema::new_with_metadata(fields, [("origin", "a test")]));
    let sizes: Vec<usize> = (0..rng.random_range(1..4))
        .map(|_| pick(rng, &[0, 1, 7, most_rows / 7, most_rows]))
        .collect();
    let sources: Vec<_> = sizes.iter().map(|&rows| generate::batch(rng, &schema, rows)).collect();
    let mut cuts = vec![RecordBatch::new_empty(schema.clone())];
    for source in &sources {
        let at = rng.random_range(0..=source.num_rows());
        cuts.extend([source.slice(0, at), source.slice(at, source.num_rows() - at)]);
    }
    let options = ReaderOptions::default().memory_budget(pick(rng, &[1 << 12, 1 << 28]));
    let mut writing = generate::writer_options(rng);
    let encoding = pick(rng, &generate::forcible_encodings());
    if rng.random_bool(0.3) {
        writing = generate::forcing(writing, &schema, encoding);
    }
    let file = FileReader::from_bytes(write(&cuts, writing), options).unwrap();
    let context = format!("{context}, {schema}");
    assert_eq!(format!("{:?}", file.verify()), "Ok([])", "{context}");
    assert_eq!(format!("{:?}", file.schema().unwrap()), format!("{schema:?}"), "{context}");
    let query = Query::new().batch_size(pick(rng, &[3, 50, 10_000]));
    assert_reads(&file, query.clone(), &sources, &context);

    let places: Vec<_> = sources
        .iter()
        .flat_map(|source| (0..source.num_rows()).map(move |row| (source, row)))
        .collect();
    let start = rng.random_range(0..=places.len());
    let end = rng.random_range(start..=places.len());
    let sliced: Vec<_> =
        places[start..end].iter().map(|(source, row)| source.slice(*row, 1)).collect();
    assert_reads(&file, query.clone().rows(start as u64..end as u64), &sliced, &context);

    let count = if places.is_empty() { 0 } else { pick(rng, &[1, 5, most_rows / 5]) };
    let mut indices: Vec<usize> = (0..count).map(|_| rng.random_range(0..places.len())).collect();
    if rng.random() {
        indices.sort_unstable();
        indices.dedup();
    }
    let take = |&index: &usize| {
        let (source, row) = places[index];
        let taken =
            arrow_select::take::take_record_batch(source, &UInt32Array::from(vec![row as u32]));
        // The kernel can't count rows without columns.
        if source.num_columns() == 0 { source.slice(row, 1) } else { taken.unwrap() }
    };
    let taken: Vec<_> = indices.iter().map(take).collect();
    assert_reads(&file, query.take(indices.iter().map(|&index| index as u64)), &taken, &context);
}
