//! What many tests need.

use std::convert::Infallible;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray};
use bifolio::{Error, FileReader, FileWriter, Query, ReaderOptions, WriterOptions};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng, TryRng};

/// Random numbers whose first high bytes a fuzzer may choose. Choices among a few go by those.
pub struct Dice(StdRng, std::vec::IntoIter<u8>);

impl Dice {
    pub fn loaded(bytes: &[u8]) -> Self {
        Self(StdRng::seed_from_u64(0), Vec::from(bytes).into_iter())
    }
}

impl TryRng for Dice {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|bits| (bits >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let bits: u64 = self.0.random();
        Ok(self.1.next().map_or(bits, |high| u64::from(high) << 56 | bits >> 8))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.try_fill_bytes(bytes)
    }
}

pub fn rng(seed: u64) -> Dice {
    Dice(StdRng::seed_from_u64(seed), Vec::new().into_iter())
}

/// The seeds for a property test. `BIFOLIO_SEEDS=500..501` replays one, and a wide range searches.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("BIFOLIO_SEEDS") else { return 0..count };
    let (start, end) = range.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

pub fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

pub fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub fn counting(rows: usize) -> ArrayRef {
    array(Int64Array::from_iter_values(0..rows as i64))
}

/// Integers that don't compress.
pub fn noise(seed: u64, rows: usize) -> ArrayRef {
    let mut rng = rng(seed);
    array(Int64Array::from_iter_values((0..rows).map(|_| rng.random())))
}

pub fn sentence(rng: &mut Dice, words: usize) -> String {
    const SYLLABLES: [&str; 12] =
        ["ka", "lo", "min", "tre", "su", "va", "né", "dor", "pi", "est", "ul", "ßa"];
    let mut word = || {
        (0..rng.random_range(1..4)).map(|_| SYLLABLES[rng.random_range(0..12)]).collect::<String>()
    };
    (0..words).map(|_| word()).collect::<Vec<_>>().join(" ")
}

pub fn prose(seed: u64, rows: usize, words: usize) -> ArrayRef {
    let mut rng = rng(seed);
    array(StringArray::from_iter_values((0..rows).map(|_| sentence(&mut rng, words))))
}

pub fn write(batches: &[RecordBatch], options: WriterOptions) -> Vec<u8> {
    let mut writer = FileWriter::try_new(Vec::new(), batches[0].schema(), options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap()
}

/// With a checkpoint after each batch.
pub fn write_with_checkpoints(batches: &[RecordBatch], options: WriterOptions) -> Vec<u8> {
    let mut writer = FileWriter::try_new(Vec::new(), batches[0].schema(), options).unwrap();
    for batch in batches {
        writer.write(batch).unwrap();
        writer.checkpoint().unwrap();
    }
    writer.finish().unwrap()
}

/// Where each version and magic of a checkpoint's trailer ends.
pub fn checkpoint_ends(bytes: &[u8]) -> Vec<usize> {
    (0..=bytes.len()).filter(|&end| bytes[..end].ends_with(b"\x01\0\0\0BFC\x89")).collect()
}

pub fn open(bytes: Vec<u8>) -> FileReader {
    FileReader::from_bytes(bytes, ReaderOptions::default()).unwrap()
}

/// Writes a batch with these options, and opens the file.
pub fn stored(batch: &RecordBatch, options: WriterOptions) -> FileReader {
    open(write(std::slice::from_ref(batch), options))
}

/// The result of a query as one batch.
pub fn read(file: &FileReader, query: Query) -> RecordBatch {
    let batches = file.scan(query).unwrap();
    let schema = batches.schema();
    arrow_select::concat::concat_batches(&schema, &batches.map(Result::unwrap).collect::<Vec<_>>())
        .unwrap()
}

/// Asserts that it failed, in this way and with all of these words.
#[track_caller]
pub fn assert_fails<T>(result: Result<T, Error>, kind: bifolio::ErrorKind, words: &[&str]) {
    let Err(error) = result else { panic!("it didn't fail") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "{words:?} not all in: {error}"
    );
}
