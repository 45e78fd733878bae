//! Values of `width` bits each, end to end, least significant bit first.
//!
//! Unlike the interleaved layouts of the `bitpacking` crate, this one has any length, starts at any
//! value, is the same on every CPU, and unpacks straight into the final type.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::vectorized;
use super::vectors::{MAX_LANES, Vectors, with_vectors};

/// The bytes that `count` values take, or more than any slice has if their bits can't be counted.
#[inline]
pub fn packed_len(count: usize, width: u32) -> usize {
    count.checked_mul(width as usize).map_or(usize::MAX, |bits| bits.div_ceil(8))
}

#[inline(always)]
pub(super) fn low_bits(width: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - width)
}

/// The value at `index`, for a `width` of at most 64. Bits past the end of `packed` are zero.
#[inline(always)]
pub fn unpack_one(packed: &[u8], width: u32, index: usize) -> u64 {
    let Some(bit) = index.checked_mul(width as usize) else { return 0 };
    let rest = packed.get(bit / 8..).unwrap_or_default();
    let bits = match rest.first_chunk() {
        Some(word) if width <= 57 => u64::from_le_bytes(*word) >> (bit % 8),
        _ => {
            let word = rest.iter().take(9).rfold(0, |word, &byte| word << 8 | u128::from(byte));
            (word >> (bit % 8)) as u64
        }
    };
    bits & low_bits(width)
}

/// Appends `map` of the values in `range`.
///
/// Let `packed` run on past those values where it can: loads are wider than a value, and those
/// that would cross its end take a slower path.
#[inline]
pub fn unpack<T>(
    packed: &[u8],
    width: u32,
    range: Range<usize>,
    out: &mut Vec<T>,
    map: impl Fn(u64) -> T + Copy,
) {
    let nothing = vec![(); range.len()];
    unpack_zip(packed, width, range.start, &nothing, out, move |value, ()| map(value));
}

/// Appends `map` of each of `others` and a value, from the `first` value on.
#[inline]
pub fn unpack_zip<S: Copy, T>(
    packed: &[u8],
    width: u32,
    first: usize,
    others: &[S],
    out: &mut Vec<T>,
    map: impl Fn(u64, S) -> T + Copy,
) {
    let count = others.len();
    out.reserve(count);
    let slots = &mut out.spare_capacity_mut()[..count];
    if width == 0 {
        vectorized!(move || {
            slots.iter_mut().zip(others).for_each(|(slot, &other)| _ = slot.write(map(0, other)));
        });
    } else {
        let done = match count >= 8 && fits_lanes(width) {
            true => with_vectors!(|vectors| unpack_in_vectors(
                vectors, packed, width, first, others, slots, map
            )),
            false => None,
        };
        done.unwrap_or_else(|| unpack_portable(packed, width, first, others, slots, map));
    }
    // SAFETY: each path wrote all `count` slots after the old length.
    unsafe { out.set_len(out.len() + count) };
}

#[inline(never)]
fn unpack_portable<S: Copy, T>(
    packed: &[u8],
    width: u32,
    first: usize,
    others: &[S],
    slots: &mut [MaybeUninit<T>],
    map: impl Fn(u64, S) -> T,
) {
    let mask = low_bits(width);
    let step = width as usize;
    let end_bit = first.checked_add(slots.len()).and_then(|end| end.checked_mul(step));
    let in_reach = end_bit.is_some_and(|end_bit| end_bit / 8 + 8 <= packed.len());
    if width <= 57 && in_reach {
        for (at, (slot, &other)) in slots.iter_mut().zip(others).enumerate() {
            let bit = (first + at) * step;
            // SAFETY: `bit` is at most `end_bit`, which didn't overflow and has 8 bytes after it.
            let word = unsafe { packed.as_ptr().add(bit / 8).cast::<u64>().read_unaligned() };
            slot.write(map(word >> (bit % 8) & mask, other));
        }
    } else {
        for (at, (slot, &other)) in slots.iter_mut().zip(others).enumerate() {
            slot.write(map(unpack_one(packed, width, first.saturating_add(at)), other));
        }
    }
}

/// Whether every value lies within four bytes. Those of an even width start at even bits only.
#[inline]
fn fits_lanes(width: u32) -> bool {
    matches!(width, 1..=26 | 28 | 32)
}

