//! The encodings. To add one, write its file and give it the next line of the list below.

mod raw;
mod symbols;

use std::fmt;
use std::str::FromStr;

use super::ValueType;
use super::codec::Codec;
use crate::{Error, Result};

macro_rules! encodings {
    ($($(#[$doc:meta])* $variant:ident = $number:literal in $file:ident,)*) => {
        /// A way to store values. The numbers are those in the file.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Encoding {
            $($(#[$doc])* $variant = $number,)*
        }

        impl Encoding {
            /// All that this release knows, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub(super) fn codec(self) -> &'static Codec {
                match self {
                    $(Self::$variant => &$file::CODEC,)*
                }
            }
        }
    };
}

mod alp;
pub mod dictionary;
pub mod fsst;
mod lz4;
mod onpair;
mod packed;
mod pco;
pub mod plain;
mod split;
mod zstd;

encodings! {
    /// The values as they are.
    Plain = 0 in plain,
    /// Numbers as bit-packed offsets from a base, with deltas, runs and patches where they pay.
    Packed = 1 in packed,
    /// Codes into a sorted list of the distinct values.
    Dictionary = 2 in dictionary,
    /// Floats that are short decimals, as their digits.
    Alp = 3 in alp,
    /// Floats with their exponents packed apart from the rest.
    Split = 4 in split,
    /// Strings as one-byte codes for symbols of up to 8 bytes.
    Fsst = 5 in fsst,
    /// Strings as wider codes for symbols of up to 16 bytes.
    OnPair = 6 in onpair,
    /// LZ4 over a whole chunk.
    Lz4 = 7 in lz4,
    /// Zstandard over a whole chunk.
    Zstd = 8 in zstd,
    /// Entropy coding in place of bit-packing, within any of the others.
    Pco = 9 in pco,
}

impl Encoding {
    pub(crate) fn from_number(number: u8) -> Option<Self> {
        Self::ALL.get(usize::from(number)).copied()
    }

    /// This encoding's bit in a set of encodings.
    pub(crate) fn bit(self) -> u64 {
        1 << self as u8
    }

    /// The encodings in a set.
    pub(crate) fn all_in(set: u64) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |encoding| set & encoding.bit() != 0)
    }

    /// Refuses a set with an encoding of a later release.
    pub(crate) fn check_known(set: u64) -> Result<()> {
        let unknown = set >> Self::ALL.len();
        if unknown == 0 {
            return Ok(());
        }
        let number = Self::ALL.len() + unknown.trailing_zeros() as usize;
        Err(Error::unsupported(format!("encoding {number} needs a newer release")))
    }

    /// Whether this encoding can hold values of that type.
    pub(crate) fn suits(self, value_type: ValueType) -> bool {
        value_type != ValueType::Absent && (self.codec().suits)(value_type)
    }

    /// Whether no part of a chunk that uses it can be decoded without the rest.
    pub(crate) fn is_opaque(self) -> bool {
        self.codec().is_block_codec || self == Self::Pco
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.codec().name)
    }
}

impl FromStr for Encoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|known| known.codec().name == name).ok_or_else(|| {
            let known = Vec::from_iter(Self::ALL.iter().map(Self::to_string)).join(", ");
            Error::invalid(format!("no encoding {name:?}: use one of {known}"))
        })
    }
}
