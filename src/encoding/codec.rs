//! What every encoding provides. Each file of `codecs/` fills in one [`Codec`].

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::i256;

use super::ints::{IntOptions, IntWriter, Ints};
use super::tokenizer::Tokens;
use super::{ByteValues, Profile, ValueType, Values};
use crate::wire::Input;
use crate::{Error, Result};

/// The most items in one stream of a chunk.
pub const MAX_STREAM_LEN: usize = 1 << 16;

/// All that the chooser, the writer and the reader know of an encoding.
pub struct Codec {
    pub name: &'static str,
    pub suits: fn(ValueType) -> bool,
    /// Whether it compresses a chunk whole, so that no part can be decoded without the rest.
    pub is_block_codec: bool,
    /// Whether its values are stored against other columns, and so take [`Body::predictions`].
    pub needs_predictions: bool,
    /// The nanoseconds to decode a byte of values, given the ratio that they shrink to.
    pub decode_time: fn(f64) -> f64,
    /// A method for values like this sample, if there is one that needs no training.
    pub prepare: fn(&Values, Profile) -> Option<Arc<dyn Method>>,
    /// A method that is trained on some text, if there is enough of it.
    pub train: fn(&Training) -> Option<Trained>,
    /// Parses the body of a model that `train` made.
    pub read_model: fn(Input) -> Result<Model>,
    /// Appends the values in some ranges, which ascend and lie within the body's length.
    pub decode: Decode,
    /// For strings that are stored as symbols: reads their codes, for a filter to look at.
    pub read_symbol_codes: Option<ReadCodes>,
}

type Decode = fn(Body, &[Range<usize>], &mut Scratch, &mut Values) -> Result<()>;

/// Reads the codes that follow the lengths of strings, of which there must be at least that many,
/// and no more than the strings may have bytes.
pub type ReadCodes = fn(Input, usize, usize) -> Result<Ints>;

impl Codec {
    /// The fields that a codec can leave out.
    pub const DEFAULT: Self = Self {
        name: "",
        suits: |_| true,
        is_block_codec: false,
        needs_predictions: false,
        decode_time: |_| 0.02,
        prepare: |_, _| None,
        train: |_| None,
        read_model: |_| Err(Error::corrupt("a model of an unknown kind")),
        decode: |_, _, _, _| Err(Error::corrupt("an encoding that no stream can have")),
        read_symbol_codes: None,
    };
}

/// An encoding that is set up or trained, and ready to write.
pub trait Method: Send + Sync {
    /// Appends the body for the values in `range`. Returns false if they have to be stored plain.
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool;

    /// The bytes that it makes of some text, without the lengths.
    fn measure(&self, _text: &ByteValues, _ints: IntOptions) -> Option<usize> {
        None
    }

    /// How much better it does on what it was trained on than on more of the same.
    fn overfit(&self) -> f64 {
        1.04
    }
}

impl<F: Fn(&mut Source, Range<usize>, &mut Vec<u8>) -> bool + Send + Sync> Method for F {
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        self(source, range, out)
    }
}

/// The values of one task, and what a [`Method`] keeps from chunk to chunk.
pub struct Source<'a> {
    pub values: &'a Values,
    pub value_type: ValueType,
    /// The values that will be asked for.
    pub span: Range<usize>,
    pub ints: IntWriter,
    /// The least and the greatest integer of the last chunk, if writing it took finding them.
    pub bounds: Option<[i256; 2]>,
    /// For a method that is much faster on all strings of the span at once than chunk by chunk.
    pub tokens: Option<Tokens>,
}

/// The text of a task, for [`Codec::train`].
pub struct Training<'a> {
    pub text: &'a ByteValues,
    pub profile: Profile,
    /// Whether the caller asked for this encoding, however little text there is.
    pub is_forced: bool,
    /// The ratio that a block codec shrinks the text to.
    pub block_ratio: f64,
    /// How many tasks like this one the model is likely to serve.
    pub tasks: usize,
    /// Whether a method that shrinks the text to some ratio would be the best so far.
    pub would_win: &'a dyn Fn(f64) -> bool,
}

pub struct Trained {
    pub method: Arc<dyn Method>,
    /// The body of the model.
    pub model: Vec<u8>,
}

/// A model, ready to decode with. Its codec knows what type it holds.
pub struct Model {
    parsed: Box<dyn Any + Send + Sync>,
    pub memory_size: usize,
}

impl Model {
    pub fn new(memory_size: usize, parsed: impl Any + Send + Sync) -> Self {
        Self { parsed: Box::new(parsed), memory_size }
    }
}

/// What a [`Method`] wrote for one chunk. It comes from a file, so it may hold anything.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub input: Input<'a>,
    /// The number of values.
    pub len: usize,
    pub value_type: ValueType,
    pub model: Option<&'a Model>,
    /// What the leaf's relation to other columns gives for each value that is being decoded.
    pub predictions: &'a [i64],
    /// The most bytes that the strings may take.
    pub max_bytes: usize,
}

impl<'a> Body<'a> {
    pub fn model<T: Any>(&self) -> Option<&'a T> {
        self.model?.parsed.downcast_ref()
    }

    pub fn required_model<T: Any>(&self) -> Result<&'a T> {
        self.model().ok_or_else(|| Error::corrupt("a chunk without its model"))
    }
}

/// Buffers that one chunk after another decodes through.
#[derive(Default)]
pub struct Scratch {
    pub offsets: Vec<u32>,
    pub codes: Vec<u32>,
    pub bytes: Vec<u8>,
}
