//! Floats that are decimals in disguise, as integer digits and a power of ten (after ALP).
//!
//! Dividing by the power gives back every short decimal that was parsed from text, so one exponent
//! does what takes ALP two. Multiplying by its inverse gives back scaled sensor counts. A value that
//! doesn't come back bit for bit is stored whole, as an exception.

use std::ops::Range;

use arrow_buffer::ToByteSlice;

use super::ints::IntWriter;
use super::packed::{self, Packed};
use super::{Float, min_max};
use crate::error::ensure;
use crate::wire::{Input, put_places, read_places};
use crate::{Result, kernel};

const MAX_EXPONENT: u8 = 18;
const MULTIPLY: u8 = 0x80;
/// Adding this leaves an integer of up to 51 bits in a float's low bits, which converts and rounds
/// with instructions that every SIMD set has.
const MAGIC: f64 = (3u64 << 51) as f64;

/// An exponent of ten, and whether to multiply by its inverse, as stored.
#[derive(Clone, Copy)]
pub struct Scale(u8);

impl Scale {
    fn power(self) -> f64 {
        10u64.pow(u32::from(self.0 & !MULTIPLY)) as f64
    }

    /// The scale that stores `sample` in the fewest bits, unless most would be exceptions.
    pub fn choose<T: Float>(sample: &[T]) -> Option<Self> {
        let few: Vec<T> = sample.iter().copied().step_by(sample.len() / 128 + 1).collect();
        let scales = (0..=MAX_EXPONENT).flat_map(|e| [Self(e), Self(e | MULTIPLY)]);
        let (mut best, mut best_bits) = (None, usize::MAX);
        for scale in scales {
            let digit_bits = few.len() * usize::from(scale.0 & !MULTIPLY) * 10 / 3;
            if digit_bits >= best_bits {
                break;
            }
            let exceptions = scale.encode(&few).1.len();
            let bits = digit_bits + exceptions * (16 + 8 * size_of::<T>());
            if bits < best_bits && exceptions <= few.len() / 2 {
                (best, best_bits) = (Some(scale), bits);
            }
        }
        best
    }

    /// The digits of each value, and the places of the exceptions.
    fn encode<T: Float>(self, values: &[T]) -> (Vec<i64>, Vec<u32>) {
        let (power, mut digits, mut misses) = (self.power(), Vec::new(), Vec::new());
        kernel::append_map(&mut digits, values, move |value| {
            let scaled = value.to_f64() * power;
            // The bits of a NaN that comes of arithmetic depend on the CPU.
            let scaled = if scaled.abs() < MAGIC / 4.0 { scaled } else { 0.0 };
            (scaled + MAGIC).to_bits().wrapping_sub(MAGIC.to_bits()) as i64
        });
        let (multiply, inverse) = (self.0 & MULTIPLY != 0, 1.0 / power);
        kernel::append_zip(&mut misses, values, &digits, move |value, digits| {
            let digits = to_f64(digits);
            value != T::from_f64(if multiply { digits * inverse } else { digits / power })
        });
        let mut places = Vec::new();
        kernel::for_each_where(&misses, |missed| missed, |at| places.push(at as u32));
        (digits, places)
    }
}

#[inline(always)]
fn to_f64(digits: i64) -> f64 {
    f64::from_bits(MAGIC.to_bits().wrapping_add(digits as u64)) - MAGIC
}

pub fn write<T: Float>(values: &[T], scale: Scale, ints: &mut IntWriter, out: &mut Vec<u8>) {
    let (mut digits, places) = scale.encode(values);
    out.push(scale.0);
    put_places(out, &places);
    // An exception borrows a neighbour's digits, so that it widens nothing.
    let first_good = (0..).zip(&places).take_while(|&(at, &place)| at == place).count();
    for place in places.iter().map(|&place| place as usize) {
        out.extend_from_slice(values[place].to_byte_slice());
        let neighbour = if place < first_good { first_good } else { place - 1 };
        digits[place] = digits.get(neighbour).copied().unwrap_or(0);
    }
    packed::write(&digits, min_max(&digits, 0), ints, out);
}

pub fn decode<T: Float>(
    mut input: Input,
    len: usize,
    ranges: &[Range<usize>],
    out: &mut Vec<T>,
) -> Result<()> {
    let scale = Scale(input.byte()?);
    ensure!(scale.0 & !MULTIPLY <= MAX_EXPONENT, "a decimal exponent out of range");
    let places = read_places(&mut input, len)?;
    let exceptions = input.take(places.len() * size_of::<T>())?;
    let rank = |bound: usize| places.partition_point(|&place| (place as usize) < bound);
    let digits = Packed::<i64>::read(&mut input, len)?;
    let (power, inverse) = (scale.power(), 1.0 / scale.power());
    for range in ranges {
        let filled = out.len();
        if scale.0 & MULTIPLY == 0 {
            digits.decode(range.clone(), out, move |digits| T::from_f64(to_f64(digits) / power))?;
        } else {
            digits
                .decode(range.clone(), out, move |digits| T::from_f64(to_f64(digits) * inverse))?;
        }
        for index in rank(range.start)..rank(range.end) {
            let at = places[index] as usize - range.start;
            out[filled + at] = T::read(&mut Input(&exceptions[index * size_of::<T>()..]))?;
        }
    }
    Ok(())
}
