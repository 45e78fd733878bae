//! Writes the values of one task, a chunk's worth at a time, by the method that was chosen.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::codec::{Method, Source};
use super::codecs::dictionary::Coded;
use super::codecs::plain;
use super::ints::IntWriter;
use super::stream::OPAQUE;
use super::{Encoding, Number, Profile, ValueType, Values};
use crate::wire::put_varint;

/// A model as stored. Tasks that share one hold the same `Arc`.
pub type StoredModel = Arc<Bytes>;

/// Puts the number of the encoding that it serves before a model's body.
pub fn store_model(encoding: Encoding, body: &[u8]) -> StoredModel {
    Arc::new([&[encoding as u8], body].concat().into())
}

/// An encoding, its method, and the model that readers need for it.
#[derive(Clone)]
pub struct Choice {
    pub encoding: Encoding,
    pub method: Option<Arc<dyn Method>>,
    pub model: Option<StoredModel>,
}

impl Choice {
    pub const PLAIN: Self = Self { encoding: Encoding::Plain, method: None, model: None };

    /// The encoding's method for values like `sample`, if it has one that needs no training.
    pub fn prepare(encoding: Encoding, sample: &Values, profile: Profile) -> Option<Self> {
        let method = (encoding.codec().prepare)(sample, profile)?;
        Some(Self { encoding, method: Some(method), model: None })
    }
}

pub struct Encoder<'a> {
    source: Source<'a>,
    choice: Choice,
    /// The method again, if it is a dictionary.
    pub dictionary: Option<Arc<Coded>>,
}

impl<'a> Encoder<'a> {
    /// With `entropy`, integers are entropy-coded wherever that makes them smaller.
    pub fn new(values: &'a Values, value_type: ValueType, choice: Choice, entropy: bool) -> Self {
        let ints = IntWriter::new(entropy);
        let source = Source { values, value_type, ints, bounds: None, tokens: None };
        Self { source, choice, dictionary: None }
    }

    /// A few values as one stream that needs no model: a dictionary's entries, or statistics.
    pub fn standalone(values: &Values, value_type: ValueType) -> Vec<u8> {
        let encoding = match values {
            Values::Bytes(_) if values.size() >= 1024 => Encoding::Zstd,
            Values::Bytes(_) | Values::Absent(_) => Encoding::Plain,
            _ => Encoding::Packed,
        };
        let choice = Choice::prepare(encoding, values, Profile::Balanced).unwrap_or(Choice::PLAIN);
        let mut out = Vec::new();
        Encoder::new(values, value_type, choice, false).write(0..values.len(), &mut out);
        out
    }

    pub fn model(&self) -> Option<&StoredModel> {
        self.choice.model.as_ref()
    }

    /// Whether chunks are compressed whole, so that a lookup decodes all of one.
    pub fn is_block_codec(&self) -> bool {
        self.choice.encoding.codec().is_block_codec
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
        self.source.ints.used_entropy = false;
        if range.is_empty() || !self.write_chosen(range.clone(), out) {
            out.truncate(tag + 1);
            self.source.ints.used_entropy = false;
            plain::write(&mut self.source, range, out);
            encoding = Encoding::Plain;
        }
        let used =
            encoding.bit() | (u64::from(self.source.ints.used_entropy) * Encoding::Pco.bit());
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
        let is_exempt = self.is_block_codec() || self.dictionary.is_some();
        method.write(&mut self.source, range, out) && (is_exempt || out.len() - start < plain_bytes)
    }
}
