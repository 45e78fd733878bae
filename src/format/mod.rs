//! The file's metadata, from bytes to checked structs and back. docs/format.md specifies it.

mod column;
mod directory;
mod end;
mod field;
mod footer;
mod index;
pub mod known_fields;
pub mod limits;
mod page;
mod relation;

use std::ops::Range;

pub use column::{ColumnMeta, LeafMeta, PageMeta, Version, describe_column};
pub use directory::Directory;
pub use end::encode_end;
pub use field::{check_field, child_fields};
pub use footer::{
    CHECKPOINT_MAGIC, FOOTER_LEN, Footer, MAGIC, decode_footer, decode_trailer, encode_trailer,
};
pub use page::{ChunkEntry, PageHeader, chunk_checksum};
pub use proto::Block;
pub use relation::MAX_EXPONENT;
use twox_hash::XxHash3_64;

use crate::error::ensure;
use crate::{Error, Result};

pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/bifolio.rs"));
}

pub fn checksum(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

impl Block {
    /// Describes `bytes` as written at `offset`.
    pub fn of(bytes: &[u8], offset: u64) -> Self {
        Self { offset, len: bytes.len() as u64, checksum: checksum(bytes) }
    }

    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.len)
    }

    /// Checks that these are the bytes that were written, and says `what` they are if not.
    pub fn verify(&self, bytes: &[u8], what: &str) -> Result<()> {
        let is_intact = checksum(bytes) == self.checksum;
        ensure!(is_intact, "the {what} at byte {} fails its checksum", self.offset);
        Ok(())
    }
}

pub fn parse<M: prost::Message + Default>(bytes: impl bytes::Buf) -> Result<M> {
    M::decode(bytes).map_err(Error::corrupt)
}
