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
mod profile;
mod sample;
mod stream;
#[cfg(test)]
mod tests;
mod values;

pub use choose::{Analysis, ReusableModels, Settings};
pub use codec::{MAX_STREAM_LEN, Model, Scratch};
pub use codecs::Encoding;
pub use encoder::{Encoder, StoredModel};
pub use profile::Profile;
pub use stream::{Stream, read_model};
pub(crate) use values::with_numbers;
pub use values::{ByteValues, Float, Number, ValueType, Values, min_max};
