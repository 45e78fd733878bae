//! Numbers as `base + factor * offset`, with the offsets stored as [`Ints`].

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::ToByteSlice;

use crate::encoding::codec::{Codec, Source};
use crate::encoding::ints::{IntWriter, Ints, Word};
use crate::encoding::{Number, ValueType, Values, min_max, with_numbers};
use crate::wire::Input;
use crate::{Error, Result, kernel};

pub const CODEC: Codec = Codec {
    name: "packed",
    suits: |value_type| value_type != ValueType::Bytes,
    decode_time: |_| 0.03,
    prepare: |_, _| Some(Arc::new(write_range)),
    decode: |mut body, ranges, _, out| {
        with_numbers!(out, out => {
                let packed = Packed::read(&mut body.input, body.len)?;
                ranges.iter().try_for_each(|range| packed.decode(range.clone(), out, std::convert::identity))
            },
            _ => Err(Error::corrupt("packed strings")),
        )
    },
    ..Codec::DEFAULT
};

fn write_range(source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
    with_numbers!(source.values, numbers => {
            let numbers = &numbers[range];
            let bounds = min_max(numbers, source.value_type.flip());
            source.bounds = Some(bounds.map(Number::to_i256));
            write(numbers, bounds, &mut source.ints, out)
        },
        _ => false,
    )
}

/// `base` and `max` are the least and the greatest value. Writes nothing and returns false if the
/// offsets would need more than 64 bits.
pub fn write<T: Number>(
    values: &[T],
    [base, max]: [T; 2],
    ints: &mut IntWriter,
    out: &mut Vec<u8>,
) -> bool {
    let span = max.sub_wrapping(base);
    let offset = move |value: T| value.sub_wrapping(base).low_bits();
    if T::from_bits(span.low_bits()) != span {
        let Some(factor) = decimal_factor(values, base, span) else { return false };
        let scaled = |value: &T| value.sub_wrapping(base).div_wrapping(factor).low_bits();
        write_header(base, factor, out);
        ints.write(&values.iter().map(scaled).collect::<Vec<u64>>(), out);
    } else if let Ok(span) = u32::try_from(span.low_bits()) {
        let mut offsets = Vec::new();
        kernel::append_map(&mut offsets, values, move |value| offset(value) as u32);
        let factor = T::from_bits(divide_out(&mut offsets, span));
        write_header(base, factor, out);
        ints.write_offsets(&offsets, origin(base, factor), out);
    } else {
        let mut offsets = Vec::new();
        kernel::append_map(&mut offsets, values, offset);
        let factor = divide_out(&mut offsets, span.low_bits());
        write_header(base, T::from_bits(factor), out);
        let origin = origin(base, T::from_bits(factor));
        if span.low_bits() / factor > u64::from(u32::MAX) {
            ints.write_offsets(&offsets, origin, out);
        } else {
            let narrow = Vec::from_iter(offsets.iter().map(|&offset| offset as u32));
            ints.write_offsets(&narrow, origin, out);
        }
    }
    true
}

/// The base, counted in factors.
fn origin<T: Number>(base: T, factor: T) -> i64 {
    base.div_wrapping(factor).to_i256().as_i128() as i64
}

fn write_header<T: Number>(base: T, factor: T, out: &mut Vec<u8>) {
    for number in [base, factor] {
        // Most are small, so the bytes that only extend the sign are left out.
        let bytes = number.to_byte_slice();
        let filler = if number < T::ZERO { 0xFF } else { 0 };
        let len = bytes.iter().rposition(|&byte| byte != filler).map_or(0, |last| last + 1);
        out.push(len as u8 | filler & 0x80);
        out.extend_from_slice(&bytes[..len]);
    }
}

#[inline]
fn read_number<T: Number>(input: &mut Input) -> Result<T> {
    let header = input.byte()?;
    let mut bytes = [if header & 0x80 == 0 { 0 } else { 0xFF }; 32];
    for (byte, &stored) in bytes.iter_mut().zip(input.take(usize::from(header & 0x7F))?) {
        *byte = stored;
    }
    T::read(&mut Input(&bytes))
}

/// The power of ten that brings wide decimals with many trailing zeros within 64 bits.
fn decimal_factor<T: Number>(values: &[T], base: T, span: T) -> Option<T> {
    if span < T::ZERO {
        return None;
    }
    let divides =
        |factor| values.iter().all(|v| v.sub_wrapping(base).mod_wrapping(factor).is_zero());
    let powers = std::iter::successors(Some(T::ONE), |p| p.mul_checked(T::from_bits(10)).ok());
    let factor = powers.take_while(|&factor| divides(factor)).last()?;
    let most = span.div_wrapping(factor);
    (T::from_bits(most.low_bits()) == most).then_some(factor)
}

/// Divides the offsets by the greatest common divisor of some of them, if it divides them all.
fn divide_out<W: Word>(offsets: &mut [W], span: W) -> u64 {
    let mut factor: u64 = span.into();
    for &offset in offsets.iter().step_by(offsets.len() / 32 + 1) {
        let mut rest: u64 = offset.into();
        while rest != 0 && factor != 1 {
            (factor, rest) = (rest, factor % rest);
        }
    }
    if factor <= 1 {
        return 1;
    }
    // Multiplying by the odd part's inverse divides exactly, and makes all non-multiples large.
    let zeros = factor.trailing_zeros();
    let most = W::of(span.into() / factor);
    let odd = factor >> zeros;
    let refine = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x)));
    let inverse = (0..5).fold(odd, refine);
    let divide = move |offset: W| W::of(offset.into().wrapping_mul(inverse)).rotate(zeros);
    kernel::vectorized!(|| {
        if offsets.iter().fold(W::default(), |max, &offset| max.max(divide(offset))) > most {
            return 1;
        }
        offsets.iter_mut().for_each(|offset| *offset = divide(*offset));
        factor
    })
}

pub struct Packed<'a, T> {
    base: T,
    factor: T,
    offsets: Ints<'a>,
}

impl<'a, T: Number> Packed<'a, T> {
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let base = read_number(input)?;
        let factor = read_number(input)?;
        Ok(Self { base, factor, offsets: Ints::read(input, len)? })
    }

    /// Appends `map` of the values in `range`.
    pub fn decode<U: Copy>(
        &self,
        range: Range<usize>,
        out: &mut Vec<U>,
        map: impl Fn(T) -> U + Copy,
    ) -> Result<()> {
        let Self { base, factor, .. } = *self;
        if factor == T::ONE {
            self.offsets.decode(range, out, move |at| map(base.add_wrapping(T::from_bits(at))))
        } else {
            let scale = move |at| map(base.add_wrapping(T::from_bits(at).mul_wrapping(factor)));
            self.offsets.decode(range, out, scale)
        }
    }
}
