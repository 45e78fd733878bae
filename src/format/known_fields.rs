//! Finds the protobuf fields that parsing skips. A reader may ignore those, but whatever writes a
//! parsed message again would drop them.
//!
//! List a new field of protos/bifolio.proto here once `concat_files` knows how to join it.

use crate::wire::Input;
use crate::{Error, Result};

/// The fields of one kind of message.
pub struct KnownFields {
    message: &'static str,
    /// They are numbered from 1 to this.
    count: u64,
    /// Those that hold messages, by number.
    nested: &'static [(u64, &'static KnownFields)],
}

pub const TABLE: KnownFields = KnownFields { message: "Table", count: 3, nested: &[(3, &BLOCK)] };
pub const COLUMN: KnownFields = KnownFields {
    message: "Column",
    count: 3,
    nested: &[(1, &FIELD), (2, &LEAF), (3, &DICTIONARY)],
};
const FIELD: KnownFields = KnownFields { message: "Field", count: 7, nested: &[] };
const DICTIONARY: KnownFields = KnownFields { message: "Dictionary", count: 3, nested: &[] };
const LEAF: KnownFields = KnownFields {
    message: "Leaf",
    count: 4,
    nested: &[(2, &PAGE), (3, &RELATION), (4, &INDEX_SEGMENT)],
};
const INDEX_SEGMENT: KnownFields =
    KnownFields { message: "IndexSegment", count: 6, nested: &[(6, &BLOCK)] };
const BLOCK: KnownFields = KnownFields { message: "Block", count: 3, nested: &[] };
const RELATION: KnownFields = KnownFields { message: "Relation", count: 3, nested: &[(2, &TERM)] };
const TERM: KnownFields = KnownFields { message: "Term", count: 3, nested: &[] };
const PAGE: KnownFields = KnownFields { message: "Page", count: 9, nested: &[(9, &STATISTICS)] };
const STATISTICS: KnownFields = KnownFields { message: "Statistics", count: 4, nested: &[] };

// Protobuf's wire types, as far as the known fields use them.
const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;

impl KnownFields {
    /// Refuses a stored message with any other field, at any depth.
    pub fn check(&self, stored: &[u8]) -> Result<()> {
        let message = self.message;
        let mut input = Input(stored);
        while !input.0.is_empty() {
            let tag = input.varint()?;
            let number = tag >> 3;
            if number > self.count {
                let cause = format!("field {number} of message {message} needs a newer release");
                return Err(Error::unsupported(cause));
            }
            match tag & 7 {
                VARINT => _ = input.varint()?,
                FIXED64 => _ = input.take(8)?,
                LENGTH_DELIMITED => {
                    let len = input.count(input.0.len())?;
                    let value = input.take(len)?;
                    if let Some((_, fields)) = self.nested.iter().find(|(at, _)| *at == number) {
                        fields.check(value)?;
                    }
                }
                other => {
                    let cause =
                        format!("field {number} of message {message} has wire type {other}");
                    return Err(Error::corrupt(cause));
                }
            }
        }
        Ok(())
    }
}
