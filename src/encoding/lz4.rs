//! One LZ4 block, by the reference library, which decodes long repeats much faster than `lz4_flex`.

use crate::error::ensure;
pub use crate::kernel::lz4_compress as compress;
use crate::{Result, kernel, memory};

/// Appends the `len` bytes that `block` holds.
pub fn decompress(block: &[u8], len: usize, out: &mut Vec<u8>) -> Result<()> {
    ensure!(len / 255 <= block.len(), "an LZ4 block is too short for its values");
    memory::reserve(out, len)?;
    ensure!(kernel::lz4_decompress(block, len, out), "an LZ4 block doesn't hold its values");
    Ok(())
}
