//! The smallest parts of the stored form: bytes, varints and flat arrays of packed numbers.

use std::ops::Range;

use crate::error::ensure;
use crate::{Error, Result, kernel};

/// Bytes from a file, read from the front. Running out of them is an error.
#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a [u8]);

#[cold]
fn cut_short() -> Error {
    Error::corrupt("the data ends too soon")
}

impl<'a> Input<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(cut_short)
    }

    /// Skips `len` bytes, and returns them with all that follows, as [`kernel::unpack`] likes them.
    #[inline]
    pub fn take_packed(&mut self, len: usize) -> Result<&'a [u8]> {
        let all = self.0;
        self.take(len).map(|_| all)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::corrupt("a varint is too long"))
    }

    /// A varint that counts something, of which there may be at most `most`.
    #[inline]
    pub fn count(&mut self, most: usize) -> Result<usize> {
        let count = self.varint()?;
        ensure!(count <= most as u64, "a count of {count} where at most {most} can be");
        Ok(count as usize)
    }
}

pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// The bits that `value` needs.
#[inline(always)]
pub fn bit_width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// Numbers packed at one width: a byte for the width, then the bits.
#[derive(Clone, Copy, Default)]
pub struct Flat<'a> {
    packed: &'a [u8],
    width: u32,
}

impl<'a> Flat<'a> {
    pub fn write<T: Copy + Into<u64>>(values: &[T], out: &mut Vec<u8>) {
        let width = bit_width(values.iter().fold(0, |all, &value| all | value.into()));
        out.push(width as u8);
        kernel::pack(values, width, out, T::into);
    }

    #[inline]
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let width = u32::from(input.byte()?);
        ensure!(width <= 64, "a width of {width} bits");
        Ok(Self { packed: input.take_packed(kernel::packed_len(len, width))?, width })
    }

    /// Each byte as a number.
    pub fn of_bytes(packed: &'a [u8]) -> Self {
        Self { packed, width: 8 }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.packed
    }

    #[inline]
    pub fn get(&self, index: usize) -> u64 {
        kernel::unpack_one(self.packed, self.width, index)
    }

    /// Appends the low 32 bits of the numbers in `range`.
    pub fn unpack(&self, range: Range<usize>, out: &mut Vec<u32>) {
        self.unpack_map(range, out, |value| value as u32);
    }

    #[inline]
    pub fn unpack_map<T>(
        &self,
        range: Range<usize>,
        out: &mut Vec<T>,
        map: impl Fn(u64) -> T + Copy,
    ) {
        kernel::unpack(self.packed, self.width, range, out, map);
    }

    /// See [`kernel::unpack_zip`].
    #[inline]
    pub fn unpack_zip<S: Copy, T>(
        &self,
        first: usize,
        others: &[S],
        out: &mut Vec<T>,
        map: impl Fn(u64, S) -> T + Copy,
    ) {
        kernel::unpack_zip(self.packed, self.width, first, others, out, map);
    }
}

/// Reads a count and a flat array of that many places, which have to ascend and be below `bound`.
pub fn read_places(input: &mut Input, bound: usize) -> Result<Vec<u32>> {
    let count = input.count(bound)?;
    let mut places = Vec::new();
    Flat::read(input, count)?.unpack(0..count, &mut places);
    let pairs = places.iter().zip(places.get(1..).unwrap_or_default());
    let ascend = pairs.fold(true, |ascend, (a, b)| ascend & (a < b));
    let fit = places.last().is_none_or(|&last| (last as usize) < bound);
    ensure!(ascend && fit, "places that are out of order");
    Ok(places)
}

pub fn put_places(out: &mut Vec<u8>, places: &[u32]) {
    put_varint(out, places.len() as u64);
    Flat::write(places, out);
}
