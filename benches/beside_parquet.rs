//! Bifolio beside the `parquet` crate, on one thread, which is all that its reader and writer use.
#![allow(missing_docs, clippy::unwrap_used)]

mod support;

use std::fs::File;

use arrow_array::RecordBatch;
use bifolio::{FileReader, Query, ReaderOptions, WriterOptions};
use criterion::{Criterion, criterion_group, criterion_main};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder as ParquetReader,
    RowSelection,
};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::properties::WriterProperties;
use rand::seq::index;
use tempfile::NamedTempFile;

const ROWS: usize = 1_000_000;

fn write_parquet(batch: &RecordBatch, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn on_disk(bytes: Vec<u8>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn rows_in<E: std::fmt::Debug>(batches: impl Iterator<Item = Result<RecordBatch, E>>) -> usize {
    batches.map(|batch| batch.unwrap().num_rows()).sum()
}

fn open(file: &NamedTempFile) -> FileReader {
    FileReader::open(file, ReaderOptions::default().threads(1)).unwrap()
}

fn mixed_table(criterion: &mut Criterion) {
    let kinds = ["counts", "clock", "runs", "prices", "weights", "labels", "text"];
    let batch =
        RecordBatch::try_from_iter(kinds.map(|kind| (kind, support::column(kind, ROWS)))).unwrap();
    let write_ours =
        || support::write(std::slice::from_ref(&batch), WriterOptions::default().threads(1));
    let write_theirs = || write_parquet(&batch, Compression::ZSTD(Default::default()));
    println!(
        "bytes: {} as Bifolio, {} as Parquet with zstd",
        write_ours().len(),
        write_theirs().len()
    );
    let (ours, theirs) = (on_disk(write_ours()), on_disk(write_theirs()));
    let indexed = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
    let (file, metadata) =
        (open(&ours), ArrowReaderMetadata::load(theirs.as_file(), indexed).unwrap());
    let parquet = || {
        ParquetReader::new_with_metadata(theirs.as_file().try_clone().unwrap(), metadata.clone())
            .with_batch_size(8192)
    };

    let mut group = criterion.benchmark_group("mixed");
    group.sample_size(10);
    group.bench_function("write/bifolio", |bench| bench.iter(write_ours));
    group.bench_function("write/parquet", |bench| bench.iter(write_theirs));
    group.bench_function("scan/bifolio", |bench| {
        bench.iter(|| assert_eq!(rows_in(file.scan(Query::new()).unwrap()), ROWS))
    });
    group.bench_function("scan/parquet", |bench| {
        bench.iter(|| assert_eq!(rows_in(parquet().build().unwrap()), ROWS))
    });
    for count in [1, 100] {
        let mut rng = support::rng();
        let mut draw = || {
            let mut rows = index::sample(&mut rng, ROWS, count).into_vec();
            rows.sort_unstable();
            rows.into_iter()
        };
        group.bench_function(format!("take{count}/bifolio"), |bench| {
            bench.iter(|| {
                assert_eq!(
                    rows_in(file.scan(Query::new().take(draw().map(|row| row as u64))).unwrap()),
                    count
                )
            });
        });
        group.bench_function(format!("take{count}/parquet"), |bench| {
            let mut selection =
                || RowSelection::from_consecutive_ranges(draw().map(|row| row..row + 1), ROWS);
            bench.iter(|| {
                assert_eq!(
                    rows_in(parquet().with_row_selection(selection()).build().unwrap()),
                    count
                )
            });
        });
    }
}

fn one_column_of_ten_thousand(criterion: &mut Criterion) {
    let values = support::column("prices", 10_000);
    let batch =
        RecordBatch::try_from_iter((0..10_000).map(|at| (format!("c{at}"), values.clone())))
            .unwrap();
    let ours = on_disk(support::write(std::slice::from_ref(&batch), WriterOptions::default()));
    let theirs = on_disk(write_parquet(&batch, Compression::UNCOMPRESSED));

    let mut group = criterion.benchmark_group("one column of 10,000");
    group.sample_size(10);
    group.bench_function("bifolio", |bench| {
        bench.iter(|| {
            assert_eq!(rows_in(open(&ours).scan(Query::new().columns(["c5000"])).unwrap()), 10_000)
        });
    });
    group.bench_function("parquet", |bench| {
        bench.iter(|| {
            let reader = ParquetReader::try_new(File::open(&theirs).unwrap()).unwrap();
            let column = ProjectionMask::roots(reader.parquet_schema(), [5000]);
            assert_eq!(rows_in(reader.with_projection(column).build().unwrap()), 10_000);
        });
    });
}

criterion_group!(benches, mixed_table, one_column_of_ten_thousand);
criterion_main!(benches);
