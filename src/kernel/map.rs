//! Element-wise loops that vectorize, and write to a vector without zeroing it first.

use arrow_buffer::ArrowNativeType;

use super::vectorized;

/// Appends the whole numbers that these are the bytes of, at any alignment.
#[inline]
pub fn append_bytes<T: ArrowNativeType>(out: &mut Vec<T>, bytes: &[u8]) {
    let count = bytes.len() / size_of::<T>();
    out.reserve(count);
    let target = out.spare_capacity_mut().as_mut_ptr().cast::<u8>();
    // SAFETY: there is capacity for `count` numbers, and any bytes are a valid one of an Arrow type.
    unsafe {
        bytes.as_ptr().copy_to_nonoverlapping(target, count * size_of::<T>());
        out.set_len(out.len() + count);
    }
}

/// Appends `map` of each value.
#[inline]
pub fn append_map<S: Copy, T>(out: &mut Vec<T>, values: &[S], mut map: impl FnMut(S) -> T) {
    append_zip(
        out,
        values,
        values,
        #[inline(always)]
        move |value, _| map(value),
    );
}

/// Appends `map` of each pair, up to the end of the shorter slice.
#[inline]
pub fn append_zip<A: Copy, B: Copy, T>(
    out: &mut Vec<T>,
    left: &[A],
    right: &[B],
    mut map: impl FnMut(A, B) -> T,
) {
    let count = left.len().min(right.len());
    out.reserve(count);
    let slots = &mut out.spare_capacity_mut()[..count];
    vectorized!(move || {
        let (groups, rest) = slots.as_chunks_mut::<32>();
        let done = 32 * groups.len();
        for ((slots, left), right) in
            groups.iter_mut().zip(left.as_chunks::<32>().0).zip(right.as_chunks::<32>().0)
        {
            super::prefetch_after(slots);
            let inputs = left.as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0);
            // Eight are loaded before any is stored. The compiler can't tell that no store changes
            // an input, and would otherwise go one by one.
            for (slots, (&left, &right)) in slots.as_chunks_mut::<8>().0.iter_mut().zip(inputs) {
                for lane in 0..8 {
                    slots[lane].write(map(left[lane], right[lane]));
                }
            }
        }
        for ((slot, &a), &b) in rest.iter_mut().zip(&left[done..]).zip(&right[done..]) {
            slot.write(map(a, b));
        }
    });
    // SAFETY: the loops wrote the `count` slots after the old length.
    unsafe { out.set_len(out.len() + count) };
}

/// Calls `found` with the index of each value that passes `test`, which few should.
#[inline]
pub fn for_each_where<T: Copy>(
    values: &[T],
    test: impl Fn(T) -> bool,
    mut found: impl FnMut(usize),
) {
    for (start, group) in (0..).step_by(64).zip(values.chunks(64)) {
        let mut passed = test_bits(group, &test);
        while passed != 0 {
            found(start + passed.trailing_zeros() as usize);
            passed &= passed - 1;
        }
    }
}

/// One bit for each of up to 64 values: whether it passes `test`.
#[inline]
pub fn test_bits<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> u64 {
    vectorized!(|| test_pairs(values, values, |value, _| test(value)))
}

/// A bit for each pair, up to the end of the shorter slice: whether it passes `test`.
#[inline]
pub fn mask_where<T: Copy>(left: &[T], right: &[T], test: impl Fn(T, T) -> bool) -> Vec<u8> {
    let count = left.len().min(right.len());
    let mut mask = vec![0; count.div_ceil(64) * 8];
    let words = mask.as_chunks_mut().0;
    vectorized!(|| {
        for (word, (left, right)) in words.iter_mut().zip(left.chunks(64).zip(right.chunks(64))) {
            *word = test_pairs(left, right, &test).to_le_bytes();
        }
    });
    mask.truncate(count.div_ceil(8));
    mask
}

