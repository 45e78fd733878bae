//! One Zstandard frame, which may start from a dictionary of raw content.

use std::cell::RefCell;
use std::io::Cursor;

use zstd::zstd_safe::{self, CCtx, CDict, DCtx, DDict};

use super::ByteValues;
use crate::error::ensure;
use crate::{Result, memory};

const DICTIONARY_BYTES: usize = 96 << 10;
const DICTIONARY_PIECE: usize = 512;

thread_local! {
    // A context is large and slow to make, so each thread keeps one of each.
    static COMPRESSOR: RefCell<Option<CCtx<'static>>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Option<DCtx<'static>>> = RefCell::default();
}

pub struct Compressor {
    level: i32,
    dictionary: Option<CDict<'static>>,
}

impl Compressor {
    pub fn new(level: i32) -> Self {
        Self { level, dictionary: None }
    }

    /// A compressor with a dictionary of pieces from all over `values`, and that dictionary.
    pub fn train(values: &ByteValues, level: i32) -> Option<(Self, Vec<u8>)> {
        let stride = values.data.len() / (DICTIONARY_BYTES / DICTIONARY_PIECE);
        // The leading zero keeps zstd from taking the content for a dictionary in its own format.
        let mut content = vec![0];
        for part in values.data.chunks(stride.max(DICTIONARY_PIECE)) {
            content.extend(part.iter().take(DICTIONARY_PIECE));
        }
        Some((Self { level, dictionary: Some(CDict::try_create(&content, level)?) }, content))
    }

    /// Appends the frame; returns false if that failed.
    pub fn compress(&self, raw: &[u8], out: &mut Vec<u8>) -> bool {
        let Ok(mut end) = appender(out, zstd_safe::compress_bound(raw.len())) else { return false };
        let Some(mut context) = COMPRESSOR.take().or_else(CCtx::try_create) else { return false };
        let result = match &self.dictionary {
            Some(dictionary) => context.compress_using_cdict(&mut end, raw, dictionary),
            None => context.compress(&mut end, raw, self.level),
        };
        COMPRESSOR.set(Some(context));
        result.is_ok()
    }
}

fn appender(out: &mut Vec<u8>, room: usize) -> Result<Cursor<&mut Vec<u8>>> {
    memory::reserve(out, room)?;
    let start = out.len() as u64;
    let mut cursor = Cursor::new(out);
    cursor.set_position(start);
    Ok(cursor)
}

pub struct Dictionary(DDict<'static>);

impl Dictionary {
    pub fn new(content: &[u8]) -> Result<Self> {
        ensure!(content.first() == Some(&0), "a bad zstd dictionary");
        let dictionary = DDict::try_create(content);
        dictionary.map(Self).ok_or_else(|| memory::out_of_memory("a zstd dictionary"))
    }

    pub fn memory_size(&self) -> usize {
        self.0.sizeof()
    }
}

/// Appends the `len` bytes that `frame` holds.
pub fn decompress(
    frame: &[u8],
    len: usize,
    dictionary: Option<&Dictionary>,
    out: &mut Vec<u8>,
) -> Result<()> {
    // A block of four bytes stands for at most 128 KiB.
    ensure!(len >> 15 <= frame.len(), "a zstd frame is too short for its values");
    let mut end = appender(out, len)?;
    let context = DECOMPRESSOR.take().or_else(DCtx::try_create);
    let mut context = context.ok_or_else(|| memory::out_of_memory("a zstd decoder"))?;
    let filled = match dictionary {
        Some(dictionary) => context.decompress_using_ddict(&mut end, frame, &dictionary.0),
        None => context.decompress(&mut end, frame),
    };
    DECOMPRESSOR.set(Some(context));
    ensure!(filled == Ok(len), "a zstd frame doesn't hold its values");
    Ok(())
}