#[inline(always)]
fn unpack_in_vectors<const N: usize, S: Copy, T>(
    vectors: impl Vectors<N>,
    packed: &[u8],
    width: u32,
    first: usize,
    others: &[S],
    slots: &mut [MaybeUninit<T>],
    map: impl Fn(u64, S) -> T + Copy,
) {
    let first_bit = first.saturating_mul(width as usize);
    let mut packed = packed.get(first_bit / 8..).unwrap_or_default();
    // A group takes whole bytes, so each starts at the same bit of one.
    let group_bytes = N / 8 * width as usize;
    let unpack = vectors.unpacker(first_bit as u32 % 8, width);
    let in_reach = packed.len().checked_sub(4 * N).map_or(0, |last| last / group_bytes + 1);
    let groups = in_reach.min(slots.len() / N);
    let (whole, rest) = slots.split_at_mut(groups * N);
    let mut group = packed.as_ptr();
    // A group of the others is loaded whole. The compiler can't tell that no store changes it.
    for (slots, &others) in whole.as_chunks_mut::<N>().0.iter_mut().zip(others.as_chunks::<N>().0) {
        super::prefetch_after(slots);
        // SAFETY: each group that is in reach has the bytes of a vector from its start on.
        let lanes = unpack(unsafe { &*group.cast() });
        for lane in 0..N {
            slots[lane].write(map(lanes[lane].into(), others[lane]));
        }
        group = group.wrapping_add(group_bytes);
    }
    // What is left lies within the bytes of one vector, which a padded copy makes safe to load.
    let mut padded = [0; 8 * MAX_LANES];
    packed = packed.get(groups * group_bytes..).unwrap_or_default();
    if packed.len() < 4 * N && !rest.is_empty() {
        padded[..packed.len()].copy_from_slice(packed);
        packed = &padded;
    }
    for (slots, others) in rest.chunks_mut(N).zip(others[groups * N..].chunks(N)) {
        let bytes = packed.as_chunks().0.first_chunk().unwrap_or(&[[0; 4]; N]);
        for ((slot, &other), value) in slots.iter_mut().zip(others).zip(unpack(bytes)) {
            slot.write(map(value.into(), other));
        }
        packed = packed.get(group_bytes..).unwrap_or_default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{on_each_path, pack};

    fn pack_bit_by_bit(values: &[u64], width: u32) -> Vec<u8> {
        let mut bytes = vec![0; (values.len() * width as usize).div_ceil(8)];
        let bits = values.iter().flat_map(|value| (0..width).map(move |bit| value >> bit & 1));
        for (at, bit) in bits.enumerate() {
            bytes[at / 8] |= (bit as u8) << (at % 8);
        }
        bytes
    }

    #[test]
    fn every_width_and_range_agrees_with_a_bit_by_bit_twin() {
        let noise: Vec<u64> = (1..=603u64).map(|i| i.wrapping_mul(0x9E37_79B9_7F4A_7C15)).collect();
        on_each_path(|| {
            for width in 0..=64 {
                let mut packed = Vec::new();
                pack(&noise, width, &mut packed, |value| value);
                assert_eq!(packed, pack_bit_by_bit(&noise, width), "width {width}");
                for start in 0..10 {
                    for end in [start, start + 1, 100, 603] {
                        let mut got = Vec::new();
                        unpack(&packed, width, start..end, &mut got, |value| value);
                        let mask = ((1u128 << width) - 1) as u64;
                        let want = noise[start..end].iter().map(|value| value & mask);
                        assert!(got.into_iter().eq(want), "width {width}, {start}..{end}");
                    }
                }
            }
        });
    }

    #[test]
    fn any_number_of_values_is_packed_after_what_is_there() {
        let noise: Vec<u64> = (1..=257u64).map(|i| i.wrapping_mul(0x9E37_79B9_7F4A_7C15)).collect();
        on_each_path(|| {
            for width in 0..=33 {
                for len in (0..=17).chain(255..=257) {
                    let mut packed = vec![7];
                    pack(&noise[..len], width, &mut packed, |value| value);
                    assert_eq!(packed, [vec![7], pack_bit_by_bit(&noise[..len], width)].concat());
                }
            }
        });
    }

    #[test]
    fn values_past_the_end_are_zero_even_where_their_bit_numbers_overflow() {
        let packed = [0xFF; 256];
        on_each_path(|| {
            for width in 1..=64 {
                let last_countable = usize::MAX / width as usize;
                for count in [1, 15, 16, 40] {
                    let firsts =
                        [2048, last_countable - count / 2, 1 << (usize::BITS - 1), usize::MAX];
                    for first in firsts {
                        let mut got = Vec::new();
                        unpack_zip(&packed, width, first, &vec![(); count], &mut got, |it, ()| it);
                        assert_eq!(got, vec![0; count], "width {width}, from {first}");
                        assert_eq!(unpack_one(&packed, width, first), 0);
                    }
                }
            }
        });
    }

    #[test]
    fn a_length_that_overflows_fits_in_no_slice() {
        assert_eq!(packed_len(3, 3), 2);
        assert_eq!(packed_len(usize::MAX / 64 + 1, 64), usize::MAX);
    }
}