#[inline(always)]
fn test_pairs<T: Copy>(left: &[T], right: &[T], test: impl Fn(T, T) -> bool) -> u64 {
    let mut flags = [0; 64];
    let flag = |a: T, b: T| u8::from(test(a, b)).wrapping_neg();
    if let (Some(left), Some(right)) = (left.first_chunk::<64>(), right.first_chunk::<64>()) {
        for at in 0..64 {
            flags[at] = flag(left[at], right[at]);
        }
    } else {
        for (slot, (&a, &b)) in flags.iter_mut().zip(left.iter().zip(right)) {
            *slot = flag(a, b);
        }
    }
    let mut bits = 0;
    for (at, &sixteen) in flags.as_chunks().0.iter().enumerate() {
        bits |= u64::from(high_bits(sixteen)) << (16 * at);
    }
    bits
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn high_bits(bytes: [u8; 16]) -> u16 {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
    // SAFETY: every x86-64 CPU has these instructions, and there are 16 bytes.
    unsafe { _mm_movemask_epi8(_mm_loadu_si128(bytes.as_ptr().cast())) as u16 }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn high_bits(bytes: [u8; 16]) -> u16 {
    // The product moves the high bit of each of eight bytes into the top byte.
    let gather = |eight: u64| {
        ((eight & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081) >> 56) as u8
    };
    let both = u128::from_le_bytes(bytes);
    u16::from_le_bytes([gather(both as u64), gather((both >> 64) as u64)])
}

/// Appends `table[code]` for each code. Returns false and does nothing if one is out of range.
#[must_use]
pub fn look_up<T: Copy>(table: &[T], codes: &[u32], out: &mut Vec<T>) -> bool {
    let known = all_below(codes, table.len());
    if known {
        // SAFETY: every code was just checked.
        append_map(out, codes, move |code| unsafe { *table.get_unchecked(code as usize) });
    }
    known
}

/// The least and the greatest; without values, the greatest and the least that can be.
pub fn min_max(values: &[u32]) -> [u32; 2] {
    vectorized!(|| {
        let mut min = u32::MAX;
        let mut max = 0;
        for &value in values {
            min = min.min(value);
            max = max.max(value);
        }
        [min, max]
    })
}

pub fn all_below(codes: &[u32], bound: usize) -> bool {
    let highest = vectorized!(|| codes.iter().fold(0, |highest, &code| code.max(highest)));
    codes.is_empty() || (highest as usize) < bound
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::on_each_path;

    #[test]
    fn a_zip_ends_with_the_shorter_slice() {
        let numbers: Vec<u32> = (0..100).collect();
        on_each_path(|| {
            for len in [0, 1, 31, 32, 33, 99] {
                let mut got = vec![1];
                append_zip(&mut got, &numbers[1..], &numbers[..len], |a, b| a + b + 2);
                assert_eq!(got, Vec::from_iter((0..=len as u32).map(|i| 2 * i + 1)));
            }
        });
    }

    #[test]
    fn appends_whole_numbers_from_bytes_at_any_alignment() {
        let bytes = Vec::from_iter(0..40);
        for start in 0..8 {
            let mut got = vec![-1i64];
            append_bytes(&mut got, &bytes[start..]);
            let numbers = bytes[start..].as_chunks().0.iter().map(|&it| i64::from_le_bytes(it));
            assert_eq!(got, Vec::from_iter([-1].into_iter().chain(numbers)));
        }
    }

    #[test]
    fn finds_the_values_that_pass() {
        let numbers: Vec<usize> = (0..150).collect();
        on_each_path(|| {
            let mut found = Vec::new();
            for_each_where(&numbers, |number| number % 21 == 0, |index| found.push(index));
            assert_eq!(found, [0, 21, 42, 63, 84, 105, 126, 147]);
        });
    }

    #[test]
    fn looks_nothing_up_if_any_code_is_out_of_range() {
        on_each_path(|| {
            let mut got = Vec::new();
            for at in 0..70 {
                let mut codes = [1; 70];
                codes[at] = 2;
                assert!(!look_up(b"ab", &codes, &mut got));
            }
            assert!(!look_up(b"", &[0], &mut got));
            assert!(look_up(b"ab", &[1, 0, 1], &mut got));
            assert_eq!(got, b"bab");
        });
    }
}
