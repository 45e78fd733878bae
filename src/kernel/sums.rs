//! Prefix sums: lengths to offsets, and deltas to values.

/// The total, which can't overflow.
pub fn sum(values: &[u32]) -> u64 {
    super::vectorized!(|| values.iter().map(|&value| u64::from(value)).sum())
}

/// Replaces each value by `start` plus the values up to and including it, wrapping around.
pub fn running_sum(values: &mut [u32], start: u32) {
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        // SAFETY: the CPU has AVX2.
        return unsafe { running_sum_avx2(values, start) };
    }
    running_sum_portable(values, start);
}

#[inline]
fn running_sum_portable(values: &mut [u32], mut sum: u32) {
    for value in values {
        sum = sum.wrapping_add(*value);
        *value = sum;
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn running_sum_avx2(values: &mut [u32], start: u32) {
    use std::arch::x86_64::*;

    let (groups, rest) = values.as_chunks_mut::<8>();
    let mut carry = _mm256_set1_epi32(start as i32);
    for group in groups {
        // SAFETY: a group is 32 bytes.
        let mut sums = unsafe { _mm256_loadu_si256(group.as_ptr().cast()) };
        sums = _mm256_add_epi32(sums, _mm256_slli_si256::<4>(sums));
        sums = _mm256_add_epi32(sums, _mm256_slli_si256::<8>(sums));
        let halves = _mm256_shuffle_epi32::<0xFF>(sums);
        sums = _mm256_add_epi32(sums, _mm256_permute2x128_si256::<0x08>(halves, halves));
        // SAFETY: a group is 32 bytes.
        unsafe { _mm256_storeu_si256(group.as_mut_ptr().cast(), _mm256_add_epi32(sums, carry)) };
        carry = _mm256_add_epi32(carry, _mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(7)));
    }
    running_sum_portable(rest, _mm256_cvtsi256_si32(carry) as u32);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::on_each_path;

    #[test]
    fn each_running_sum_is_the_total_of_its_prefix() {
        let noise: Vec<u32> = (1..=40u32).map(|i| i.wrapping_mul(0x9E37_79B9)).collect();
        let total = |end: usize| noise[..end].iter().map(|&value| u64::from(value)).sum::<u64>();
        on_each_path(|| {
            for len in 0..=noise.len() {
                let mut got = noise[..len].to_vec();
                running_sum(&mut got, 7);
                let want: Vec<u32> = (1..=len).map(|end| (7 + total(end)) as u32).collect();
                assert_eq!(got, want);
            }
        });
    }

    #[test]
    fn a_total_goes_past_32_bits() {
        on_each_path(|| assert_eq!(sum(&[u32::MAX; 100]), 429_496_729_500));
    }
}
