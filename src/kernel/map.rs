//! Element-wise loops that vectorize, and write to a vector without zeroing it first.

use super::vectorized;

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
            for ((slot, &a), &b) in slots.iter_mut().zip(left).zip(right) {
                slot.write(map(a, b));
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
    vectorized!(|| {
        let mut flags = [0u8; 64];
        match values.first_chunk::<64>() {
            Some(whole) => flags = whole.map(|value| u8::from(test(value))),
            None => flags.iter_mut().zip(values).for_each(|(flag, &v)| *flag = test(v).into()),
        }
        // The product moves the low bit of each of eight bytes into the top byte.
        let to_bits = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rfold(0, |bits, &eight| bits << 8 | to_bits(eight))
    })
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
