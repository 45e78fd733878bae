//! Finds the checkpoints of a file without its metadata.

use memchr::memmem;

use crate::Result;
use crate::format::{Block, CHECKPOINT_MAGIC, FOOTER_LEN, decode_trailer, parse, proto};
use crate::io::Source;

/// How much is searched at a time.
const WINDOW_BYTES: u64 = 8 << 20;

/// Those that are sound, in order.
///
/// A trailer is sealed with its own offset, so that of a file which is stored as a value is passed over.
pub async fn checkpoints(source: &Source) -> Result<Vec<proto::Checkpoint>> {
    let mut found = Vec::new();
    let mut last_end = 0;
    for start in (0..source.len).step_by(WINDOW_BYTES as usize) {
        // It has all of each trailer that starts in it.
        let end = source.len.min(start + WINDOW_BYTES + FOOTER_LEN as u64 - 1);
        let window = source.fetch(start..end).await?;
        for block in trailers(&window, start) {
            // Overlaps would let a hostile file have its bytes read over and over.
            if block.offset < last_end {
                continue;
            }
            last_end = block.range().end;
            let bytes = source.fetch(block.range()).await?;
            found.extend(block.verify(&bytes, "checkpoint").and_then(|()| parse(bytes)).ok());
        }
    }
    Ok(found)
}

/// What each trailer describes, in bytes that start at `offset`.
fn trailers(bytes: &[u8], offset: u64) -> Vec<Block> {
    let ends = memmem::find_iter(bytes, &CHECKPOINT_MAGIC).map(|at| at + CHECKPOINT_MAGIC.len());
    ends.filter_map(|end| decode_trailer(bytes[..end].last_chunk()?, offset + end as u64)).collect()
}
