//! Writes the values of one task, a chunk's worth at a time, by the method that was chosen.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::i256;

use super::ints::IntWriter;
use super::model::StoredModel;
use super::stream::OPAQUE;
use super::{
    Encoding, Number, ValueType, Values, alp, fsst, lengths, lz4, min_max, onpair, packed, split,
    with_numbers, zstd,
};
use crate::wire::put_varint;

/// An encoding with what it was trained on or set up with.
#[derive(Clone)]
pub enum Method {
    Plain,
    Packed,
    /// The sorted entries, and the code of every value.
    Dictionary(Arc<Values>, Arc<Vec<u32>>),
    Alp(alp::Scale),
    Split,
    Fsst(Arc<fsst::Trained>),
    OnPair(Arc<onpair::Trained>),
    Lz4,
    Zstd(Arc<zstd::Compressor>),
}

impl Method {
    pub fn encoding(&self) -> Encoding {
        match self {
            Self::Plain => Encoding::Plain,
            Self::Packed => Encoding::Packed,
            Self::Dictionary(..) => Encoding::Dictionary,
            Self::Alp(_) => Encoding::Alp,
            Self::Split => Encoding::Split,
            Self::Fsst(_) => Encoding::Fsst,
            Self::OnPair(_) => Encoding::OnPair,
            Self::Lz4 => Encoding::Lz4,
            Self::Zstd(_) => Encoding::Zstd,
        }
    }

    pub fn is_block_codec(&self) -> bool {
        matches!(self, Self::Lz4 | Self::Zstd(_))
    }
}

/// A method, and the model that readers need for it.
#[derive(Clone)]
pub struct Choice {
    pub method: Method,
    pub model: Option<StoredModel>,
}

impl From<Method> for Choice {
    fn from(method: Method) -> Self {
        Self { method, model: None }
    }
}

pub struct Encoder<'a> {
    values: &'a Values,
    value_type: ValueType,
    choice: Choice,
    /// OnPair is much faster on many values at once than chunk by chunk.
    parsed: Option<onpair::Parsed>,
    ints: IntWriter,
    bounds: Option<(i256, i256)>,
}

impl<'a> Encoder<'a> {
    /// With `entropy`, integers are entropy-coded wherever that makes them smaller.
    pub fn new(values: &'a Values, value_type: ValueType, choice: Choice, entropy: bool) -> Self {
        let parsed = match (&choice.method, values) {
            (Method::OnPair(trained), Values::Bytes(bytes)) => trained.parse(bytes),
            _ => None,
        };
        Self { values, value_type, choice, parsed, ints: IntWriter::new(entropy), bounds: None }
    }

    /// A few values as one stream that needs no model: a dictionary's entries, or statistics.
    pub fn standalone(values: &Values, value_type: ValueType) -> Vec<u8> {
        let method = match values {
            Values::Bytes(_) if values.size() >= 1024 => {
                Method::Zstd(Arc::new(zstd::Compressor::new(1)))
            }
            Values::Bytes(_) | Values::Absent(_) => Method::Plain,
            _ => Method::Packed,
        };
        let mut out = Vec::new();
        Encoder::new(values, value_type, method.into(), false).write(0..values.len(), &mut out);
        out
    }

    pub fn model(&self) -> Option<&StoredModel> {
        self.choice.model.as_ref()
    }

    /// Whether chunks are compressed whole, so that a lookup decodes all of one.
    pub fn is_block_codec(&self) -> bool {
        self.choice.method.is_block_codec()
    }

    /// The sorted entries and each value's code, if the method is a dictionary.
    pub fn dictionary(&self) -> Option<(&Values, &[u32])> {
        match &self.choice.method {
            Method::Dictionary(entries, codes) => Some((entries, codes)),
            _ => None,
        }
    }

    /// The least and the greatest of the integers that were written last, if that took finding them.
    pub fn bounds<T: Number>(&self) -> Option<(T, T)> {
        self.bounds.map(|(min, max)| (T::from_i256(min), T::from_i256(max)))
    }

    /// Appends the stream of the values in `range`, and returns the set of encodings that it uses.
    /// It is plain wherever the chosen method gains too little.
    pub fn write(&mut self, range: Range<usize>, out: &mut Vec<u8>) -> u64 {
        put_varint(out, range.len() as u64);
        let (tag, raw) = (out.len(), self.values.raw(range.clone()));
        let mut encoding = self.choice.method.encoding();
        out.push(0);
        self.ints.used_entropy = false;
        if range.is_empty() || !self.write_chosen(range.clone(), raw, out) {
            out.truncate(tag + 1);
            self.ints.used_entropy = false;
            self.write_lengths(range, out);
            out.extend_from_slice(raw);
            encoding = Encoding::Plain;
        }
        let opaque = self.ints.used_entropy || matches!(encoding, Encoding::Lz4 | Encoding::Zstd);
        out[tag] = encoding as u8 | if opaque { OPAQUE } else { 0 };
        encoding.bit() | if self.ints.used_entropy { Encoding::Pco.bit() } else { 0 }
    }

    fn write_lengths(&mut self, range: Range<usize>, out: &mut Vec<u8>) {
        if let Values::Bytes(bytes) = self.values {
            lengths::write(&bytes.offsets[range.start..=range.end], &mut self.ints, out);
        }
    }

    fn write_chosen(&mut self, range: Range<usize>, raw: &[u8], out: &mut Vec<u8>) -> bool {
        if self.is_block_codec() {
            self.write_lengths(range, out);
            let start = out.len();
            let done = match &self.choice.method {
                Method::Zstd(compressor) => compressor.compress(raw, out),
                _ => lz4::compress(raw, out),
            };
            let least_gain = raw.len() / if self.ints.entropy { 128 } else { 20 };
            return done && out.len() - start + least_gain < raw.len();
        }
        let (start, ints) = (out.len(), &mut self.ints);
        let most = match (&self.choice.method, self.values, &self.parsed) {
            (Method::Dictionary(_, codes), ..) => {
                ints.write(&codes[range], out);
                return true;
            }
            (Method::Fsst(trained), Values::Bytes(bytes), _) => {
                let codes = trained.encode(bytes, range.clone());
                lengths::write(&codes.offsets, ints, out);
                out.extend(codes.data);
                raw.len() + range.len()
            }
            (Method::OnPair(trained), _, Some(parsed)) => {
                lengths::write(&parsed.offsets[range.start..=range.end], ints, out);
                trained.write(parsed, range.clone(), out);
                raw.len() + range.len()
            }
            (method, values, _) => {
                let done = with_numbers!(values, numbers => {
                        let numbers = &numbers[range];
                        if matches!(method, Method::Packed) {
                            let (min, max) = min_max(numbers, self.value_type.flip());
                            self.bounds = Some((min.to_i256(), max.to_i256()));
                            packed::write(numbers, (min, max), ints, out)
                        } else {
                            write_floats(numbers, method, ints, out)
                        }
                    },
                    _ => false,
                );
                if done { raw.len() } else { return false }
            }
        };
        out.len() - start < most
    }
}

fn write_floats<T: Number>(
    values: &[T],
    method: &Method,
    ints: &mut IntWriter,
    out: &mut Vec<u8>,
) -> bool {
    // The guards keep these from being compiled for widths that no float has.
    match method {
        Method::Alp(scale) if const { matches!(size_of::<T>(), 4 | 8) } => {
            alp::write(values, *scale, ints, out);
        }
        Method::Split if const { matches!(size_of::<T>(), 2 | 4 | 8) } => {
            split::write(values, ints, out)
        }
        _ => return false,
    }
    true
}
