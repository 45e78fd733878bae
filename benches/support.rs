//! Data for the benchmarks.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use bifolio::{FileWriter, WriterOptions};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn rng() -> StdRng {
    StdRng::seed_from_u64(0)
}

/// A column of one of the kinds that encodings are made for.
pub fn column(kind: &str, rows: usize) -> ArrayRef {
    const SYLLABLES: [&str; 12] =
        ["ka", "lo", "min", "tre", "su", "va", "ne", "dor", "pi", "est", "ul", "sha"];
    let (mut rng, each) = (rng(), 0..rows as i64);
    let word = |number: usize| {
        format!(
            "{}{}{}",
            SYLLABLES[number % 12],
            SYLLABLES[number / 12 % 12],
            SYLLABLES[number / 144]
        )
    };
    let mut below = |bound: i64| rng.random_range(0..bound);
    match kind {
        "counts" => Arc::new(Int64Array::from_iter_values(each.map(|_| below(5000)))),
        "clock" => Arc::new(Int64Array::from_iter_values(each.map(|row| row * 1000 + below(20)))),
        "runs" => Arc::new(Int64Array::from_iter_values(each.map(|row| (row / 200).pow(3) % 997))),
        "skewed" => {
            Arc::new(Int64Array::from_iter_values(each.map(|_| 10_000 / (1 + below(1000)))))
        }
        "prices" => {
            Arc::new(Float64Array::from_iter_values(each.map(|_| below(100_000) as f64 / 100.0)))
        }
        "weights" => Arc::new(Float32Array::from_iter_values(
            each.map(|_| (below(1 << 30) - below(1 << 30)) as f32 * 1e-9),
        )),
        "labels" => Arc::new(StringArray::from_iter_values(each.map(|_| word(below(40) as usize)))),
        _ => {
            let mut sentence = || {
                (0..8).map(|_| word((below(40) * below(40)) as usize)).collect::<Vec<_>>().join(" ")
            };
            Arc::new(StringArray::from_iter_values(each.map(|_| sentence())))
        }
    }
}

pub fn write(batches: &[RecordBatch], options: WriterOptions) -> Vec<u8> {
    let mut writer = FileWriter::try_new(Vec::new(), batches[0].schema(), options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap()
}
