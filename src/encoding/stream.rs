//! Decodes the values of one chunk, or any ranges of them.

use std::ops::Range;
use std::slice;

use super::codec::{Body, MAX_STREAM_LEN, Model, Scratch};
use super::codecs::dictionary::{self, Entries};
use super::{Encoding, ValueType, Values, lengths};
use crate::error::ensure;
use crate::kernel::{self, SymbolTable};
use crate::wire::{Flat, Input};
use crate::{Error, Result};

/// Set in a stream's first byte if a part of it can't be decoded without the rest.
pub const OPAQUE: u8 = 0x80;

/// Parses a stored model: the number of the encoding that it serves, then its body.
pub fn read_model(bytes: &[u8], value_type: ValueType, is_text: bool) -> Result<Model> {
    let mut input = Input(bytes);
    let kind = Encoding::from_number(input.byte()?);
    let kind = kind.ok_or_else(|| Error::corrupt("a model of an unknown kind"))?;
    // A dictionary's entries are streams themselves, so it lies above the other codecs.
    let mut entries = Values::new(value_type);
    let mut append = |input, max_bytes: usize| {
        let stream =
            Stream::read(input, value_type, None, max_bytes.saturating_sub(entries.size()))?;
        stream.decode(
            slice::from_ref(&(0..stream.len())),
            &mut Scratch::default(),
            &mut entries,
        )?;
        let fits = entries.len() <= dictionary::MAX_LARGE_ENTRIES;
        ensure!(
            fits && entries.size() <= dictionary::MAX_LARGE_BYTES,
            "a dictionary that is too large"
        );
        Ok(())
    };
    let mut table = Vec::new();
    match kind {
        Encoding::Dictionary => append(input, dictionary::MAX_BYTES)?,
        Encoding::LargeDictionary | Encoding::Mapped => {
            if kind == Encoding::Mapped {
                let keys = input.count(dictionary::MAX_LARGE_ENTRIES + 1)?;
                Flat::read(&mut input, keys)?.unpack(0..keys, &mut table);
            }
            while !input.0.is_empty() {
                let len = input.count(input.0.len())?;
                append(Input(input.take(len)?), dictionary::MAX_LARGE_BYTES)?;
            }
        }
        _ => return (kind.codec().read_model)(input),
    }
    // Some reads take all the entries and others only those in use, so they would differ on this.
    if let (Values::Bytes(strings), true) = (&entries, is_text) {
        ensure!(kernel::is_utf8(&strings.offsets, &strings.data), "an entry is not valid UTF-8");
    }
    Ok(Entries::model(entries, table))
}

/// The stored values of one chunk: their count, their encoding, and what that wrote.
pub struct Stream<'a> {
    encoding: Encoding,
    is_opaque: bool,
    body: Body<'a>,
    predictions: Vec<i64>,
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
        let body = Body { input, len, value_type, model, predictions: &[], max_bytes };
        Ok(Self { encoding, is_opaque: tag & OPAQUE != 0, body, predictions: Vec::new() })
    }

    pub fn len(&self) -> usize {
        self.body.len
    }

    pub fn needs_predictions(&self) -> bool {
        self.encoding.codec().needs_predictions
    }

    /// Gives it a prediction for each value of the ranges that it will be asked for.
    pub fn with_predictions(self, predictions: Vec<i64>) -> Self {
        Self { predictions, ..self }
    }

    fn predicted_body(&self) -> Body<'_> {
        Body { predictions: &self.predictions, ..self.body }
    }

    pub fn is_opaque(&self) -> bool {
        self.is_opaque
    }

    pub fn decode_all(&self, scratch: &mut Scratch) -> Result<Values> {
        let mut all = Values::new(self.body.value_type);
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
            return decode(self.predicted_body(), ranges, scratch, out);
        }
        let mut spanned = Values::new(self.body.value_type);
        let mut predictions = Vec::new();
        if self.needs_predictions() {
            // Whatever comes of the values between the ranges is dropped.
            let mut wanted = self.predictions.iter().copied();
            for range in ranges {
                predictions.resize(range.start - span.start, 0);
                predictions.extend(wanted.by_ref().take(range.len()));
            }
        }
        decode(
            Body { predictions: &predictions, ..self.body },
            slice::from_ref(&span),
            scratch,
            &mut spanned,
        )?;
        out.gather(&spanned, ranges.iter().map(|r| r.start - span.start..r.end - span.start));
        Ok(())
    }

    /// From the start of the first range to the end of the last. If that is empty, no way of reading looks at the
    /// body, so that they all agree on whether a chunk of nulls is sound.
    fn span(&self, ranges: &[Range<usize>]) -> Result<Range<usize>> {
        let span = ranges.first().zip(ranges.last()).map_or(0..0, |(a, b)| a.start..b.end);
        ensure!(span.end <= self.len(), "fewer values than slots");
        let is_predicted =
            || ranges.iter().map(Range::len).sum::<usize>() == self.predictions.len();
        ensure!(
            !self.needs_predictions() || is_predicted(),
            "values without the columns that they lean on"
        );
        Ok(span)
    }

    /// Whether one pass over the span beats a pass for each range. A dictionary decides that of its codes.
    fn is_quicker_whole(&self, ranges: &[Range<usize>], span: &Range<usize>) -> bool {
        let values_a_pass = if self.body.value_type == ValueType::Bytes { 8 } else { 128 };
        let is_dense = ranges.len() * values_a_pass > span.len();
        ranges.len() > 1 && (self.is_opaque || is_dense) && self.dictionary().is_none()
    }

    /// The entries, if the values are codes into a dictionary.
    pub fn dictionary(&self) -> Option<&'a Values> {
        let entries: &Entries = self.body.model()?;
        matches!(self.encoding, Encoding::Dictionary | Encoding::Mapped).then_some(&entries.values)
    }

    /// The codes in `ranges` of a stream that has a [`Self::dictionary`].
    pub fn codes<'s>(
        &self,
        ranges: &[Range<usize>],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [u32]> {
        if self.span(ranges)?.is_empty() {
            return Ok(&[]);
        }
        let codes = dictionary::read_codes(self.predicted_body(), ranges, scratch)?;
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
        Scratch { offsets, codes: unpacked, .. }: &mut Scratch,
        mut visit: impl FnMut(usize, [u64; 2]),
    ) -> Result<bool> {
        let read_codes = self.encoding.codec().read_symbol_codes.filter(|_| !self.is_opaque);
        let Some((read_codes, table)) = read_codes.zip(self.body.model::<SymbolTable>()) else {
            return Ok(false);
        };
        if self.span(slice::from_ref(&range))?.is_empty() {
            return Ok(true);
        }
        let mut input = self.body.input;
        lengths::read(&mut input, self.len(), range.end, offsets)?;
        let needed = offsets[range.end] as usize;
        let codes = read_codes(input, needed, self.body.max_bytes)?;
        let flat = codes.as_flat();
        unpacked.clear();
        if flat.is_none() {
            crate::memory::reserve(unpacked, needed)?;
            codes.decode_narrow(0..needed, unpacked)?;
        }
        let code =
            |at: usize| flat.map_or_else(|| unpacked[at] as usize, |flat| flat.get(at) as usize);
        for (index, ends) in range.clone().zip(offsets[range.start..].windows(2)) {
            let is_empty = ends[0] == ends[1];
            visit(index, if is_empty { [0, 0] } else { table.head_bounds(code(ends[0] as usize)) });
        }
        Ok(true)
    }
}
