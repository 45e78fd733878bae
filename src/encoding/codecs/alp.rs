//! Floats that are decimals in disguise, as integer digits and a power of ten (after ALP).
//!
//! Dividing by the power gives back every short decimal that was parsed from text, so one exponent
//! does what takes ALP two. Multiplying by its inverse gives back scaled sensor counts. A value that
//! doesn't come back bit for bit is stored whole, as an exception.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::ToByteSlice;

use super::packed::{self, Packed};
use crate::encoding::codec::{Body, Codec, Method, Source};
use crate::encoding::ints::IntWriter;
use crate::encoding::{Float, ValueType, Values, min_max};
use crate::error::ensure;
use crate::wire::{Input, put_places, read_places};
use crate::{Error, Result, kernel};

pub const CODEC: Codec = Codec {
    name: "alp",
    suits: |value_type| matches!(value_type, ValueType::Float(4 | 8)),
    decode_time: |_| 0.03,
    prepare: |sample, _| Some(Arc::new(Scale::for_values(sample)?)),
    decode: |body, ranges, _, out| match out {
        Values::I32(floats) => decode(body, ranges, floats),
        Values::I64(floats) => decode(body, ranges, floats),
        _ => Err(Error::corrupt("no floats for ALP")),
    },
    ..Codec::DEFAULT
};

pub const MAX_EXPONENT: u8 = 18;
const MULTIPLY: u8 = 0x80;
/// Adding this leaves an integer of up to 51 bits in a float's low bits, which converts and rounds
/// with instructions that every SIMD set has.
const MAGIC: f64 = (3u64 << 51) as f64;

/// An exponent of ten, and whether to multiply by its inverse, as stored.
#[derive(Clone, Copy)]
pub struct Scale(u8);

impl Scale {
    pub fn dividing(exponent: u8) -> Self {
        Self(exponent)
    }

    pub fn for_values(sample: &Values) -> Option<Self> {
        match sample {
            Values::I32(floats) => Self::choose(floats),
            Values::I64(floats) => Self::choose(floats),
            _ => None,
        }
    }

    pub fn exponent(self) -> u8 {
        self.0 & !MULTIPLY
    }

    fn power(self) -> f64 {
        10u64.pow(self.exponent().into()) as f64
    }

    /// The scale that stores `sample` in the fewest bits, unless most would be exceptions.
    fn choose<T: Float>(sample: &[T]) -> Option<Self> {
        let few: Vec<T> = sample.iter().copied().step_by(sample.len() / 128 + 1).collect();
        let mut best = None;
        let mut best_bits = usize::MAX;
        for scale in (0..=MAX_EXPONENT).flat_map(|e| [Self(e), Self(e | MULTIPLY)]) {
            let digit_bits = few.len() * usize::from(scale.exponent()) * 10 / 3;
            if digit_bits >= best_bits {
                break;
            }
            let exceptions = scale.exceptions(&few, &scale.digits(&few)).len();
            let bits = digit_bits + exceptions * (16 + 8 * size_of::<T>());
            if bits < best_bits && exceptions <= few.len() / 2 {
                best = Some(scale);
                best_bits = bits;
            }
        }
        best
    }

    fn digits<T: Float>(self, values: &[T]) -> Vec<i64> {
        let power = self.power();
        let mut digits = Vec::new();
        kernel::append_map(&mut digits, values, move |value| round(value.to_f64() * power));
        digits
    }

    /// The places of the values that their digits don't give back.
    fn exceptions<T: Float>(self, values: &[T], digits: &[i64]) -> Vec<u32> {
        let power = self.power();
        let inverse = 1.0 / power;
        let multiplies = self.0 & MULTIPLY != 0;
        let mut misses = Vec::new();
        kernel::append_zip(&mut misses, values, digits, move |value, digits| {
            let digits = to_f64(digits);
            value != T::from_f64(if multiplies { digits * inverse } else { digits / power })
        });
        let mut places = Vec::new();
        kernel::for_each_where(&misses, |missed| missed, |at| places.push(at as u32));
        places
    }
}

impl Method for Scale {
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        match source.values {
            Values::I32(floats) => write(&floats[range], *self, &[], &mut source.ints, out),
            Values::I64(floats) => write(&floats[range], *self, &[], &mut source.ints, out),
            _ => false,
        }
    }
}

/// The nearest integer, with ties to even. A NaN, or a float of 3 * 2^49 or more in size, gives 0.
#[inline(always)]
pub fn round(float: f64) -> i64 {
    // The bits of a NaN that comes of arithmetic depend on the CPU.
    let float = if float.abs() < MAGIC / 4.0 { float } else { 0.0 };
    (float + MAGIC).to_bits().wrapping_sub(MAGIC.to_bits()) as i64
}

#[inline(always)]
fn to_f64(digits: i64) -> f64 {
    f64::from_bits(MAGIC.to_bits().wrapping_add(digits as u64)) - MAGIC
}

/// If there are `predictions`, the digits are stored less those.
pub fn write<T: Float>(
    values: &[T],
    scale: Scale,
    predictions: &[i64],
    ints: &mut IntWriter,
    out: &mut Vec<u8>,
) -> bool {
    let mut digits = scale.digits(values);
    let places = scale.exceptions(values, &digits);
    for (digits, predicted) in digits.iter_mut().zip(predictions) {
        *digits = digits.wrapping_sub(*predicted);
    }
    out.push(scale.0);
    put_places(out, &places);
    // An exception borrows a neighbour's digits, so that it widens nothing.
    let first_good = (0..).zip(&places).take_while(|&(at, &place)| at == place).count();
    for place in places.iter().map(|&place| place as usize) {
        out.extend_from_slice(values[place].to_byte_slice());
        let neighbour = if place < first_good { first_good } else { place - 1 };
        digits[place] = digits.get(neighbour).copied().unwrap_or(0);
    }
    packed::write(&digits, min_max(&digits, 0), ints, out)
}

pub fn decode<T: Float>(body: Body, ranges: &[Range<usize>], out: &mut Vec<T>) -> Result<()> {
    let Body { mut input, len, mut predictions, .. } = body;
    let scale = Scale(input.byte()?);
    ensure!(scale.exponent() <= MAX_EXPONENT, "a decimal exponent out of range");
    let places = read_places(&mut input, len)?;
    let exceptions = input.take(places.len() * size_of::<T>())?;
    let rank = |bound: usize| places.partition_point(|&place| (place as usize) < bound);
    let digits = Packed::<i64>::read(&mut input, len)?;
    let power = scale.power();
    let inverse = 1.0 / power;
    for range in ranges {
        let filled = out.len();
        if let Some(predicted) = predictions.split_off(..range.len()) {
            let mut residuals = Vec::new();
            digits.decode(range.clone(), &mut residuals, std::convert::identity)?;
            ensure!(scale.0 & MULTIPLY == 0, "residuals with a scale that multiplies");
            kernel::append_zip(out, &residuals, predicted, move |residual, predicted| {
                T::from_f64(to_f64(residual.wrapping_add(predicted)) / power)
            });
        } else if scale.0 & MULTIPLY == 0 {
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
