//! Decodes the values of one chunk, or any ranges of them.

use std::ops::Range;
use std::slice;

use super::codec::{Body, MAX_STREAM_LEN, Model, Scratch};
use super::codecs::dictionary::{self, Entries};
use super::{Encoding, ValueType, Values, lengths};
use crate::error::ensure;
use crate::kernel::SymbolTable;
use crate::wire::Input;
use crate::{Error, Result};

/// Set in a stream's first byte if a part of it can't be decoded without the rest.
pub const OPAQUE: u8 = 0x80;

/// Parses a stored model: the number of the encoding that it serves, then its body.
pub fn read_model(bytes: &[u8], value_type: ValueType) -> Result<Model> {
    let mut input = Input(bytes);
    match Encoding::from_number(input.byte()?) {
        // A dictionary's body is a stream itself, so it lies above the other codecs.
        Some(Encoding::Dictionary) => {
            let stream = Stream::read(input, value_type, None, dictionary::MAX_BYTES)?;
            stream.decode_all(&mut Scratch::default()).map(Entries::model)
        }
        Some(encoding) => (encoding.codec().read_model)(input),
        None => Err(Error::corrupt("a model of an unknown kind")),
    }
}

/// The stored values of one chunk: their count, their encoding, and what that wrote.
pub struct Stream<'a> {
    encoding: Encoding,
    is_opaque: bool,
    value_type: ValueType,
    body: Body<'a>,
}

impl<'a> Stream<'a> {
    /// Its strings may take up to `max_bytes`.
    #[inline]
    pub fn read(
        mut input: Input<'a>,
        value_type: ValueType,
        model: Option<&'a Model>,
        max_bytes: usize,
    ) -> Result<Self> {
        let len = input.count(MAX_STREAM_LEN)?;
        let tag = input.byte()?;
        let encoding = Encoding::from_number(tag & !OPAQUE)
            .filter(|&known| known == Encoding::Plain || known.suits(value_type))
            .ok_or_else(|| Error::corrupt(format!("no encoding {tag} for this type")))?;
        let body = Body { input, len, model, max_bytes };
        Ok(Self { encoding, is_opaque: tag & OPAQUE != 0, value_type, body })
    }

    pub fn len(&self) -> usize {
        self.body.len
    }

    pub fn is_opaque(&self) -> bool {
        self.is_opaque
    }

    pub fn decode_all(&self, scratch: &mut Scratch) -> Result<Values> {
        let mut all = Values::new(self.value_type);
        self.decode(slice::from_ref(&(0..self.len())), scratch, &mut all)?;
        Ok(all)
    }

    /// Appends the values in `ranges`, which ascend.
    pub fn decode(
        &self,
        ranges: &[Range<usize>],
        scratch: &mut Scratch,
        out: &mut Values,
    ) -> Result<()> {
        let span = self.span(ranges)?;
        let decode = self.encoding.codec().decode;
        if span.is_empty() {
            return Ok(());
        }
        if !self.is_quicker_whole(ranges, &span) {
            return decode(self.body, ranges, scratch, out);
        }
        let mut spanned = Values::new(self.value_type);
        decode(self.body, slice::from_ref(&span), scratch, &mut spanned)?;
        out.gather(&spanned, ranges.iter().map(|r| r.start - span.start..r.end - span.start));
        Ok(())
    }

    /// From the start of the first range to the end of the last.
    fn span(&self, ranges: &[Range<usize>]) -> Result<Range<usize>> {
        let span = ranges.first().zip(ranges.last()).map_or(0..0, |(a, b)| a.start..b.end);
        ensure!(span.end <= self.len(), "fewer values than slots");
        Ok(span)
    }

    /// Whether one pass over the span beats a pass for each range. A dictionary decides that of its codes.
    fn is_quicker_whole(&self, ranges: &[Range<usize>], span: &Range<usize>) -> bool {
        let values_a_pass = if self.value_type == ValueType::Bytes { 8 } else { 128 };
        let is_dense = ranges.len() * values_a_pass > span.len();
        ranges.len() > 1 && (self.is_opaque || is_dense) && self.encoding != Encoding::Dictionary
    }

    /// The entries, if the values are codes into a dictionary.
    pub fn dictionary(&self) -> Option<&'a Values> {
        let entries: &Entries = self.body.model()?;
        (self.encoding == Encoding::Dictionary).then_some(&entries.values)
    }

    /// The codes in `ranges` of a stream that has a [`Self::dictionary`].
    pub fn codes<'s>(
        &self,
        ranges: &[Range<usize>],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [u32]> {
        self.span(ranges)?;
        let codes = dictionary::read_codes(self.body, ranges, scratch)?;
        let entries = self.dictionary().map_or(0, Values::len);
        ensure!(crate::kernel::all_below(codes, entries), "a code outside its dictionary");
        Ok(codes)
    }

    /// Calls `visit` with the index of each string in `range`, and the [`SymbolTable::head_bounds`] of
    /// its first symbol. Returns false if the strings aren't made of symbols.
    #[inline]
    pub fn visit_heads(
        &self,
        range: Range<usize>,
        Scratch { offsets, .. }: &mut Scratch,
        mut visit: impl FnMut(usize, [u64; 2]),
    ) -> Result<bool> {
        let read_codes = self.encoding.codec().read_symbol_codes.filter(|_| !self.is_opaque);
        let Some((read_codes, table)) = read_codes.zip(self.body.model::<SymbolTable>()) else {
            return Ok(false);
        };
        self.span(slice::from_ref(&range))?;
        let mut input = self.body.input;
        lengths::read(&mut input, self.len(), range.end, offsets)?;
        let codes = read_codes(input, offsets[range.end] as usize)?;
        for (index, ends) in range.clone().zip(offsets[range.start..].windows(2)) {
            let is_empty = ends[0] == ends[1];
            let first_symbol = codes.get(ends[0] as usize) as usize;
            visit(index, if is_empty { [0, 0] } else { table.head_bounds(first_symbol) });
        }
        Ok(true)
    }
}
