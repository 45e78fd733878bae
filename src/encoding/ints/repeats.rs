//! Sequences of integers that come back, as a Zstandard frame of their low bytes.

use std::ops::Range;

use crate::encoding::zstd_frame;
use crate::error::ensure;
use crate::wire::{Flat, Input, bit_width};
use crate::{Result, kernel};

pub fn write(values: &[u32], level: i32, out: &mut Vec<u8>) -> bool {
    let bytes = bit_width(values.iter().fold(1, |all, &value| all | value).into()).div_ceil(8);
    let mut packed = Vec::new();
    kernel::pack(values, 8 * bytes, &mut packed, u64::from);
    out.push(bytes as u8);
    zstd_frame::compress(&packed, level, None, out)
}

/// The values in `range`, of `len` in all.
pub fn decode(mut input: Input, len: usize, range: Range<usize>) -> Result<Vec<u32>> {
    let bytes = input.byte()?;
    ensure!((1..=4).contains(&bytes), "integers of {bytes} bytes");
    let mut flat = vec![8 * bytes];
    zstd_frame::decompress(input.0, len * usize::from(bytes), None, &mut flat)?;
    let mut values = Vec::new();
    Flat::read(&mut Input(&flat), len)?.unpack(range, &mut values);
    Ok(values)
}
