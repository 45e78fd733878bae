//! Decodes the values of one chunk, or any ranges of them.

use std::ops::Range;
use std::slice;

use super::dictionary::Entries;
use super::ints::Ints;
use super::packed::Packed;
use super::{
    ByteValues, Encoding, MAX_STREAM_LEN, Model, Number, ValueType, Values, alp, fsst, lengths,
    lz4, split, with_numbers, zstd,
};
use crate::error::ensure;
use crate::kernel::{self, Pieces};
use crate::wire::{Flat, Input};
use crate::{Error, Result, memory};

/// Set in a stream's first byte if a part of it can't be decoded without the rest.
pub const OPAQUE: u8 = 0x80;

/// Buffers that one chunk after another decodes through.
#[derive(Default)]
pub struct Scratch {
    offsets: Vec<u32>,
    codes: Vec<u32>,
    bytes: Vec<u8>,
}

/// The stored values of one chunk: their count, their encoding, and what that wrote.
pub struct Stream<'a> {
    len: usize,
    encoding: Encoding,
    opaque: bool,
    body: Input<'a>,
    value_type: ValueType,
    model: Option<&'a Model>,
    /// The most bytes that the strings may take.
    limit: usize,
}

/// The codes of [`Encoding::Fsst`] or [`Encoding::OnPair`].
enum Codes<'a> {
    Fsst(&'a [u8]),
    OnPair(Flat<'a>),
}

impl<'a> Stream<'a> {
    #[inline]
    pub fn read(
        mut input: Input<'a>,
        value_type: ValueType,
        model: Option<&'a Model>,
        limit: usize,
    ) -> Result<Self> {
        let len = input.count(MAX_STREAM_LEN)?;
        let tag = input.byte()?;
        let encoding = Encoding::from_id(usize::from(tag & !OPAQUE))
            .filter(|&known| known == Encoding::Plain || known.suits(value_type))
            .ok_or_else(|| Error::corrupt(format!("no encoding {tag} for this type")))?;
        Ok(Self { len, encoding, opaque: tag & OPAQUE != 0, body: input, value_type, model, limit })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_opaque(&self) -> bool {
        self.opaque
    }

    pub fn decode_all(&self, scratch: &mut Scratch, out: &mut Values) -> Result<()> {
        self.decode(slice::from_ref(&(0..self.len)), scratch, out)
    }

    /// Appends the values in `ranges`, which ascend.
    pub fn decode(
        &self,
        ranges: &[Range<usize>],
        scratch: &mut Scratch,
        out: &mut Values,
    ) -> Result<()> {
        let Some(span) = self.span(ranges)? else { return Ok(()) };
        if let Some(entries) = self.dictionary() {
            return entries.look_up(self.codes(ranges, scratch)?, self.limit, out);
        }
        if self.is_quicker_whole(ranges, &span) {
            let mut all = Values::new(self.value_type);
            self.decode(slice::from_ref(&span), scratch, &mut all)?;
            out.gather(&all, ranges.iter().map(|r| r.start - span.start..r.end - span.start));
            return Ok(());
        }
        with_numbers!(out, numbers => self.decode_numbers(ranges, scratch, numbers),
            Values::Bytes(bytes) => self.decode_strings(ranges, span.end, scratch, bytes),
            Values::Absent(count) => {
                *count += ranges.iter().map(Range::len).sum::<usize>();
                Ok(())
            }
        )
    }

    /// From the start of the first range to the end of the last.
    fn span(&self, ranges: &[Range<usize>]) -> Result<Option<Range<usize>>> {
        let span = ranges.first().zip(ranges.last()).map(|(first, last)| first.start..last.end);
        ensure!(span.as_ref().is_none_or(|span| span.end <= self.len), "fewer values than slots");
        Ok(span.filter(|span| !span.is_empty()))
    }

    /// Whether one pass over the span beats a pass for each range.
    fn is_quicker_whole(&self, ranges: &[Range<usize>], span: &Range<usize>) -> bool {
        let values_a_pass = if self.value_type == ValueType::Bytes { 8 } else { 128 };
        ranges.len() > 1 && (self.opaque || ranges.len() * values_a_pass > span.len())
    }

    /// The dictionary, if the values are codes into one.
    pub fn dictionary(&self) -> Option<&'a Entries> {
        match (self.encoding, self.model) {
            (Encoding::Dictionary, Some(Model::Dictionary(entries))) => Some(entries),
            _ => None,
        }
    }

    /// The unchecked codes in `ranges` of a stream that has a [`Self::dictionary`].
    pub fn codes<'s>(
        &self,
        ranges: &[Range<usize>],
        scratch: &'s mut Scratch,
    ) -> Result<&'s mut [u32]> {
        let Scratch { codes, offsets: all, .. } = scratch;
        let ints = Ints::read(&mut { self.body }, self.len)?;
        codes.clear();
        match self.span(ranges)? {
            Some(span) if self.is_quicker_whole(ranges, &span) || ranges.len() > 16 => {
                all.clear();
                ints.decode_narrow(span.clone(), all)?;
                codes.extend(
                    ranges.iter().flat_map(|r| &all[r.start - span.start..r.end - span.start]),
                );
            }
            _ => ranges.iter().try_for_each(|range| ints.decode_narrow(range.clone(), codes))?,
        }
        Ok(codes)
    }

    /// Calls `visit` with the index of each value in `range`, and the [`Pieces::head_bounds`] of its
    /// first piece. Returns false if the values aren't made of pieces.
    #[inline]
    pub fn visit_heads(
        &self,
        range: Range<usize>,
        scratch: &mut Scratch,
        mut visit: impl FnMut(usize, u64, u64),
    ) -> Result<bool> {
        let (Some(Model::Pieces(pieces)), Encoding::Fsst | Encoding::OnPair, false) =
            (self.model, self.encoding, self.opaque)
        else {
            return Ok(false);
        };
        self.span(slice::from_ref(&range))?;
        let mut input = self.body;
        lengths::read(&mut input, self.len, range.end, &mut scratch.offsets)?;
        let codes = self.read_codes(input, scratch.offsets[range.end])?;
        for (index, ends) in range.clone().zip(scratch.offsets[range.start..].windows(2)) {
            let at = ends[0] as usize;
            let (least, most) = match &codes {
                _ if ends[0] == ends[1] => (0, 0),
                Codes::Fsst(codes) => pieces.head_bounds(codes[at].into()),
                Codes::OnPair(codes) => pieces.head_bounds(codes.get(at) as usize),
            };
            visit(index, least, most);
        }
        Ok(true)
    }

    fn decode_numbers<T: Number>(
        &self,
        ranges: &[Range<usize>],
        scratch: &mut Scratch,
        out: &mut Vec<T>,
    ) -> Result<()> {
        let (mut input, width) = (self.body, size_of::<T>());
        let raw = match self.encoding {
            Encoding::Packed => {
                let packed = Packed::<T>::read(&mut input, self.len)?;
                return ranges
                    .iter()
                    .try_for_each(|range| packed.decode(range.clone(), out, |v| v));
            }
            // The guards keep these from being compiled for widths that no float has.
            Encoding::Alp if const { matches!(size_of::<T>(), 4 | 8) } => {
                return alp::decode(input, self.len, ranges, out);
            }
            Encoding::Split if const { matches!(size_of::<T>(), 2 | 4 | 8) } => {
                return split::decode(input, self.len, ranges, &mut scratch.codes, out);
            }
            Encoding::Plain => input.take(self.len * width)?,
            _ => {
                scratch.bytes.clear();
                self.decompress(input, self.len * width, &mut scratch.bytes)?;
                &scratch.bytes
            }
        };
        for range in ranges {
            T::extend_from_le(out, &raw[range.start * width..range.end * width]);
        }
        Ok(())
    }

    fn decode_strings(
        &self,
        ranges: &[Range<usize>],
        end: usize,
        scratch: &mut Scratch,
        out: &mut ByteValues,
    ) -> Result<()> {
        let Scratch { offsets, codes, bytes } = scratch;
        let (mut input, filled) = (self.body, out.data.len());
        let compressed = matches!(self.encoding, Encoding::Lz4 | Encoding::Zstd);
        lengths::read(&mut input, self.len, if compressed { self.len } else { end }, offsets)?;
        let total = offsets[offsets.len() - 1];
        let data = match (self.encoding, self.model) {
            (Encoding::Fsst | Encoding::OnPair, Some(Model::Pieces(pieces))) => {
                let stored = self.read_codes(input, total)?;
                for range in ranges {
                    expand(pieces, &stored, &offsets[range.start..=range.end], codes, out)?;
                }
                ensure!(
                    out.data.len() - filled <= self.limit,
                    "strings longer than their chunk says"
                );
                return Ok(());
            }
            _ if total as usize > self.limit => {
                return Err(Error::corrupt("strings longer than their chunk says"));
            }
            (Encoding::Plain, _) => input.take(total as usize)?,
            _ if ranges[0].len() == self.len => {
                self.decompress(input, total as usize, &mut out.data)?;
                let shifted = move |end: u32| end.wrapping_add(filled as u32);
                kernel::append_map(&mut out.offsets, &offsets[1..], shifted);
                return Ok(());
            }
            _ => {
                bytes.clear();
                self.decompress(input, total as usize, bytes)?;
                bytes
            }
        };
        for range in ranges {
            memory::reserve(&mut out.data, (offsets[range.end] - offsets[range.start]) as usize)?;
            out.extend(&offsets[range.start..=range.end], data);
        }
        Ok(())
    }

    /// The codes that follow the lengths, of which there must be at least `needed`.
    fn read_codes(&self, mut input: Input<'a>, needed: u32) -> Result<Codes<'a>> {
        if self.encoding == Encoding::Fsst {
            return input.take(needed as usize).map(Codes::Fsst);
        }
        let count = input.count(input.0.len())?;
        ensure!(needed as usize <= count, "fewer codes than the lengths say");
        Flat::read(&mut input, count).map(Codes::OnPair)
    }

    fn decompress(&self, input: Input, len: usize, out: &mut Vec<u8>) -> Result<()> {
        match (self.encoding, self.model) {
            (Encoding::Lz4, _) => lz4::decompress(input.0, len, out),
            (Encoding::Zstd, Some(Model::Zstd(model))) => {
                zstd::decompress(input.0, len, Some(model), out)
            }
            (Encoding::Zstd, _) => zstd::decompress(input.0, len, None, out),
            (encoding, _) => Err(Error::corrupt(format!("a {encoding} chunk without its model"))),
        }
    }
}

/// Appends the values whose codes `offsets` mark out.
fn expand(
    pieces: &Pieces,
    stored: &Codes,
    offsets: &[u32],
    codes: &mut Vec<u32>,
    out: &mut ByteValues,
) -> Result<()> {
    let span = offsets[0] as usize..offsets[offsets.len() - 1] as usize;
    // Expanding turns each code into the end of its piece, and a value ends where its last piece does.
    codes.clear();
    memory::reserve(codes, 1 + span.len())?;
    codes.push(out.data.len() as u32);
    match stored {
        Codes::Fsst(stored) => fsst::widen(stored, offsets, codes)?,
        Codes::OnPair(stored) => stored.unpack(span.clone(), codes),
    }
    ensure!(pieces.expand(&mut codes[1..], &mut out.data), "a code outside its table");
    let (ends, start) = (codes.as_slice(), span.start);
    kernel::append_map(&mut out.offsets, &offsets[1..], move |end| ends[end as usize - start]);
    Ok(())
}
