//! One Zstandard frame, which may start from a dictionary.

use std::cell::RefCell;
use std::io::Cursor;

use zstd::zstd_safe::{self, CCtx, CDict, DCtx, DDict};

use crate::error::ensure;
use crate::{Result, memory};

thread_local! {
    // A context is large and slow to make, so each thread keeps one of each.
    static COMPRESSOR: RefCell<Option<CCtx<'static>>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Option<DCtx<'static>>> = RefCell::default();
}

/// Appends the frame, or returns false. A dictionary brings its own level.
pub fn compress(raw: &[u8], level: i32, dictionary: Option<&CDict>, out: &mut Vec<u8>) -> bool {
    let Ok(mut end) = appender(out, zstd_safe::compress_bound(raw.len())) else { return false };
    let Some(mut context) = COMPRESSOR.take().or_else(CCtx::try_create) else { return false };
    let written = match dictionary {
        Some(dictionary) => context.compress_using_cdict(&mut end, raw, dictionary),
        None => context.compress(&mut end, raw, level),
    };
    COMPRESSOR.set(Some(context));
    written.is_ok()
}

/// Appends the `len` bytes that `frame` holds.
pub fn decompress(
    frame: &[u8],
    len: usize,
    dictionary: Option<&DDict>,
    out: &mut Vec<u8>,
) -> Result<()> {
    // A block of four bytes stands for at most 128 KiB.
    ensure!(len >> 15 <= frame.len(), "a zstd frame is too short for its values");
    let mut end = appender(out, len)?;
    let context = DECOMPRESSOR.take().or_else(DCtx::try_create);
    let mut context = context.ok_or_else(|| memory::out_of_memory("a zstd decoder"))?;
    let written = match dictionary {
        Some(dictionary) => context.decompress_using_ddict(&mut end, frame, dictionary),
        None => context.decompress(&mut end, frame),
    };
    DECOMPRESSOR.set(Some(context));
    ensure!(written == Ok(len), "a zstd frame doesn't hold its values");
    Ok(())
}

fn appender(out: &mut Vec<u8>, capacity: usize) -> Result<Cursor<&mut Vec<u8>>> {
    memory::reserve(out, capacity)?;
    let start = out.len() as u64;
    let mut cursor = Cursor::new(out);
    cursor.set_position(start);
    Ok(cursor)
}
