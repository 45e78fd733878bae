//! One LZ4 block.

use lz4_flex::block;

use crate::Result;
use crate::error::ensure;

/// Appends the block; returns false if that failed.
pub fn compress(raw: &[u8], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    out.resize(start + block::get_maximum_output_size(raw.len()), 0);
    let len = block::compress_into(raw, &mut out[start..]);
    out.truncate(start + len.as_ref().map_or(0, |&len| len));
    len.is_ok()
}

/// Appends the `len` bytes that `block` holds.
pub fn decompress(block: &[u8], len: usize, out: &mut Vec<u8>) -> Result<()> {
    ensure!(len / 255 <= block.len(), "an LZ4 block is too short for its values");
    let start = out.len();
    out.resize(start + len, 0);
    let filled = block::decompress_into(block, &mut out[start..]);
    ensure!(filled.is_ok_and(|filled| filled == len), "an LZ4 block doesn't hold its values");
    Ok(())
}
