//! OnPair: bit-packed codes for thousands of symbols of up to 16 bytes.
//!
//! The stored table is sorted by length, so it needs a count for each length and no offsets.

use std::ops::Range;
use std::sync::Arc;

use onpair::{Config, Dictionary, DictionaryView, MAX_TOKEN_SIZE, MaxDictBits, Parser, Threshold};

use super::symbols;
use crate::encoding::codec::{Codec, Method, Model, Source, Tokens, Trained, Training};
use crate::encoding::ints::{IntOptions, IntWriter, Ints};
use crate::encoding::{ByteValues, ValueType, Values, lengths};
use crate::error::ensure;
use crate::kernel::{self, SymbolTable};
use crate::wire::{Flat, Input, bit_width, put_varint};
use crate::{Error, Result};

/// The least text that pays for training.
const MIN_TRAINING_BYTES: usize = 256 << 10;
/// The widths of codes for the two sizes of table.
const NARROW_BITS: u8 = 12;
const WIDE_BITS: u8 = 14;

pub const CODEC: Codec = Codec {
    name: "onpair",
    suits: |value_type| value_type == ValueType::Bytes,
    decode_time: |ratio| 0.8 * ratio,
    train,
    read_model,
    decode: |body, ranges, scratch, out| {
        symbols::decode(body, ranges, scratch, out, read_codes, symbols::unpack)
    },
    read_symbol_codes: Some(read_codes),
    ..Codec::DEFAULT
};

fn config(&Training { text, block_ratio, .. }: &Training) -> Option<Config> {
    // Text with few patterns needs few symbols, and narrow codes then win.
    let is_narrow = text.data.len() < 2 << 20 || block_ratio < 0.33;
    // Training takes time by the symbol, and the better text compresses, the fewer it has.
    let sample_bytes =
        if is_narrow { ((160 << 10) as f64 / block_ratio.max(0.3)) as usize } else { 700 << 10 };
    Some(Config {
        max_dict_bits: MaxDictBits::new(if is_narrow { NARROW_BITS } else { WIDE_BITS }).ok()?,
        threshold: Threshold::new((sample_bytes as f64 / text.data.len() as f64).min(1.0)).ok()?,
        ..Config::default()
    })
}

fn train(training: &Training) -> Option<Trained> {
    let mut trained = OnPair::train(training)?;
    let symbols = trained.renumber(|_, symbol| symbol.len());
    let mut counts = [0; MAX_TOKEN_SIZE];
    symbols.iter().for_each(|symbol| counts[symbol.len() - 1] += 1);
    let mut model = Vec::new();
    counts.iter().for_each(|&count| put_varint(&mut model, count));
    model.extend(symbols.data);
    Some(Trained { method: Arc::new(trained), model })
}

pub struct OnPair {
    parser: Parser,
    /// The stored code of each of the parser's.
    stored_codes: Vec<u16>,
    /// Whether those go by frequency, and are written as integers of any layout.
    pub is_ranked: bool,
}

impl OnPair {
    pub fn train(training: &Training) -> Option<Self> {
        let text = training.text;
        if text.data.len() < MIN_TRAINING_BYTES && !training.is_forced {
            return None;
        }
        let parser = Parser::train(&text.data, &text.offsets, config(training)?).ok()?;
        let stored_codes = vec![0; parser.dict.as_view().num_tokens()];
        Some(Self { parser, stored_codes, is_ranked: false })
    }

    pub fn symbol_count(&self) -> usize {
        self.stored_codes.len()
    }

    /// Stores the symbols in the order of a key of their codes and bytes, and returns them in that order.
    pub fn renumber<K: Ord>(&mut self, key: impl Fn(usize, &[u8]) -> K) -> ByteValues {
        let symbols = self.parser.dict.as_view();
        let mut order: Vec<u16> = (0..=u16::MAX).take(self.stored_codes.len()).collect();
        order.sort_by_cached_key(|&code| key(code.into(), symbols.token(code)));
        for (stored, &code) in (0..=u16::MAX).zip(&order) {
            self.stored_codes[usize::from(code)] = stored;
        }
        order.iter().map(|&code| symbols.token(code)).collect()
    }

    fn write_codes(&self, codes: &[u16], ints: &mut IntWriter, out: &mut Vec<u8>) {
        let stored = |code: u16| self.stored_codes[usize::from(code)];
        put_varint(out, codes.len() as u64);
        if self.is_ranked {
            ints.write_unordered(
                &Vec::from_iter(codes.iter().map(|&code| stored(code).into())),
                out,
            );
        } else {
            out.push(self.width() as u8);
            kernel::pack(codes, self.width(), out, |code| stored(code).into());
        }
    }

    fn width(&self) -> u32 {
        bit_width(self.stored_codes.len() as u64 - 1)
    }

    pub fn parse(&self, strings: &ByteValues) -> Option<Tokens> {
        let column = self.parser.parse(&strings.data, &strings.offsets).ok()?;
        Some(Tokens { codes: column.codes, offsets: column.row_offsets })
    }
}

impl Method for OnPair {
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        if let (Values::Bytes(strings), None) = (source.values, &source.tokens) {
            source.tokens = self.parse(strings);
        }
        let Some(Tokens { codes, offsets }) = &source.tokens else { return false };
        lengths::write(&offsets[range.start..=range.end], &mut source.ints, out);
        let codes = &codes[offsets[range.start] as usize..offsets[range.end] as usize];
        self.write_codes(codes, &mut source.ints, out);
        true
    }

    fn measure(&self, text: &ByteValues, ints: IntOptions) -> Option<usize> {
        let mut out = Vec::new();
        self.write_codes(&self.parse(text)?.codes, &mut IntWriter::new(ints), &mut out);
        Some(out.len())
    }

    fn overfit(&self) -> f64 {
        if self.width() > NARROW_BITS.into() { 1.15 } else { 1.04 }
    }
}

fn read_model(mut input: Input) -> Result<Model> {
    let mut runs = [(0, 0); MAX_TOKEN_SIZE];
    for (len, run) in (1..).zip(&mut runs) {
        *run = (len, input.count(1 << 16)?);
    }
    let table = SymbolTable::new(input.0, runs);
    let table = table.ok_or_else(|| Error::corrupt("a bad OnPair table"))?;
    Ok(Model::new(table.memory_size(), table))
}

fn read_codes(mut input: Input, needed: usize, _: usize) -> Result<Ints> {
    let count = input.count(input.0.len())?;
    ensure!(needed <= count, "fewer codes than the lengths say");
    Flat::read(&mut input, count).map(Ints::from)
}
