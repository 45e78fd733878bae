//! Many files as one. The Python tests cover folders, partitions and writing.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use bifolio::arrow_array::cast::AsArray;
use bifolio::arrow_array::types::Int64Type;
use bifolio::arrow_array::{Int64Array, RecordBatch};
use bifolio::{
    Dataset, DatasetWriter, DatasetWriterOptions, EpochOrder, FileReader, FileWriter, Location,
    Query, ReadAt, ReaderOptions, WriterOptions, column,
};
use tempfile::TempDir;

const ROWS: i64 = 1000;

fn numbered() -> RecordBatch {
    let ids = Arc::new(Int64Array::from_iter_values(0..ROWS));
    RecordBatch::try_from_iter([("id", ids as _)]).unwrap()
}

fn sharded(file_rows: u64) -> (TempDir, Dataset) {
    let folder = tempfile::tempdir().unwrap();
    let options = DatasetWriterOptions::default().file_rows(file_rows);
    let mut writer = DatasetWriter::create(folder.path(), numbered().schema(), options).unwrap();
    writer.write(&numbered()).unwrap();
    writer.finish().unwrap();
    let dataset = Dataset::open(folder.path(), ReaderOptions::default()).unwrap();
    (folder, dataset)
}

fn in_one_file() -> Vec<u8> {
    let options = WriterOptions::default();
    let mut writer = FileWriter::try_new(Vec::new(), numbered().schema(), options).unwrap();
    writer.write(&numbered()).unwrap();
    writer.finish().unwrap()
}

/// The values of the last column.
fn values(batches: Vec<RecordBatch>) -> Vec<i64> {
    let columns = batches.iter().map(|batch| batch.columns().last().unwrap());
    columns.flat_map(|column| column.as_primitive::<Int64Type>().values()).copied().collect()
}

#[test]
fn every_kind_of_query_gives_what_one_file_gives() {
    let file = FileReader::from_bytes(in_one_file(), ReaderOptions::default()).unwrap();
    let selections = [
        Query::new(),
        Query::new().rows(63..640),
        Query::new().rows(64..64),
        Query::new().take([999, 64, 0, 64, 63, 500]),
    ];
    for file_rows in [7, 64, 1000] {
        let (_folder, dataset) = sharded(file_rows);
        for selection in &selections {
            for query in [selection.clone(), selection.clone().filter(column("id").gt(63))] {
                for query in [query.clone().limit(3), query.clone().row_numbers(true), query] {
                    let expected = values(file.read(query.clone()).unwrap());
                    assert_eq!(values(dataset.read(query.clone()).unwrap()), expected, "{query:?}");
                }
            }
        }
    }
}

#[test]
fn splits_have_each_row_once_and_can_be_sent_elsewhere() {
    let (folder, dataset) = sharded(300);
    let query = Query::new().filter(column("id").gt(349));
    let splits = dataset.splits(&query, 7).unwrap();
    assert_eq!(Vec::from_iter(splits.iter().map(|split| split.num_rows().unwrap())), [100; 7]);
    let rows = splits.iter().flat_map(|split| {
        let sent = split.to_bytes().unwrap();
        let received =
            Dataset::from_bytes(&sent, vec![folder.path().into()], ReaderOptions::default());
        values(received.unwrap().read(query.clone()).unwrap())
    });
    assert_eq!(Vec::from_iter(rows), Vec::from_iter(350..ROWS));
}

#[test]
fn a_source_of_the_callers_own_is_read() {
    struct Inverted(Vec<u8>);

    impl ReadAt for Inverted {
        fn size(&self) -> io::Result<u64> {
            Ok(self.0.len() as u64)
        }

        fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
            buffer.copy_from_slice(&self.0[offset as usize..][..buffer.len()]);
            buffer.iter_mut().for_each(|byte| *byte = !*byte);
            Ok(())
        }
    }

    let source = Inverted(in_one_file().iter().map(|byte| !byte).collect());
    let file =
        FileReader::open(Location::from_source("inverted", source), ReaderOptions::default());
    assert_eq!(values(file.unwrap().read(Query::new().take([700, 2])).unwrap()), [700, 2]);
}

#[test]
fn the_ranks_of_an_epoch_have_each_row_once() {
    for rows in [0, 1, 2, 63, 64, 65, 1000] {
        for (block_rows, window_rows) in [(1, 1), (7, 50), (64, 64), (2000, 3)] {
            for ranks in [1, 3, 70] {
                let order = EpochOrder::new(rows).shuffled(1, 2).in_blocks(block_rows, window_rows);
                let of_rank = |rank| order.clone().for_rank(rank, ranks).rows(0..rows);
                let mut all = Vec::from_iter((0..ranks).flat_map(of_rank));
                all.sort_unstable();
                assert_eq!(all, Vec::from_iter(0..rows));
            }
        }
    }
}

#[test]
fn every_order_is_about_as_likely() {
    let mut counts = HashMap::<_, u32>::new();
    for epoch in 0..24_000 {
        *counts.entry(EpochOrder::new(4).shuffled(0, epoch).rows(0..4)).or_default() += 1;
    }
    assert_eq!(counts.len(), 24);
    assert!(counts.values().all(|count| (880..1120).contains(count)), "{counts:?}");
}

/// A checkpoint holds only a place in the order, so another order would repeat some rows and skip others.
#[test]
fn the_order_is_the_same_in_every_release() {
    let order = EpochOrder::new(1_000_000).shuffled(7, 3);
    assert_eq!(order.rows(0..3), [534_227, 810_049, 488_691]);
    assert_eq!(order.in_blocks(100, 3200).for_rank(1, 2).rows(0..3), [181_058, 737_066, 651_876]);
}
