//! Each hot loop on a chunk's worth of values in cache, beside a plain copy of the bytes that it yields.
#![allow(missing_docs, clippy::unwrap_used)]

mod support;

use std::hint::black_box;

use bifolio::_kernels as kernel;
use bitpacking::{BitPacker, BitPacker4x};
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main};
use rand::RngExt;

const LEN: usize = 8192;

fn below(bound: u32) -> Vec<u32> {
    let mut rng = support::rng();
    (0..LEN).map(|_| rng.random_range(0..bound)).collect()
}

/// A group that starts with the copy of that many bytes.
fn beside_copy<'a>(
    criterion: &'a mut Criterion,
    name: &str,
    bytes: usize,
) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::BytesDecimal(bytes as u64));
    let source = vec![1u8; bytes];
    fill(&mut group, "copy", |out| out.extend_from_slice(&source));
    group
}

/// Times `append`, on a buffer that it has used before.
fn fill<T>(group: &mut BenchmarkGroup<WallTime>, name: &str, mut append: impl FnMut(&mut Vec<T>)) {
    let mut out = Vec::new();
    group.bench_function(name, |bench| {
        bench.iter(|| {
            out.clear();
            append(black_box(&mut out));
        });
    });
}

/// The `bitpacking` crate has its best case here: whole blocks, and its one layout that every CPU shares.
fn bit_packing(criterion: &mut Criterion) {
    for width in [3, 13, 28] {
        let values = below(1 << width);
        let mut packed = Vec::new();
        kernel::pack(&values, width, &mut packed, u64::from);
        let mut group = beside_copy(criterion, &format!("{width} bits, as i64"), 8 * LEN);
        fill(&mut group, "pack", |out| kernel::pack(&values, width, out, u64::from));
        fill(&mut group, "unpack", |out| {
            kernel::unpack(&packed, width, 0..LEN, out, |offset| offset as i64 - 7);
        });

        let packer = BitPacker4x::new();
        let mut block = [0; BitPacker4x::BLOCK_LEN];
        let block_bytes = kernel::packed_len(block.len(), width);
        for (values, packed) in values.chunks(block.len()).zip(packed.chunks_mut(block_bytes)) {
            packer.compress(values, packed, width as u8);
        }
        fill(&mut group, "unpack with the bitpacking crate", |out| {
            for packed in packed.chunks(block_bytes) {
                packer.decompress(packed, &mut block, width as u8);
                kernel::append_map(out, &block, |offset| i64::from(offset) - 7);
            }
        });
    }
}

fn integers(criterion: &mut Criterion) {
    let values = below(1000);
    let mask = Vec::from_iter(below(256).into_iter().map(|byte| byte as u8));
    let set_count = kernel::count_ones(&mask, LEN);
    let table = Vec::from_iter(0..1000u32);
    let mut input = values.clone();
    let mut group = beside_copy(criterion, "u32", 4 * LEN);
    group.bench_function("partition", |bench| bench.iter(|| kernel::partition(&values, &mask)));
    fill(&mut group, "merge", |out| {
        input.truncate(LEN);
        assert!(kernel::merge(&mut input, set_count, &mask, out, |value| value));
    });
    fill(&mut group, "repeat", |out| {
        input.truncate(LEN);
        assert!(kernel::repeat(&mut input, LEN, &mask, out, |value| value));
    });
    fill(&mut group, "look up", |out| assert!(kernel::look_up(&table, &values, out)));
    group.bench_function("running sum", |bench| {
        bench.iter(|| kernel::running_sum(black_box(&mut input), 0));
    });
}

/// The table has 256 symbols of each length from 1 to 16.
fn strings(criterion: &mut Criterion) {
    let runs = || (1..=16).map(|len| (len, 256));
    let mut offsets = vec![0];
    for (len, count) in runs() {
        let start = offsets[offsets.len() - 1];
        offsets.extend((1..=count as u32).map(|index| start + index * len as u32));
    }
    let bytes = vec![b'a'; offsets[offsets.len() - 1] as usize];
    let table = kernel::SymbolTable::new(&bytes, runs()).unwrap();
    let codes = below(16 * 256);
    let text_bytes = codes.iter().map(|&code| code as usize / 256 + 1).sum();
    let mut ends = codes.clone();
    let mut group = beside_copy(criterion, "strings", text_bytes);
    fill(&mut group, "expand symbols", |out| {
        ends.copy_from_slice(&codes);
        assert!(table.expand(&mut ends, out));
    });
    fill(&mut group, "pick strings", |out| kernel::append_strings(out, &bytes, &offsets, &codes));
}

criterion_group!(benches, bit_packing, integers, strings);
criterion_main!(benches);
