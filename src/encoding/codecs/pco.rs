//! pco is a layout of integers, in `ints/pco.rs`. It has a number here so that a leaf can name it.

use crate::encoding::ValueType;
use crate::encoding::codec::Codec;

pub const CODEC: Codec =
    Codec { name: "pco", suits: |value_type| value_type != ValueType::Bytes, ..Codec::DEFAULT };
