//! Codes into a dictionary that another column mostly determines.
//!
//! That column's own code is a *key*. The model has a table with the usual code for each key, and a
//! chunk has 0 wherever that is right, and else one more than the code.

use super::dictionary;
use crate::encoding::codec::Codec;

pub const CODEC: Codec = Codec { name: "mapped", needs_predictions: true, ..dictionary::CODEC };
