//! Encodings that no stream names as its own. Each has a number so that a leaf can say that it uses it.

use crate::encoding::ValueType;
use crate::encoding::codec::Codec;

/// A layout of integers, in `ints/pco.rs`.
pub const PCO: Codec =
    Codec { name: "pco", suits: |value_type| value_type != ValueType::Bytes, ..Codec::DEFAULT };

/// Several layouts of integers, designed by `ints/bins.rs`.
pub const ENTROPY: Codec = Codec { name: "entropy", ..PCO };

/// A way to lay out the versions of a caller's dictionary.
pub const SHARED_ENTRIES: Codec = Codec { name: "shared-entries", ..LARGE_DICTIONARY };

/// A model of `dictionary.rs`.
pub const LARGE_DICTIONARY: Codec =
    Codec { name: "large-dictionary", suits: |_| false, ..Codec::DEFAULT };
