//! LZ4 blocks straight into a vector's spare room. The crate's safe functions need it zeroed first.

use lz4::liblz4::{LZ4_compress_default, LZ4_compressBound, LZ4_decompress_safe};

/// Appends the block of `raw`. Returns false and does nothing if that is too long for one.
#[must_use]
pub fn lz4_compress(raw: &[u8], out: &mut Vec<u8>) -> bool {
    let Ok(len) = i32::try_from(raw.len()) else { return false };
    // SAFETY: the bound is arithmetic, and is 0 for too long an input. The library reads `len` bytes
    // and writes at most `room`, which are reserved. It returns how many, or 0 if it fails.
    unsafe {
        let room = LZ4_compressBound(len);
        out.reserve(room as usize);
        let target = out.spare_capacity_mut().as_mut_ptr().cast();
        let written = LZ4_compress_default(raw.as_ptr().cast(), target, len, room);
        out.set_len(out.len() + written as usize);
        written > 0
    }
}

/// Appends the bytes of `block`. Returns false and does nothing unless they are exactly `len`.
#[must_use]
pub fn lz4_decompress(block: &[u8], len: usize, out: &mut Vec<u8>) -> bool {
    let (Ok(size), Ok(room)) = (i32::try_from(block.len()), i32::try_from(len)) else {
        return false;
    };
    out.reserve(len);
    // SAFETY: whatever the block holds, the library reads only its `size` bytes and writes only the
    // `room` that is reserved. It returns how many it wrote, and fills a match of offset 0 with zeros.
    unsafe {
        let target = out.spare_capacity_mut().as_mut_ptr().cast();
        let is_whole = LZ4_decompress_safe(block.as_ptr().cast(), target, size, room) == room;
        out.set_len(out.len() + if is_whole { len } else { 0 });
        is_whole
    }
}
