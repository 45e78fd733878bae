//! One LZ4 block for each chunk.

use std::sync::Arc;

use lz4_flex::block;

use super::raw::{self, Compressor};
use crate::encoding::codec::Codec;
use crate::error::ensure;
use crate::wire::Input;
use crate::{Result, memory};

pub const CODEC: Codec = Codec {
    name: "lz4",
    is_block_codec: true,
    // It is fastest on long matches and on long literals.
    decode_time: |ratio| 0.3 + 0.8 * ratio.min(1.0 - ratio).max(0.0),
    prepare: |_, _| Some(Arc::new(Compressor(compress))),
    decode: |body, ranges, scratch, out| raw::decode_block(body, ranges, scratch, out, decompress),
    ..Codec::DEFAULT
};

fn compress(raw: &[u8], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    out.resize(start + block::get_maximum_output_size(raw.len()), 0);
    let written = block::compress_into(raw, &mut out[start..]).ok();
    out.truncate(start + written.unwrap_or(0));
    written.is_some()
}

fn decompress(block: Input, len: usize, out: &mut Vec<u8>) -> Result<()> {
    ensure!(len / 255 <= block.0.len(), "an LZ4 block is too short for its values");
    let start = out.len();
    memory::reserve(out, len)?;
    out.resize(start + len, 0);
    let written = block::decompress_into(block.0, &mut out[start..]).ok();
    ensure!(written == Some(len), "an LZ4 block doesn't hold its values");
    Ok(())
}
