//! Floats with noisy mantissas, such as weights and embeddings (after ALP-RD).
//!
//! Only the exponents have a pattern, so they go through [`Ints`] alone. The mantissas are packed
//! without the low zeros that all share, which is what is left of a narrower float, and with the
//! sign if any is negative.

use std::ops::Range;
use std::sync::Arc;

use crate::encoding::codec::{Body, Codec, Source};
use crate::encoding::ints::{IntWriter, Ints};
use crate::encoding::{Float, ValueType, Values};
use crate::error::ensure;
use crate::wire::Flat;
use crate::{Error, Result, kernel};

pub const CODEC: Codec = Codec {
    name: "split",
    suits: |value_type| matches!(value_type, ValueType::Float(_)),
    decode_time: |_| 0.03,
    prepare: |_, _| Some(Arc::new(write_range)),
    decode: |body, ranges, scratch, out| match out {
        Values::I16(floats) => decode(body, ranges, &mut scratch.codes, floats),
        Values::I32(floats) => decode(body, ranges, &mut scratch.codes, floats),
        Values::I64(floats) => decode(body, ranges, &mut scratch.codes, floats),
        _ => Err(Error::corrupt("no floats to split")),
    },
    ..Codec::DEFAULT
};

const fn sign_bit<T>() -> u32 {
    8 * size_of::<T>() as u32 - 1
}

const fn mantissa_mask<T: Float>() -> u64 {
    (1 << T::MANTISSA_BITS) - 1
}

const fn exponent_mask<T: Float>() -> u32 {
    (1 << (sign_bit::<T>() - T::MANTISSA_BITS)) - 1
}

fn write_range(source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
    match source.values {
        Values::I16(floats) => write(&floats[range], &mut source.ints, out),
        Values::I32(floats) => write(&floats[range], &mut source.ints, out),
        Values::I64(floats) => write(&floats[range], &mut source.ints, out),
        _ => return false,
    }
    true
}

fn write<T: Float>(values: &[T], ints: &mut IntWriter, out: &mut Vec<u8>) {
    let all =
        kernel::vectorized!(|| values.iter().fold(T::ZERO, |all, &value| all | value).low_bits());
    let zeros = all.trailing_zeros().min(T::MANTISSA_BITS);
    let kept = T::MANTISSA_BITS - zeros;
    // Inverted, so that the rare tiny values are the high outliers, which patch more cheaply.
    let mut exponents = Vec::new();
    kernel::append_map(&mut exponents, values, |value| {
        !(value.low_bits() >> T::MANTISSA_BITS) as u32 & exponent_mask::<T>()
    });
    let width = kept + (all >> sign_bit::<T>()) as u32;
    out.extend([zeros as u8, width as u8]);
    kernel::pack(values, width, out, move |value| {
        let bits = value.low_bits();
        (bits & mantissa_mask::<T>()) >> zeros | bits >> sign_bit::<T>() << kept
    });
    // Beside the mantissas, a bit less of exponent is worth much less time.
    ints.write_at_price(&exponents, 2.0, out);
}

fn decode<T: Float>(
    Body { mut input, len, .. }: Body,
    ranges: &[Range<usize>],
    exponents: &mut Vec<u32>,
    out: &mut Vec<T>,
) -> Result<()> {
    let zeros = u32::from(input.byte()?);
    ensure!(zeros <= T::MANTISSA_BITS, "more zeros than a mantissa has bits");
    let rest = Flat::read(&mut input, len)?;
    let ints = Ints::read(&mut input, len)?;
    for range in ranges {
        exponents.clear();
        ints.decode_narrow(range.clone(), exponents)?;
        rest.unpack_zip(range.start, exponents, out, move |rest, exponent| {
            let rest = T::from_bits(rest).shifted(zeros);
            let exponent = T::from_bits(u64::from(!exponent & exponent_mask::<T>()));
            let sign = rest.shifted(sign_bit::<T>() - T::MANTISSA_BITS).low_bits();
            let sign = T::from_bits(sign & 1 << sign_bit::<T>());
            sign | exponent.shifted(T::MANTISSA_BITS)
                | T::from_bits(rest.low_bits() & mantissa_mask::<T>())
        });
    }
    Ok(())
}
