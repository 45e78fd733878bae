//! One Zstandard frame for each chunk, which may start from a shared dictionary of raw content.

use std::cell::RefCell;
use std::io::Cursor;
use std::sync::Arc;

use zstd::zstd_safe::{self, CCtx, CDict, DCtx, DDict};

use super::raw::{self, Compressor};
use crate::encoding::Profile;
use crate::encoding::codec::{Codec, Method, Model, Trained, Training};
use crate::error::ensure;
use crate::wire::Input;
use crate::{Result, memory};

/// The least text that pays for a dictionary.
const MIN_TRAINING_BYTES: usize = 2 << 20;
const DICTIONARY_BYTES: usize = 96 << 10;
/// The bytes of a dictionary that are taken from one place.
const SEGMENT_BYTES: usize = 512;

pub const CODEC: Codec = Codec {
    name: "zstd",
    is_block_codec: true,
    decode_time: |ratio| 0.5 + 2.0 * ratio,
    prepare: |_, profile| Some(method(profile, None)),
    train,
    read_model,
    decode: |body, ranges, scratch, out| {
        raw::decode_block(body, ranges, scratch, out, |frame, len, out| {
            decompress(frame, len, body.model(), out)
        })
    },
    ..Codec::DEFAULT
};

thread_local! {
    // A context is large and slow to make, so each thread keeps one of each.
    static COMPRESSOR: RefCell<Option<CCtx<'static>>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Option<DCtx<'static>>> = RefCell::default();
}

fn level(profile: Profile) -> i32 {
    match profile {
        Profile::Balanced => 1,
        Profile::Compact => 5,
    }
}

fn method(profile: Profile, dictionary: Option<CDict<'static>>) -> Arc<dyn Method> {
    Arc::new(Compressor(move |raw: &[u8], out: &mut Vec<u8>| {
        let Ok(mut end) = appender(out, zstd_safe::compress_bound(raw.len())) else { return false };
        let Some(mut context) = COMPRESSOR.take().or_else(CCtx::try_create) else { return false };
        let written = match &dictionary {
            Some(dictionary) => context.compress_using_cdict(&mut end, raw, dictionary),
            None => context.compress(&mut end, raw, level(profile)),
        };
        COMPRESSOR.set(Some(context));
        written.is_ok()
    }))
}

/// Makes a dictionary of segments from all over the text.
fn train(&Training { text, profile, .. }: &Training) -> Option<Trained> {
    if profile != Profile::Compact || text.data.len() < MIN_TRAINING_BYTES {
        return None;
    }
    let stride = text.data.len() / (DICTIONARY_BYTES / SEGMENT_BYTES);
    // The leading zero keeps zstd from taking the content for a dictionary in its own format.
    let mut content = vec![0];
    for part in text.data.chunks(stride) {
        content.extend(part.iter().take(SEGMENT_BYTES));
    }
    let dictionary = CDict::try_create(&content, level(profile))?;
    Some(Trained { method: method(profile, Some(dictionary)), model: content })
}

fn read_model(Input(content): Input) -> Result<Model> {
    ensure!(content.starts_with(&[0]), "a bad zstd dictionary");
    let dictionary = DDict::try_create(content);
    let dictionary = dictionary.ok_or_else(|| memory::out_of_memory("a zstd dictionary"))?;
    Ok(Model::new(dictionary.sizeof(), dictionary))
}

fn decompress(
    Input(frame): Input,
    len: usize,
    dictionary: Option<&DDict<'static>>,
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
