//! FSST: one-byte codes for 255 symbols of up to 8 bytes, and an escape for any other byte.

use std::ops::Range;
use std::sync::Arc;

use fsst::{Compressor, ESCAPE_CODE};

use super::symbols;
use crate::encoding::codec::{Codec, Method, Model, Source, Trained, Training};
use crate::encoding::ints::{IntOptions, Ints};
use crate::encoding::{ByteValues, ValueType, Values, lengths, sample};
use crate::error::ensure;
use crate::kernel::{self, SymbolTable};
use crate::wire::{Flat, Input};
use crate::{Error, Result};

/// The least text that pays for training.
const MIN_TRAINING_BYTES: usize = 16 << 10;

pub const CODEC: Codec = Codec {
    name: "fsst",
    suits: |value_type| value_type == ValueType::Bytes,
    decode_time: |ratio| 1.2 * ratio,
    train,
    read_model,
    decode: |body, ranges, scratch, out| {
        symbols::decode(body, ranges, scratch, out, read_codes, |codes, offsets, out| {
            widen(codes.as_flat().unwrap_or_default().bytes(), offsets, out)
        })
    },
    read_symbol_codes: Some(read_codes),
    ..Codec::DEFAULT
};

fn train(training: &Training) -> Option<Trained> {
    if training.text.data.len() < MIN_TRAINING_BYTES && !training.is_forced {
        return None;
    }
    // Not on what it is then tried on, which would flatter it.
    let sample = sample::stretches(training.text, sample::STRETCH_BYTES);
    let compressor = Compressor::train(&sample.iter().filter(|text| !text.is_empty()).collect());
    let count = compressor.n_symbols();
    let lengths = &compressor.symbol_lengths()[..count];
    let mut model = [&[count as u8], lengths].concat();
    for (symbol, &len) in compressor.symbol_table().iter().zip(lengths) {
        model.extend_from_slice(&symbol.to_u64().to_le_bytes()[..usize::from(len)]);
    }
    Some(Trained { method: Arc::new(Fsst(compressor)), model })
}

struct Fsst(Compressor);

impl Fsst {
    /// The codes of each string in `range`.
    fn encode(&self, strings: &ByteValues, range: Range<usize>) -> ByteValues {
        let mut codes = ByteValues::default();
        for index in range {
            kernel::fsst_compress(&self.0, strings.get(index), &mut codes.data);
            codes.offsets.push(codes.data.len() as u32);
        }
        codes
    }
}

impl Method for Fsst {
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        let Values::Bytes(strings) = source.values else { return false };
        let codes = self.encode(strings, range);
        lengths::write(&codes.offsets, &mut source.ints, out);
        out.extend(codes.data);
        true
    }

    fn measure(&self, text: &ByteValues, _: IntOptions) -> Option<usize> {
        Some(self.encode(text, 0..text.len()).data.len())
    }
}

/// The stored table as 512 symbols: the trained ones, an empty escape, then each byte as itself.
fn read_model(mut input: Input) -> Result<Model> {
    let count = usize::from(input.byte()?);
    let lengths = input.take(count)?.iter().map(|&len| (usize::from(len), 1));
    let bytes: Vec<u8> = input.0.iter().copied().chain(0..=u8::MAX).collect();
    let table = SymbolTable::new(&bytes, lengths.chain([(0, 256 - count), (1, 256)]));
    let table = table.filter(|table| table.longest() <= 8);
    let table = table.ok_or_else(|| Error::corrupt("a bad FSST table"))?;
    Ok(Model::new(table.memory_size(), table))
}

fn read_codes(mut input: Input, count: usize, _: usize) -> Result<Ints> {
    input.take(count).map(Flat::of_bytes).map(Ints::from)
}

/// Appends the number of the symbol of each code of the values that `offsets` mark out. An escaped
/// byte becomes 256 more than itself.
pub fn widen(codes: &[u8], offsets: &[u32], out: &mut Vec<u32>) -> Result<()> {
    let codes = &codes[offsets[0] as usize..offsets[offsets.len() - 1] as usize];
    let Some((&first, rest)) = codes.split_first() else { return Ok(()) };
    let start = out.len();
    out.push(first.into());
    let widened = |code, escaped| u32::from(code) | u32::from(escaped) << 8;
    kernel::append_zip(out, rest, codes, move |code, last| widened(code, last == ESCAPE_CODE));
    // That took an escaped 0xFF, which text never has, for another escape.
    let symbols = &mut out[start..];
    if symbols.contains(&widened(ESCAPE_CODE, true)) {
        let mut escaped = false;
        for (symbol, &code) in symbols.iter_mut().zip(codes) {
            *symbol = widened(code, escaped);
            escaped = !escaped && code == ESCAPE_CODE;
        }
    }
    let last = |&end: &u32| symbols.get(((end - offsets[0]) as usize).wrapping_sub(1));
    let dangles = offsets.iter().any(|end| last(end) == Some(&ESCAPE_CODE.into()));
    ensure!(!dangles, "an escape without its byte");
    Ok(())
}
