//! Prefix sums: lengths to offsets, and deltas to values.

use super::vectors::{Vectors, with_vectors};

/// The total, which can't overflow.
pub fn sum(values: &[u32]) -> u64 {
    super::vectorized!(|| values.iter().map(|&value| u64::from(value)).sum())
}

/// Replaces each value by `start` plus the values up to and including it, wrapping around.
pub fn running_sum(values: &mut [u32], start: u32) {
    let done = with_vectors!(|vectors| running_sum_in_vectors(vectors, values, start));
    let (summed, rest) = values.split_at_mut(done.unwrap_or(0));
    let mut sum = summed.last().copied().unwrap_or(start);
    for value in rest {
        sum = sum.wrapping_add(*value);
        *value = sum;
    }
}

/// Returns how many values it has done.
#[inline(always)]
fn running_sum_in_vectors<const N: usize>(
    vectors: impl Vectors<N>,
    values: &mut [u32],
    start: u32,
) -> usize {
    let groups = values.as_chunks_mut::<N>().0;
    let mut carry = [start; N];
    for group in &mut *groups {
        let sums = vectors.running_sum(*group);
        for lane in 0..N {
            group[lane] = sums[lane].wrapping_add(carry[lane]);
            carry[lane] = carry[lane].wrapping_add(sums[N - 1]);
        }
    }
    N * groups.len()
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
