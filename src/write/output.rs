//! The bytes of a file on their way to its sink.

use bytes::Bytes;

use crate::format::Block;

/// The bytes that are ready for the sink, and where the file has got to.
#[derive(Default)]
pub struct Output {
    pub parts: Vec<Bytes>,
    pub offset: u64,
}

impl Output {
    pub fn push(&mut self, bytes: Bytes) {
        self.offset += bytes.len() as u64;
        self.parts.extend((!bytes.is_empty()).then_some(bytes));
    }

    pub fn push_block(&mut self, bytes: impl Into<Bytes>) -> Block {
        let bytes = bytes.into();
        let block = Block::of(&bytes, self.offset);
        self.push(bytes);
        block
    }
}
