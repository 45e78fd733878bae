//! Values as their own bytes, after the lengths of strings. Block codecs compress those bytes.

use std::ops::Range;

use crate::encoding::codec::{Body, Method, Scratch, Source};
use crate::encoding::ints::IntOptions;
use crate::encoding::{ByteValues, Values, lengths, with_numbers};
use crate::error::ensure;
use crate::wire::Input;
use crate::{Result, kernel, memory};

pub fn write_lengths(source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) {
    if let Values::Bytes(strings) = source.values {
        lengths::write(&strings.offsets[range.start..=range.end], &mut source.ints, out);
    }
}

/// Reads the bounds of the first `count` values, if they are strings. Returns the bytes of those values.
pub fn read_lengths(
    body: &mut Body,
    count: usize,
    like: &Values,
    offsets: &mut Vec<u32>,
) -> Result<usize> {
    let Values::Bytes(_) = like else { return Ok(body.len * like.width()) };
    lengths::read(&mut body.input, body.len, count, offsets)?;
    let total = offsets[count] as usize;
    ensure!(total <= body.max_bytes, "strings longer than their chunk says");
    Ok(total)
}

/// Appends some ranges of the values whose bytes are `raw`.
pub fn copy(raw: &[u8], offsets: &[u32], ranges: &[Range<usize>], out: &mut Values) -> Result<()> {
    let width = out.width();
    for range in ranges {
        with_numbers!(out,
            numbers => kernel::append_bytes(numbers, &raw[range.start * width..range.end * width]),
            Values::Bytes(strings) => {
                memory::reserve(&mut strings.data, (offsets[range.end] - offsets[range.start]) as usize)?;
                strings.extend(&offsets[range.start..=range.end], raw);
            }
            Values::Absent(count) => *count += range.len(),
        );
    }
    Ok(())
}

/// The method of a block codec, given its function that appends a block or returns false.
pub struct Compressor<F>(pub F);

impl<F: Fn(&[u8], &mut Vec<u8>) -> bool + Send + Sync> Method for Compressor<F> {
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        let raw = source.values.raw(range.clone());
        write_lengths(source, range, out);
        let start = out.len();
        let least_gain = raw.len() / if source.ints.options.pco { 128 } else { 20 };
        self.0(raw, out) && out.len() - start + least_gain < raw.len()
    }

    fn measure(&self, blocks: &ByteValues, _: IntOptions) -> Option<usize> {
        let mut out = Vec::new();
        blocks.iter().all(|block| self.0(block, &mut out)).then_some(out.len())
    }
}

/// Decodes a block codec's body. `decompress` appends exactly the given number of bytes, or fails.
pub fn decode_block(
    mut body: Body,
    ranges: &[Range<usize>],
    scratch: &mut Scratch,
    out: &mut Values,
    decompress: impl FnOnce(Input, usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let count = body.len;
    let raw_len = read_lengths(&mut body, count, out, &mut scratch.offsets)?;
    if let Values::Bytes(strings) = out
        && ranges[0].len() == count
    {
        let start = strings.data.len() as u32;
        decompress(body.input, raw_len, &mut strings.data)?;
        let shifted = move |end: u32| end.wrapping_add(start);
        kernel::append_map(&mut strings.offsets, &scratch.offsets[1..], shifted);
        return Ok(());
    }
    scratch.bytes.clear();
    decompress(body.input, raw_len, &mut scratch.bytes)?;
    copy(&scratch.bytes, &scratch.offsets, ranges, out)
}
