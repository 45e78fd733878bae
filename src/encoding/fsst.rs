//! FSST: one-byte codes for 255 pieces of up to 8 bytes, and an escape for any other byte.

use std::ops::Range;

use fsst::{Compressor, ESCAPE_CODE};

use super::ByteValues;
use crate::error::ensure;
use crate::kernel::{self, Pieces};
use crate::wire::Input;
use crate::{Error, Result};

pub struct Trained(Compressor);

impl Trained {
    /// An encoder for values like `sample`, and its stored table.
    pub fn new(sample: &ByteValues) -> (Self, Vec<u8>) {
        let compressor = Compressor::train(&sample.iter().filter(|v| !v.is_empty()).collect());
        let count = compressor.n_symbols();
        let lengths = &compressor.symbol_lengths()[..count];
        let mut table = [&[count as u8], lengths].concat();
        for (symbol, &len) in compressor.symbol_table().iter().zip(lengths) {
            table.extend_from_slice(&symbol.to_u64().to_le_bytes()[..usize::from(len)]);
        }
        (Self(compressor), table)
    }

    /// The codes of each value in `range`.
    pub fn encode(&self, values: &ByteValues, range: Range<usize>) -> ByteValues {
        let mut codes = ByteValues::default();
        for index in range {
            kernel::fsst_compress(&self.0, values.get(index), &mut codes.data);
            codes.offsets.push(codes.data.len() as u32);
        }
        codes
    }
}

/// The stored table as 512 pieces: the symbols, an empty escape, then each byte as itself.
pub fn read_table(mut input: Input) -> Result<Pieces> {
    let count = usize::from(input.byte()?);
    let lengths = input.take(count)?.iter().map(|&len| (usize::from(len), 1));
    let bytes: Vec<u8> = input.0.iter().copied().chain(0..=u8::MAX).collect();
    let pieces = Pieces::new(&bytes, lengths.chain([(0, 256 - count), (1, 256)]));
    pieces.filter(|pieces| pieces.longest() <= 8).ok_or_else(|| Error::corrupt("a bad FSST table"))
}

/// Appends the number of the piece of each code of the values that `offsets` mark out. An escaped
/// byte becomes 256 more than itself.
pub fn widen(codes: &[u8], offsets: &[u32], out: &mut Vec<u32>) -> Result<()> {
    let codes = &codes[offsets[0] as usize..offsets[offsets.len() - 1] as usize];
    let Some((&first, rest)) = codes.split_first() else { return Ok(()) };
    let start = out.len();
    out.push(first.into());
    let widened = |code, escaped| u32::from(code) | u32::from(escaped) << 8;
    kernel::append_zip(out, rest, codes, move |code, last| widened(code, last == ESCAPE_CODE));
    // That took an escaped 0xFF, which text never has, for another escape.
    let pieces = &mut out[start..];
    if pieces.contains(&widened(ESCAPE_CODE, true)) {
        let mut escaped = false;
        for (piece, &code) in pieces.iter_mut().zip(codes) {
            *piece = widened(code, escaped);
            escaped = !escaped && code == ESCAPE_CODE;
        }
    }
    let last = |&end: &u32| pieces.get(((end - offsets[0]) as usize).wrapping_sub(1));
    let dangles = offsets.iter().any(|end| last(end) == Some(&ESCAPE_CODE.into()));
    ensure!(!dangles, "an escape without its byte");
    Ok(())
}
