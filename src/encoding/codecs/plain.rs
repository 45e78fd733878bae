//! The values as they are, which any chunk falls back to.

use std::ops::Range;

use super::raw;
use crate::Result;
use crate::encoding::Values;
use crate::encoding::codec::{Body, Codec, Scratch, Source};

pub const CODEC: Codec = Codec { name: "plain", decode, ..Codec::DEFAULT };

pub fn write(source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) {
    raw::write_lengths(source, range.clone(), out);
    out.extend_from_slice(source.values.raw(range));
}

fn decode(
    mut body: Body,
    ranges: &[Range<usize>],
    scratch: &mut Scratch,
    out: &mut Values,
) -> Result<()> {
    let end = ranges[ranges.len() - 1].end;
    let raw_len = raw::read_lengths(&mut body, end, out, &mut scratch.offsets)?;
    raw::copy(body.input.take(raw_len)?, &scratch.offsets, ranges, out)
}
