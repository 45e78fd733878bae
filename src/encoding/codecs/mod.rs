//! The encodings. To add one, write its file and give it the next line of the list below.

mod raw;
mod symbols;

use std::fmt;
use std::str::FromStr;

use super::codec::Codec;
use super::{Compatibility, ValueType};
use crate::{Error, Result};

macro_rules! encodings {
    ($($(#[$doc:meta])* $variant:ident = $number:literal => $codec:path,)*) => {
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
                    $(Self::$variant => &$codec,)*
                }
            }
        }
    };
}

pub mod alp;
pub mod dictionary;
pub mod fsst;
mod lz4;
mod mapped;
mod markers;
mod onpair;
mod packed;
pub mod plain;
pub mod residual;
mod split;
mod tokens;
pub mod zstd;

encodings! {
    /// The values as they are.
    Plain = 0 => plain::CODEC,
    /// Numbers as bit-packed offsets from a base, with deltas, runs and patches where they pay.
    Packed = 1 => packed::CODEC,
    /// Codes into a list of the distinct values.
    Dictionary = 2 => dictionary::CODEC,
    /// Floats that are short decimals, as their digits.
    Alp = 3 => alp::CODEC,
    /// Floats with their exponents packed apart from the rest.
    Split = 4 => split::CODEC,
    /// Strings as one-byte codes for symbols of up to 8 bytes.
    Fsst = 5 => fsst::CODEC,
    /// Strings as wider codes for symbols of up to 16 bytes.
    OnPair = 6 => onpair::CODEC,
    /// LZ4 over a whole chunk.
    Lz4 = 7 => lz4::CODEC,
    /// Zstandard over a whole chunk.
    Zstd = 8 => zstd::CODEC,
    /// Entropy coding in place of bit-packing, within any of the others.
    Pco = 9 => markers::PCO,
    /// Prefix codes in place of bit-packing, within any of the others. Any value can be decoded alone.
    Entropy = 10 => markers::ENTROPY,
    /// Codes into a dictionary, as exceptions to a map from another column.
    Mapped = 11 => mapped::CODEC,
    /// Numbers as their difference from a sum or a product of other columns.
    Residual = 12 => residual::CODEC,
    /// A dictionary of over 65,536 entries or 1 MiB.
    LargeDictionary = 13 => markers::LARGE_DICTIONARY,
    /// Keys into versions of a caller's dictionary that grew or came back, which store their entries once.
    SharedEntries = 14 => markers::SHARED_ENTRIES,
    /// Strings as OnPair's symbols, with shorter codes for the common ones.
    Tokens = 15 => tokens::CODEC,
    /// A shared dictionary for Zstandard that is itself compressed.
    ZstdDictionary = 16 => zstd::DICTIONARY,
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

    /// Whether a caller can ask for it, for values of that type.
    pub(crate) fn can_be_forced(self, value_type: ValueType) -> bool {
        self.suits(value_type) && !self.needs_predictions()
    }

    /// Whether it stores values against other columns.
    pub(crate) fn needs_predictions(self) -> bool {
        self.codec().needs_predictions
    }

    /// Whether all the releases that `compatibility` names can read it.
    pub(crate) fn is_within(self, compatibility: Compatibility) -> bool {
        compatibility == Compatibility::Latest || self as u8 <= Self::Pco as u8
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
            let types = [ValueType::Float(8), ValueType::Bytes];
            let usable = Self::ALL.iter().filter(|it| types.iter().any(|&of| it.can_be_forced(of)));
            let known = Vec::from_iter(usable.map(Self::to_string)).join(", ");
            Error::invalid(format!("no encoding {name:?}: use one of {known}"))
        })
    }
}
