//! A store takes only rows that it can give back.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, DictionaryArray, Int8Array, Int64Array, ListArray, RecordBatch,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use bifolio::ReaderOptions;
use bifolio_store::*;

use crate::support::*;

const LIMIT: usize = 1 << 20;

/// Three rows, of which the second has that size.
fn blobs(bytes: usize) -> ArrayRef {
    array(BinaryArray::from_iter_values([vec![1], vec![2; bytes], vec![3]]))
}

fn coded(keys: Vec<i8>, entries: ArrayRef) -> ArrayRef {
    array(DictionaryArray::new(Int8Array::from(keys), entries))
}

fn one_list(items: ArrayRef) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    array(ListArray::new(item, OffsetBuffer::from_lengths([items.len()]), items, None))
}

/// Rows that take about that much to read, each in another way.
fn large_rows(bytes: usize) -> [RecordBatch; 5] {
    [
        batch([("value", blobs(bytes))]),
        batch([("one", blobs(bytes / 2)), ("other", blobs(bytes / 2))]),
        batch([("list", one_list(array(Int64Array::from(vec![7; bytes / 8]))))]),
        batch([("unused_entry", coded(vec![0, 2], blobs(bytes)))]),
        batch([("keys", one_list(coded(vec![0; bytes / 8], blobs(1))))]),
    ]
}

#[test]
fn a_row_is_written_only_if_it_can_be_read() {
    let writes: [fn(&Store, RecordBatch) -> Result<()>; 3] = [
        |store, rows| store.append("t", [rows]),
        |store, rows| store.commit(&[store.stage("t", reader(rows))?], None).map(drop),
        |store, rows| {
            store.replace("t", &Partitions::all(), reader(rows), Default::default()).map(drop)
        },
    ];
    let options = StoreOptions::default().reading(ReaderOptions::default().max_value_bytes(LIMIT));
    // With the smaller budget, an append is too large for the log.
    for options in [options.clone(), options.memory_budget(LIMIT)] {
        for (fitting, too_large) in large_rows(LIMIT - 1000).iter().zip(large_rows(LIMIT + 1000)) {
            for write in writes {
                let (_folder, store) = in_folder(options.clone());
                write(&store, fitting.clone()).unwrap();
                let words = ["refused", "max_value_bytes"];
                assert_fails(write(&store, too_large.clone()), ErrorKind::LimitExceeded, &words);
                store.flush().unwrap();
                assert_eq!(read(&store.table("t").unwrap(), TableQuery::new()), *fitting);
            }
        }
    }
}

#[test]
fn a_row_that_is_too_large_leaves_the_appends_beside_it() {
    let reading = ReaderOptions::default().max_value_bytes(LIMIT);
    let (_folder, store) = in_folder(StoreOptions::default().reading(reading));
    let submit = |bytes| store.submit("t", [batch([("value", blobs(bytes))])]).unwrap();
    let receipts = [1, 2, 2 * LIMIT, 3].map(submit);
    assert_eq!(receipts.map(|receipt| receipt.wait().is_ok()), [true, true, false, true]);
    assert_eq!(read(&store.table("t").unwrap(), TableQuery::new()).num_rows(), 9);
}

#[test]
fn a_compaction_joins_no_siblings_into_a_row_that_could_not_be_read() {
    let reading = ReaderOptions::default().max_value_bytes(LIMIT);
    let (_folder, store) = in_folder(StoreOptions::default().reading(reading));
    store.append("t", [batch([("one", blobs(LIMIT * 2 / 3))])]).unwrap();
    store.add_columns("t", ["one"], |rows| Ok(batch([("other", rows.column(0).clone())]))).unwrap();
    assert_fails(store.compact("t"), ErrorKind::LimitExceeded, &["couldn't be read back"]);
    assert_eq!(read(&store.table("t").unwrap(), TableQuery::new()).num_rows(), 3);
}
