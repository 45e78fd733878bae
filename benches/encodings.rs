//! Each encoding on one thread, through the whole writer and reader, beside a copy of the same bytes.
#![allow(missing_docs, clippy::unwrap_used)]

mod support;

use std::hint::black_box;

use arrow_array::RecordBatch;
use bifolio::{ColumnOptions, Encoding, FileReader, Query, ReaderOptions, WriterOptions};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn encodings(criterion: &mut Criterion) {
    use Encoding::*;
    let numbers = [
        (Plain, "counts"),
        (Packed, "counts"),
        (Packed, "clock"),
        (Packed, "runs"),
        (Entropy, "skewed"),
        (Pco, "skewed"),
    ];
    let floats = [(Alp, "prices"), (Split, "weights")];
    let strings = [
        (Dictionary, "labels"),
        (Fsst, "text"),
        (OnPair, "text"),
        (Tokens, "text"),
        (Lz4, "text"),
        (Zstd, "text"),
    ];
    for (encoding, kind) in [&numbers[..], &floats, &strings].concat() {
        let values = support::column(kind, if kind == "text" { 1 << 18 } else { 1 << 20 });
        let raw: Vec<u8> =
            values.to_data().buffers().iter().flat_map(|buffer| buffer.to_vec()).collect();
        let batches = [RecordBatch::try_from_iter([("x", values)]).unwrap()];
        let options = WriterOptions::default()
            .threads(1)
            .column("x", ColumnOptions::default().encoding(encoding));
        let file = FileReader::from_bytes(
            support::write(&batches, options.clone()),
            ReaderOptions::default().threads(1),
        )
        .unwrap();
        assert!(file.layout().unwrap()[0].encodings.contains(&encoding));
        println!("{encoding} {kind}: {:.1} times smaller", raw.len() as f64 / file.size() as f64);

        let mut group = criterion.benchmark_group(format!("{encoding} {kind}"));
        group.throughput(Throughput::BytesDecimal(raw.len() as u64)).sample_size(10);
        group.bench_function("copy", |bench| {
            bench.iter(|| raw.chunks(1 << 19).for_each(|part| _ = black_box(part.to_vec())))
        });
        group.bench_function("encode", |bench| {
            bench.iter(|| support::write(&batches, options.clone()))
        });
        group.bench_function("decode", |bench| {
            bench.iter(|| file.scan(Query::new()).unwrap().map(Result::unwrap).count())
        });
    }
}

criterion_group!(benches, encodings);
criterion_main!(benches);
