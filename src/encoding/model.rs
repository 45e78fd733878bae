//! What the chunks of one or more tasks share: a dictionary, a table of pieces or zstd's history.

use std::sync::Arc;

use bytes::Bytes;

use super::dictionary::{self, Entries};
use super::{Encoding, Scratch, Stream, ValueType, Values, fsst, onpair, zstd};
use crate::kernel::Pieces;
use crate::wire::Input;
use crate::{Error, Result};

/// A model as stored. Tasks that share one hold the same `Arc`.
pub type StoredModel = Arc<Bytes>;

/// Puts the number of the encoding that it serves before a model's body.
pub fn store(encoding: Encoding, body: &[u8]) -> StoredModel {
    Arc::new([&[encoding as u8], body].concat().into())
}

/// A model, ready to decode with.
pub enum Model {
    Dictionary(Entries),
    Pieces(Pieces),
    Zstd(zstd::Dictionary),
}

impl Model {
    pub fn read(bytes: &[u8], value_type: ValueType) -> Result<Self> {
        let mut input = Input(bytes);
        match Encoding::from_id(input.byte()?.into()) {
            Some(Encoding::Dictionary) => {
                let stream = Stream::read(input, value_type, None, dictionary::MAX_BYTES)?;
                let mut entries = Values::new(value_type);
                stream.decode_all(&mut Scratch::default(), &mut entries)?;
                Ok(Self::Dictionary(Entries::new(entries)))
            }
            Some(Encoding::Fsst) => fsst::read_table(input).map(Self::Pieces),
            Some(Encoding::OnPair) => onpair::read_table(input).map(Self::Pieces),
            Some(Encoding::Zstd) => zstd::Dictionary::new(input.0).map(Self::Zstd),
            _ => Err(Error::corrupt("a model of an unknown kind")),
        }
    }

    pub fn memory_size(&self) -> usize {
        match self {
            Self::Dictionary(entries) => entries.memory_size(),
            Self::Pieces(pieces) => pieces.memory_size(),
            Self::Zstd(dictionary) => dictionary.memory_size(),
        }
    }
}
