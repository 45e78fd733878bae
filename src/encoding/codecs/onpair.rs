//! OnPair: bit-packed codes for thousands of symbols of up to 16 bytes.
//!
//! The stored table is sorted by length, so it needs a count for each length and no offsets.

use std::ops::Range;
use std::sync::Arc;

use super::symbols;
use crate::encoding::codec::{Codec, Method, Model, Source, Trained, Training};
use crate::encoding::ints::{IntOptions, IntWriter, Ints};
use crate::encoding::tokenizer::{self, Matcher, Parser, Tokens, Vocabulary};
use crate::encoding::{ByteValues, Profile, ValueType, Values, lengths};
use crate::error::ensure;
use crate::kernel::{self, SymbolTable};
use crate::wire::{Flat, Input, bit_width, put_varint};
use crate::{Error, Result};

const MAX_SYMBOL_BYTES: usize = 16;
/// The least text that pays for training.
const MIN_TRAINING_BYTES: usize = 8 << 10;
/// The bytes of text that pay for one more symbol.
const BYTES_A_SYMBOL: usize = 320;
/// A larger table falls out of the cache of whoever decodes with it.
const MAX_SYMBOLS: usize = 1 << 14;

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

fn train(training: &Training) -> Option<Trained> {
    let mut trained = OnPair::new(learn(training)?.matcher);
    let symbols = trained.renumber(|_, len| len);
    let mut counts = [0; MAX_SYMBOL_BYTES];
    symbols.iter().for_each(|symbol| counts[symbol.len() - 1] += 1);
    let mut model = Vec::new();
    counts.iter().for_each(|&count| put_varint(&mut model, count));
    model.extend(symbols.data);
    Some(Trained { method: Arc::new(trained), model })
}

/// Takes time in proportion to the text.
pub fn learn(training: &Training) -> Option<Vocabulary> {
    let text = training.text;
    if text.data.len() < MIN_TRAINING_BYTES && !training.is_forced {
        return None;
    }
    // Text with few patterns needs few symbols, and narrow codes then win.
    let most = if training.block_ratio < 0.33 { MAX_SYMBOLS / 4 } else { MAX_SYMBOLS };
    let worthwhile = (training.tasks * text.data.len() / BYTES_A_SYMBOL).clamp(512, most);
    let capacity = 1 << worthwhile.ilog2();
    // A table that serves more tasks is worth more training, and a short text takes little anyway.
    let part = if training.tasks > 1 { 3 } else { 6 };
    let least = (text.data.len() / 3).min(32 << 10);
    let sample_bytes = match training.profile {
        Profile::Balanced => (text.data.len() / part).clamp(least, 200 * capacity),
        Profile::Compact => text.data.len(),
    };
    tokenizer::train(text, capacity, sample_bytes, training.would_win)
}

pub struct OnPair {
    matcher: Matcher,
    /// The stored code of each of the matcher's.
    stored_codes: Box<[u16; MAX_SYMBOLS]>,
    /// Whether those go by frequency, and are written as integers of any layout.
    pub is_ranked: bool,
}

impl OnPair {
    pub fn new(matcher: Matcher) -> Self {
        Self { stored_codes: Box::new([0; _]), matcher, is_ranked: false }
    }

    /// Stores the symbols in the order of a key of their codes and lengths, and returns them in that order.
    pub fn renumber(&mut self, key: impl Fn(usize, usize) -> usize) -> ByteValues {
        let matcher = &self.matcher;
        let mut order = Vec::from_iter(0..matcher.symbol_count());
        order.sort_by_cached_key(|&code| key(code, matcher.symbol(code).len()));
        let mut stored = ByteValues::default();
        for code in order {
            self.stored_codes[code] = stored.len() as u16;
            stored.data.extend(matcher.symbol(code).iter());
            stored.offsets.push(stored.data.len() as u32);
        }
        stored
    }

    fn write_codes(&self, codes: &[u16], ints: &mut IntWriter, out: &mut Vec<u8>) {
        let table = &*self.stored_codes;
        let stored = |&code: &u16| u32::from(table[usize::from(code) % MAX_SYMBOLS]);
        let stored = Vec::from_iter(codes.iter().map(stored));
        put_varint(out, codes.len() as u64);
        if self.is_ranked {
            ints.write_unordered(&stored, out);
        } else {
            out.push(self.width() as u8);
            kernel::pack(&stored, self.width(), out, u64::from);
        }
    }

    fn width(&self) -> u32 {
        bit_width(self.matcher.symbol_count() as u64 - 1)
    }

    fn parse(&self, strings: &ByteValues, range: Range<usize>) -> Tokens {
        let offsets = &strings.offsets[range.start..=range.end];
        Parser::new(strings.span(range).len()).parse(&self.matcher, &strings.data, offsets)
    }
}

impl Method for OnPair {
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        let Values::Bytes(strings) = source.values else { return false };
        let span = &source.span;
        let tokens = source.tokens.get_or_insert_with(|| self.parse(strings, span.clone()));
        let offsets = &tokens.offsets[range.start - span.start..=range.end - span.start];
        lengths::write(offsets, &mut source.ints, out);
        let codes = &tokens.codes[offsets[0] as usize..offsets[range.len()] as usize];
        self.write_codes(codes, &mut source.ints, out);
        true
    }

    fn measure(&self, text: &ByteValues, ints: IntOptions) -> Option<usize> {
        let mut out = Vec::new();
        let codes = self.parse(text, 0..text.len()).codes;
        self.write_codes(&codes, &mut IntWriter::new(ints), &mut out);
        Some(out.len())
    }

    fn overfit(&self) -> f64 {
        if self.width() > 12 { 1.1 } else { 1.04 }
    }
}

fn read_model(mut input: Input) -> Result<Model> {
    let mut runs = [(0, 0); MAX_SYMBOL_BYTES];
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
