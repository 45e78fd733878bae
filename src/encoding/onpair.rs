//! OnPair: bit-packed codes for thousands of pieces of up to 16 bytes.
//!
//! The stored table is sorted by length, so it needs a count for each length and no offsets.

use std::ops::Range;

use onpair::{Config, Dictionary, DictionaryView, MAX_TOKEN_SIZE, MaxDictBits, Parser, Threshold};

use super::ByteValues;
use crate::kernel::{self, Pieces};
use crate::wire::{Input, bit_width, put_varint};
use crate::{Error, Result};

pub struct Trained {
    parser: Parser,
    /// The stored code of each of the parser's.
    codes: Vec<u16>,
}

/// The codes of a run of values.
pub struct Parsed {
    codes: Vec<u16>,
    /// Where each value's codes start, and where the last one's end.
    pub offsets: Vec<u32>,
}

impl Trained {
    /// An encoder with up to `2^bits` pieces, from about `bytes` of `values`, and its stored table.
    pub fn new(values: &ByteValues, bits: u8, bytes: usize) -> Option<(Self, Vec<u8>)> {
        let share = (bytes as f64 / values.data.len() as f64).min(1.0);
        let config = Config {
            max_dict_bits: MaxDictBits::new(bits).ok()?,
            threshold: Threshold::new(share).ok()?,
            ..Config::default()
        };
        let parser = Parser::train(&values.data, &values.offsets, config).ok()?;
        let tokens = parser.dict.as_view();
        let mut order: Vec<u16> = (0..=u16::MAX).take(tokens.num_tokens()).collect();
        order.sort_by_key(|&token| tokens.token(token).len());

        let (mut counts, mut codes, mut text) = ([0; MAX_TOKEN_SIZE], vec![0; order.len()], vec![]);
        for (code, &token) in order.iter().enumerate() {
            counts[tokens.token(token).len() - 1] += 1;
            codes[usize::from(token)] = code as u16;
            text.extend_from_slice(tokens.token(token));
        }
        let mut table = Vec::new();
        counts.iter().for_each(|&count| put_varint(&mut table, count));
        table.extend(text);
        Some((Self { parser, codes }, table))
    }

    pub fn width(&self) -> u32 {
        bit_width(self.codes.len() as u64 - 1)
    }

    pub fn parse(&self, values: &ByteValues) -> Option<Parsed> {
        let column = self.parser.parse(&values.data, &values.offsets).ok()?;
        Some(Parsed { codes: column.codes, offsets: column.row_offsets })
    }

    /// Writes the codes of the values in `range` as a flat array.
    pub fn write(&self, parsed: &Parsed, range: Range<usize>, out: &mut Vec<u8>) {
        let span = parsed.offsets[range.start] as usize..parsed.offsets[range.end] as usize;
        put_varint(out, span.len() as u64);
        out.push(self.width() as u8);
        let stored = |code| u64::from(self.codes[usize::from(code)]);
        kernel::pack(&parsed.codes[span], self.width(), out, stored);
    }
}

pub fn read_table(mut input: Input) -> Result<Pieces> {
    let mut runs = [(0, 0); MAX_TOKEN_SIZE];
    for (len, run) in (1..).zip(&mut runs) {
        *run = (len, input.count(1 << 16)?);
    }
    Pieces::new(input.0, runs).ok_or_else(|| Error::corrupt("a bad OnPair table"))
}
