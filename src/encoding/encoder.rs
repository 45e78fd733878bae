//! Writes the values of one task, a chunk's worth at a time, by the method that was chosen.

use std::ops::Range;
use std::sync::Arc;

use super::codec::{Method, Source};
use super::codecs::dictionary::Coded;
use super::codecs::plain;
use super::ints::{IntOptions, IntWriter, LayoutsUsed};
use super::model::StoredModel;
use super::stream::OPAQUE;
use super::{Encoding, Number, Profile, ValueType, Values};
use crate::wire::put_varint;

/// An encoding, its method, and the model that readers need for it.
#[derive(Clone)]
pub struct Choice {
    pub encoding: Encoding,
    pub method: Option<Arc<dyn Method>>,
    pub model: Option<Arc<StoredModel>>,
    /// Whether the values repeat over long ranges. Such a chunk stands for many bytes, and decodes fast.
    pub has_long_chunks: bool,
    /// The method again, if it is a dictionary.
    pub dictionary: Option<Arc<Coded>>,
}

impl Choice {
    pub const PLAIN: Self = Self {
        encoding: Encoding::Plain,
        method: None,
        model: None,
        has_long_chunks: false,
        dictionary: None,
    };

    pub fn of(encoding: Encoding, method: Arc<dyn Method>) -> Self {
        Self { encoding, method: Some(method), ..Self::PLAIN }
    }

    /// The encoding's method for values like `sample`, if it has one that needs no training.
    pub fn prepare(encoding: Encoding, sample: &Values, profile: Profile) -> Option<Self> {
        (encoding.codec().prepare)(sample, profile).map(|method| Self::of(encoding, method))
    }

    /// Whether chunks are compressed whole, so that a lookup decodes all of one.
    pub fn is_block_codec(&self) -> bool {
        self.encoding.codec().is_block_codec
    }
}

pub struct Encoder<'a> {
    source: Source<'a>,
    pub choice: Choice,
}

/// The set of encodings that these layouts of integers belong to.
pub fn encodings_of(used: LayoutsUsed) -> u64 {
    let bit = |is_used: bool, encoding: Encoding| if is_used { encoding.bit() } else { 0 };
    bit(used.pco, Encoding::Pco)
        | bit(used.entropy || used.repeats, Encoding::Entropy)
        | bit(used.repeats, Encoding::Zstd)
}

impl<'a> Encoder<'a> {
    pub fn new(
        values: &'a Values,
        value_type: ValueType,
        choice: Choice,
        ints: IntOptions,
    ) -> Self {
        let span = 0..values.len();
        let ints = IntWriter::new(ints);
        let source = Source { values, value_type, span, ints, bounds: None, tokens: None };
        Self { source, choice }
    }

    /// Says, before anything is written, that only these values will be.
    pub fn confine_to(&mut self, span: Range<usize>) {
        self.source.span = span;
    }

    /// A few values as one stream that every release reads without a model: a dictionary's entries, or
    /// statistics.
    pub fn standalone(values: &Values, value_type: ValueType, profile: Profile) -> Vec<u8> {
        let encodings: &[Encoding] = match value_type {
            ValueType::Bytes if values.size() >= 256 => &[Encoding::Zstd],
            ValueType::Bytes | ValueType::Absent => &[Encoding::Plain],
            ValueType::Float(4 | 8) => &[Encoding::Packed, Encoding::Alp],
            _ => &[Encoding::Packed],
        };
        let stream = |&encoding: &Encoding| {
            let choice = Choice::prepare(encoding, values, profile).unwrap_or(Choice::PLAIN);
            let mut out = Vec::new();
            Encoder::new(values, value_type, choice, IntOptions::default())
                .write(0..values.len(), &mut out);
            out
        };
        encodings.iter().map(stream).min_by_key(Vec::len).unwrap_or_default()
    }

    /// The least and the greatest of the integers that were written last, if that took finding them.
    pub fn bounds<T: Number>(&self) -> Option<[T; 2]> {
        self.source.bounds.map(|bounds| bounds.map(T::from_i256))
    }

    /// Appends the stream of the values in `range`, and returns the set of encodings that it uses.
    /// It is plain wherever the chosen method gains too little.
    pub fn write(&mut self, range: Range<usize>, out: &mut Vec<u8>) -> u64 {
        put_varint(out, range.len() as u64);
        let tag = out.len();
        out.push(0);
        let mut encoding = self.choice.encoding;
        self.source.ints.used = LayoutsUsed::default();
        if range.is_empty() || !self.write_chosen(range.clone(), out) {
            out.truncate(tag + 1);
            self.source.ints.used = LayoutsUsed::default();
            plain::write(&mut self.source, range, out);
            encoding = Encoding::Plain;
        }
        let used = encoding.bit() | encodings_of(self.source.ints.used);
        let is_opaque = Encoding::all_in(used).any(Encoding::is_opaque);
        out[tag] = encoding as u8 | if is_opaque { OPAQUE } else { 0 };
        used
    }

    fn write_chosen(&mut self, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        let Some(method) = &self.choice.method else { return false };
        let start = out.len();
        let length_bytes = if self.source.value_type == ValueType::Bytes { range.len() } else { 0 };
        let plain_bytes = self.source.values.raw(range.clone()).len() + length_bytes;
        // A block codec judges its own gain, and a dictionary is paid for already.
        let is_exempt = self.choice.is_block_codec() || self.choice.dictionary.is_some();
        method.write(&mut self.source, range, out) && (is_exempt || out.len() - start < plain_bytes)
    }
}
