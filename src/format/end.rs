//! All that follows the pages: each column's metadata, the directory and the footer.

use bytes::Bytes;
use prost::Message;

use super::footer::encode_footer;
use super::{Block, Directory, proto};

/// The parts of it, for a file whose pages end at `offset`.
pub fn encode_end(
    mut offset: u64,
    columns: impl IntoIterator<Item = proto::Column>,
    table: &proto::Table,
) -> Vec<Bytes> {
    let mut parts = Vec::new();
    let mut entries = Vec::new();
    for column in columns {
        let bytes = column.encode_to_vec();
        let block = Block::of(&bytes, offset);
        offset += block.len;
        let name = column.fields.into_iter().next().unwrap_or_default().name;
        entries.push((name, block));
        parts.push(bytes.into());
    }
    let directory = Directory::encode(&entries, table);
    let footer = encode_footer(Block::of(&directory, offset), entries.len());
    parts.extend([directory.into(), footer.into()]);
    parts
}
