//! Values to bytes and back. This module knows slices, not files.
//!
//! ```text
//! values of a task -> Analysis -> Encoder -> a stream for each chunk -> Stream -> values
//!                     (choose/)      |                                    |
//!                                    +------ codecs/: one file each ------+
//!                                            ints/: what they all write
//! ```
//!
//! A *model* is what the chunks of one or more tasks share, such as a dictionary.

pub mod bits;
mod choose;
mod codec;
mod codecs;
mod encoder;
pub mod ints;
mod lengths;
mod model;
mod predict;
mod profile;
mod sample;
mod stream;
#[cfg(test)]
mod tests;
mod tokenizer;
mod values;
mod zstd_frame;

pub use choose::{
    Analysis, Distinct, Keys, Predictions, Relations, ReusableModels, Settings, packed_bytes,
};
pub use codec::{MAX_STREAM_LEN, Model, Scratch};
pub use codecs::Encoding;
pub use codecs::alp::MAX_EXPONENT;
pub use encoder::{Choice, Encoder, encodings_of};
pub use model::StoredModel;
pub use predict::{decimal_exponent, round, to_integers};
pub use profile::{Compatibility, Profile};
pub use stream::{Stream, read_model};
pub(crate) use values::with_numbers;
pub use values::{ByteValues, Float, Number, ValueType, Values, key, min_max};
