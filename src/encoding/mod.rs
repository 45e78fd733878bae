//! Values to bytes and back. This module knows slices, not files.
//!
//! [`Survey`] looks at an encode task's values and picks an [`Encoder`], which writes a *stream*
//! for each chunk. [`Stream`] reads any rows of one back, with the [`Model`] that chunks share.

mod alp;
pub mod bits;
mod choose;
mod dictionary;
mod encoder;
mod fsst;
pub mod ints;
mod lengths;
mod lz4;
mod model;
mod onpair;
mod packed;
mod split;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod zstd;

use std::fmt;
use std::str::FromStr;

pub use choose::{Heritage, Settings, Survey};
pub use encoder::Encoder;
pub use model::{Model, StoredModel};
pub use stream::{Scratch, Stream};
pub(crate) use values::with_numbers;
pub use values::{ByteValues, Float, Number, ValueType, Values, min_max};

use crate::{Error, Result};

/// The most items in one stream of a chunk.
pub const MAX_STREAM_LEN: usize = 1 << 16;

/// How the writer trades size against the speed of reading.
///
/// ```
/// assert_eq!("compact".parse::<bifolio::Profile>().unwrap().to_string(), "compact");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// Small, and as fast to read as can be.
    #[default]
    Balanced,
    /// Smaller, and slower to write and read. A lookup still reads one chunk a leaf.
    Compact,
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Balanced => "balanced",
            Self::Compact => "compact",
        })
    }
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "balanced" => Ok(Self::Balanced),
            "compact" => Ok(Self::Compact),
            _ => Err(Error::invalid(format!("no profile {name:?}: use balanced or compact"))),
        }
    }
}

/// A way to store values. The numbers are those in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// The values as they are.
    Plain = 0,
    /// Numbers as bit-packed offsets from a base, with deltas, runs and patches where they pay.
    Packed = 1,
    /// Codes into a sorted list of the distinct values.
    Dictionary = 2,
    /// Floats that are short decimals, as their digits.
    Alp = 3,
    /// Floats with their exponents packed apart from the rest.
    Split = 4,
    /// Strings as one-byte codes for pieces of up to 8 bytes.
    Fsst = 5,
    /// Strings as wider codes for pieces of up to 16 bytes.
    OnPair = 6,
    /// LZ4 over a whole chunk.
    Lz4 = 7,
    /// Zstandard over a whole chunk.
    Zstd = 8,
    /// Entropy coding in place of bit-packing, within any of the others.
    Pco = 9,
}

impl Encoding {
    /// All that this release knows, in the order of their numbers.
    pub const ALL: &[Self] = {
        use Encoding::*;
        &[Plain, Packed, Dictionary, Alp, Split, Fsst, OnPair, Lz4, Zstd, Pco]
    };

    pub(crate) fn from_id(id: usize) -> Option<Self> {
        Self::ALL.get(id).copied()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Packed => "packed",
            Self::Dictionary => "dictionary",
            Self::Alp => "alp",
            Self::Split => "split",
            Self::Fsst => "fsst",
            Self::OnPair => "onpair",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
            Self::Pco => "pco",
        }
    }

    /// This encoding's bit in a set of encodings.
    pub(crate) fn bit(self) -> u64 {
        1 << self as u8
    }

    /// Refuses a set of encodings with any that this release doesn't know.
    pub(crate) fn check_known(set: u64) -> Result<()> {
        let unknown = set >> Self::ALL.len();
        if unknown == 0 {
            return Ok(());
        }
        let number = Self::ALL.len() + unknown.trailing_zeros() as usize;
        Err(Error::unsupported(format!("encoding {number} needs a newer release")))
    }

    /// Whether this encoding can hold values of that type.
    pub(crate) fn suits(self, values: ValueType) -> bool {
        match (self, values) {
            (_, ValueType::Absent) => false,
            (Self::Plain | Self::Dictionary | Self::Lz4 | Self::Zstd, _) => true,
            (Self::Packed | Self::Pco, _) => values != ValueType::Bytes,
            (Self::Alp, _) => matches!(values, ValueType::Float(4 | 8)),
            (Self::Split, _) => matches!(values, ValueType::Float(_)),
            (Self::Fsst | Self::OnPair, _) => values == ValueType::Bytes,
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Encoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|known| known.name() == name).ok_or_else(|| {
            let known = Vec::from_iter(Self::ALL.iter().map(|known| known.name())).join(", ");
            Error::invalid(format!("no encoding {name:?}: use one of {known}"))
        })
    }
}
