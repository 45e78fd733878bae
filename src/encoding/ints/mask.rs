//! A bit for each integer, stored so that the set bits before any place can be counted in place.
//!
//! A sparse mask stores only its bytes that aren't zero, after a mask that says which those are. So a
//! bit that is seldom set costs much less than a bit.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::ensure;
use crate::wire::{Input, put_varint};
use crate::{Result, kernel};

/// Sparse masks within each other. With four, one byte stands for half a chunk.
const MAX_DEPTH: u8 = 4;
/// A sparse mask takes longer to decode, so it has to shrink to this.
const SPARSE_RATIO: f32 = 0.85;

/// The bits of the values that pass `test`.
#[inline]
pub fn bits_where<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> Vec<u8> {
    kernel::mask_where(values, values, |value, _| test(value))
}

/// Runs of equal values: a bit at the last value of each but the last, and the value of each.
pub struct RunEnds {
    pub bits: Vec<u8>,
    pub values: Vec<u32>,
}

impl RunEnds {
    /// There has to be a value.
    pub fn of(values: &[u32]) -> Self {
        let mut bits = kernel::mask_where(values, &values[1..], |value, next| value != next);
        bits.resize(values.len().div_ceil(8), 0);
        let mut runs = kernel::select(values, &bits);
        runs.push(values[values.len() - 1]);
        Self { bits, values: runs }
    }
}

/// About what `len` bits take as stored, if that many of them are `set` at random.
#[inline(always)]
pub fn estimate_bits(set: f32, len: f32) -> f32 {
    // A set bit costs about a byte at each level of nesting, until it shares those with others.
    lesser(lesser(16.0 * set, 5.5 * set + 0.15 * len), len)
}

/// Unlike [`f32::min`], which looks out for NaNs, this is one instruction.
#[inline(always)]
pub fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

pub fn write(bits: &[u8], out: &mut Vec<u8>) {
    write_nested(bits, MAX_DEPTH, out);
}

fn write_nested(bits: &[u8], depth: u8, out: &mut Vec<u8>) {
    let nonzero = bits_where(bits, |byte| byte != 0);
    let count = kernel::count_ones(&nonzero, bits.len());
    let sparse_bytes = count + nonzero.len() + 2;
    if depth == 0 || sparse_bytes as f32 >= SPARSE_RATIO * bits.len() as f32 {
        out.push(0);
        return out.extend_from_slice(bits);
    }
    put_varint(out, count as u64 + 1);
    kernel::for_each_where(bits, |byte| byte != 0, |at| out.push(bits[at]));
    write_nested(&nonzero, depth - 1, out);
}

pub struct Mask<'a> {
    bytes: &'a [u8],
    /// Which bytes those are, if not all.
    stored: Option<Box<Mask<'a>>>,
}

impl<'a> Mask<'a> {
    #[inline]
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        Self::read_nested(input, len, MAX_DEPTH)
    }

    fn read_nested(input: &mut Input<'a>, len: usize, depth: u8) -> Result<Self> {
        let byte_count = len.div_ceil(8);
        let Some(count) = input.count(byte_count + 1)?.checked_sub(1) else {
            return Ok(Self { bytes: input.take(byte_count)?, stored: None });
        };
        ensure!(depth > 0, "masks that nest too deep");
        let bytes = input.take(count)?;
        let stored = Self::read_nested(input, byte_count, depth - 1)?;
        ensure!(stored.rank(byte_count) == count, "a sparse mask with another number of bytes");
        Ok(Self { bytes, stored: Some(Box::new(stored)) })
    }

    /// The set bits before `end`.
    pub fn rank(&self, end: usize) -> usize {
        let Some(stored) = &self.stored else { return kernel::count_ones(self.bytes, end) };
        let whole_bytes = stored.rank(end / 8);
        let has_part = !end.is_multiple_of(8) && stored.get(end / 8);
        kernel::count_ones(self.bytes, 8 * whole_bytes + if has_part { end % 8 } else { 0 })
    }

    pub fn get(&self, index: usize) -> bool {
        let byte = match &self.stored {
            Some(stored) if !stored.get(index / 8) => return false,
            Some(stored) => stored.rank(index / 8),
            None => index / 8,
        };
        self.bytes[byte] >> (index % 8) & 1 == 1
    }

    /// The bits in `range`, from the first bit of a byte on. Any may follow them.
    pub fn bits(&self, range: Range<usize>) -> Cow<'a, [u8]> {
        let bytes = self.whole_bytes(range.start / 8..range.end.div_ceil(8));
        let shift = range.start % 8;
        if shift == 0 {
            return bytes;
        }
        let mut shifted = Vec::with_capacity(bytes.len());
        let join = move |low: u8, high: u8| (u16::from_le_bytes([low, high]) >> shift) as u8;
        kernel::append_zip(&mut shifted, &bytes, &bytes[1..], join);
        shifted.extend(bytes.last().map(|last| last >> shift));
        shifted.into()
    }

    fn whole_bytes(&self, range: Range<usize>) -> Cow<'a, [u8]> {
        let Some(stored) = &self.stored else { return self.bytes[range].into() };
        let mut bytes = vec![0; range.len()];
        let mut next = self.bytes[stored.rank(range.start)..].iter();
        let present = stored.bits(range.clone());
        for at in arrow_buffer::bit_iterator::BitIndexIterator::new(&present, 0, range.len()) {
            bytes[at] = next.next().copied().unwrap_or(0);
        }
        bytes.into()
    }
}
