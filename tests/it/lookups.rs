//! Taking rows by number: very many at once, and the same ones again and again.

use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_array::*;
use arrow_buffer::NullBuffer;
use arrow_select::take::take_record_batch;
use bifolio::*;
use rand::RngExt;

use crate::support::*;

/// Columns with nulls that are scattered, that come in runs, and that lie at two levels.
fn table(rows: usize) -> RecordBatch {
    let numbers = (0..rows).map(|row| (row % 3 != 0).then_some(row as i64 * 7919 % 10_007));
    let names = (0..rows).map(|row| (row / 45 % 2 == 0).then(|| format!("name {row}")));
    let labels = (0..rows).map(|row| [Some("ash"), None, Some("yew")][row * row % 3]);
    let numbers = array(Int64Array::from_iter(numbers));

    let (fields, columns, _) = StructArray::from(batch([("n", numbers.clone())])).into_parts();
    let nulls = NullBuffer::from_iter((0..rows).map(|row| row % 5 != 0));
    let mut lists = ListBuilder::new(Int32Builder::new());
    lists.extend((0..rows).map(|row| (row % 7 != 0).then(|| vec![Some(row as i32); row % 3])));
    batch([
        ("numbers", numbers),
        ("names", array(StringArray::from_iter(names))),
        ("labels", array(StringArray::from_iter(labels))),
        ("record", array(StructArray::new(fields, columns, Some(nulls)))),
        ("lists", array(lists.finish())),
    ])
}

fn taken(source: &RecordBatch, rows: &[u64]) -> RecordBatch {
    take_record_batch(source, &UInt64Array::from(rows.to_vec())).unwrap()
}

#[test]
fn a_take_of_most_rows_in_any_order_gives_each_in_its_place() {
    let source = table(60_000);
    let file = stored(&source, WriterOptions::default());
    let rng = &mut rng(0);
    let rows = Vec::from_iter((0..70_000).map(|_| rng.random_range(100..59_000)));
    let expected = taken(&source, &rows);
    assert!(read(&file, Query::new().take(rows.clone())) == expected);

    let views = read(&file, Query::new().take(rows).strings(StringLayout::View));
    for name in ["names", "labels"] {
        let text = arrow_cast::cast(&views[name], expected[name].data_type()).unwrap();
        assert!(text == expected[name].clone(), "{name}");
    }
}

/// The first lookup in an opaque chunk decodes it, the second keeps it, and the third finds it kept.
#[test]
fn lookups_that_come_back_to_a_chunk_get_their_own_rows() {
    let source = table(5000);
    let zstd = || ColumnOptions::default().encoding(Encoding::Zstd);
    let options = WriterOptions::default().column("numbers", zstd()).column("names", zstd());
    let bytes = write(std::slice::from_ref(&source), options);
    for budget in [DEFAULT_MEMORY_BUDGET, 1 << 20] {
        let options = ReaderOptions::default().memory_budget(budget);
        let file = FileReader::from_bytes(bytes.clone(), options).unwrap();
        let rng = &mut rng(0);
        for _ in 0..100 {
            let rows = Vec::from_iter((0..3).map(|_| rng.random_range(0..5000)));
            assert_eq!(read(&file, Query::new().take(rows.clone())), taken(&source, &rows));
        }
    }
}
