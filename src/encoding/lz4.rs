//! One LZ4 block, by the reference library, which decodes long repeats much faster than `lz4_flex`.

use lz4::block;

use crate::Result;
use crate::error::ensure;

/// Appends the block; returns false if that failed.
pub fn compress(raw: &[u8], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    out.resize(start + block::compress_bound(raw.len()).unwrap_or(0), 0);
    let len = block::compress_to_buffer(raw, None, false, &mut out[start..]);
    out.truncate(start + len.as_ref().map_or(0, |&len| len));
    len.is_ok()
}

/// Appends the `len` bytes that `block` holds.
pub fn decompress(block: &[u8], len: usize, out: &mut Vec<u8>) -> Result<()> {
    ensure!(len / 255 <= block.len(), "an LZ4 block is too short for its values");
    let start = out.len();
    out.resize(start + len, 0);
    let size = i32::try_from(len).unwrap_or(i32::MAX);
    let filled = block::decompress_to_buffer(block, Some(size), &mut out[start..]);
    ensure!(filled.is_ok_and(|filled| filled == len), "an LZ4 block doesn't hold its values");
    Ok(())
}
