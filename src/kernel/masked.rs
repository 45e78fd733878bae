//! Moves integers by a mask: apart into two lists, back into one, or on to the end of their runs.
//!
//! A mask has a bit for each value, least significant first.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use super::vectorized;

/// What a vector of values takes after the last one, for the loads of [`merge`] and [`repeat`].
const PADDING: usize = 8;

/// The set bits among the first `len`.
#[inline]
pub fn count_ones(mask: &[u8], len: usize) -> usize {
    let (words, bytes) = mask[..len / 8].as_chunks::<8>();
    let last = mask.get(len / 8).map_or(0, |byte| byte & !(u8::MAX << (len % 8)));
    vectorized!(|| {
        let of_words = words.iter().map(|&word| u64::from_le_bytes(word).count_ones());
        let of_bytes = bytes.iter().map(|byte| byte.count_ones());
        (of_words.sum::<u32>() + of_bytes.sum::<u32>() + last.count_ones()) as usize
    })
}

#[inline(always)]
fn bit(mask: &[u8], index: usize) -> usize {
    usize::from(mask[index / 8] >> (index % 8) & 1)
}

/// The values whose bit is unset, and those whose bit is set.
pub fn partition(values: &[u32], mask: &[u8]) -> [Vec<u32>; 2] {
    let mut parts = [(); 2].map(|()| Vec::with_capacity(values.len() + PADDING));
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        // SAFETY: the CPU has AVX2.
        done = unsafe { avx2::partition(values, mask, &mut parts) };
    }
    partition_from(done, values, mask, parts)
}

/// [`partition`] for words of 64 bits.
pub fn partition_wide(values: &[u64], mask: &[u8]) -> [Vec<u64>; 2] {
    partition_from(0, values, mask, [(); 2].map(|()| Vec::with_capacity(values.len())))
}

/// Adds the values from `start` on to `parts`, one at a time.
fn partition_from<T: Copy>(
    start: usize,
    values: &[T],
    mask: &[u8],
    mut parts: [Vec<T>; 2],
) -> [Vec<T>; 2] {
    for (index, &value) in values.iter().enumerate().skip(start) {
        parts[bit(mask, index)].push(value);
    }
    parts
}

/// Undoes [`partition_wide`], given its parts end to end. The mask has to have `set_count` set bits.
pub fn merge_wide(parts: &[u64], set_count: usize, mask: &[u8]) -> Vec<u64> {
    let first_set = parts.len() - set_count;
    let mut set_before = 0;
    let value = |index: usize| {
        let bit = bit(mask, index);
        let at = select_unpredictable(bit == 1, first_set + set_before, index - set_before);
        set_before += bit;
        parts[at]
    };
    (0..parts.len()).map(value).collect()
}

/// Undoes [`partition`], given its parts end to end and the length of the second, and appends `map` of
/// each value. Returns false and does nothing unless the mask agrees with that length.
#[must_use]
#[inline]
pub fn merge<T>(
    parts: &mut Vec<u32>,
    set_count: usize,
    mask: &[u8],
    out: &mut Vec<T>,
    map: impl Fn(u32) -> T + Copy,
) -> bool {
    let len = parts.len();
    if count_ones(mask, len) != set_count {
        return false;
    }
    parts.extend([0; PADDING]);
    append(out, len, |slots| {
        let mut next = [0, len - set_count];
        let mut done = 0;
        #[cfg(target_arch = "x86_64")]
        if super::has_avx2() {
            // SAFETY: the CPU has AVX2. Each part has a value for each of its bits, then padding.
            done = unsafe { avx2::merge(parts, &mut next, mask, slots, map) };
        }
        for (index, slot) in slots.iter_mut().enumerate().skip(done) {
            let next = &mut next[bit(mask, index)];
            slot.write(map(parts[*next]));
            *next += 1;
        }
    });
    true
}

/// Appends `map` of `len` values, which go on to the next of `runs` after each set bit. Returns false
/// and does nothing if there are too few runs.
#[must_use]
#[inline]
pub fn repeat<T>(
    runs: &mut Vec<u32>,
    len: usize,
    mask: &[u8],
    out: &mut Vec<T>,
    map: impl Fn(u32) -> T + Copy,
) -> bool {
    if count_ones(mask, len.saturating_sub(1)) >= runs.len() {
        return false;
    }
    runs.extend([0; PADDING]);
    append(out, len, |slots| {
        let mut run = 0;
        let mut done = 0;
        #[cfg(target_arch = "x86_64")]
        if super::has_avx2() {
            // SAFETY: the CPU has AVX2. There is a run for each value, then padding.
            done = unsafe { avx2::repeat(runs, &mut run, mask, slots, map) };
        }
        for (index, slot) in slots.iter_mut().enumerate().skip(done) {
            slot.write(map(runs[run]));
            run += bit(mask, index);
        }
    });
    true
}

/// `fill` must write all the slots.
#[inline(always)]
fn append<T>(out: &mut Vec<T>, len: usize, fill: impl FnOnce(&mut [MaybeUninit<T>])) {
    out.reserve(len);
    fill(&mut out.spare_capacity_mut()[..len]);
    // SAFETY: both callers write every slot, in vectors and then one by one.
    unsafe { out.set_len(out.len() + len) };
}

/// Eight values at a time. Each function returns how many it has done.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::mem::{MaybeUninit, transmute};

    /// For each byte of a mask and each lane: the set bits before the lane's, and that bit as the sign.
    static RANKS: [__m256i; 256] = {
        let mut table = [[0u32; 8]; 256];
        let mut at = 0;
        while at < 256 * 8 {
            let byte = at as u32 / 8;
            let lane = at % 8;
            table[at / 8][lane] = (byte & ((1 << lane) - 1)).count_ones() | byte >> lane << 31;
            at += 1;
        }
        // SAFETY: a vector is eight plain integers.
        unsafe { transmute(table) }
    };

    /// For each byte of a mask: the lanes of its set bits, in order.
    static SET_LANES: [__m256i; 256] = {
        let mut table = [[0u32; 8]; 256];
        let mut at = 0;
        while at < 256 * 8 {
            let byte = at as u32 / 8;
            let lane = at as u32 % 8;
            // The lane of an unset bit is overwritten by the next set one, or is never used.
            table[at / 8][(byte & ((1 << lane) - 1)).count_ones() as usize] = lane;
            at += 1;
        }
        // SAFETY: a vector is eight plain integers.
        unsafe { transmute(table) }
    };

    #[inline(always)]
    fn put<T>(slots: &mut [MaybeUninit<T>; 8], lanes: __m256i, map: impl Fn(u32) -> T) {
        crate::kernel::prefetch_after(slots);
        // SAFETY: a vector is eight plain integers.
        let lanes = unsafe { transmute::<__m256i, [u32; 8]>(lanes) };
        for at in 0..8 {
            slots[at].write(map(lanes[at]));
        }
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn partition(values: &[u32], mask: &[u8], parts: &mut [Vec<u32>; 2]) -> usize {
        let groups = values.as_chunks::<8>().0;
        let mask = &mask[..groups.len()];
        for (part, flip) in parts.iter_mut().zip([u8::MAX, 0]) {
            part.reserve(values.len());
            let mut len = part.len();
            for (group, byte) in groups.iter().zip(mask) {
                let byte = byte ^ flip;
                // SAFETY: the part has at most the values before this group, and capacity for it too.
                unsafe {
                    let lanes = _mm256_loadu_si256(group.as_ptr().cast());
                    let kept = _mm256_permutevar8x32_epi32(lanes, SET_LANES[usize::from(byte)]);
                    _mm256_storeu_si256(part.as_mut_ptr().add(len).cast(), kept);
                }
                len += byte.count_ones() as usize;
            }
            // SAFETY: the stores wrote every value up to `len`.
            unsafe { part.set_len(len) };
        }
        8 * groups.len()
    }

    /// # Safety
    ///
    /// From each of `next` on, `parts` has a value for each unset or set bit, and eight more.
    #[target_feature(enable = "avx2,popcnt")]
    pub unsafe fn merge<T>(
        parts: &[u32],
        next: &mut [usize; 2],
        mask: &[u8],
        slots: &mut [MaybeUninit<T>],
        map: impl Fn(u32) -> T + Copy,
    ) -> usize {
        let groups = slots.as_chunks_mut::<8>().0;
        let mask = &mask[..groups.len()];
        let [mut unset, mut set] = *next;
        let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        for (group, &byte) in groups.iter_mut().zip(mask) {
            let ranks = RANKS[usize::from(byte)];
            // SAFETY: the caller's promise.
            let load = |at: usize| unsafe { _mm256_loadu_ps(parts.as_ptr().add(at).cast()) };
            let if_unset = _mm256_permutevar8x32_ps(load(unset), _mm256_sub_epi32(lanes, ranks));
            let if_set = _mm256_permutevar8x32_ps(load(set), ranks);
            let merged = _mm256_blendv_ps(if_unset, if_set, _mm256_castsi256_ps(ranks));
            put(group, _mm256_castps_si256(merged), map);
            let ones = u32::from(byte).count_ones() as usize;
            set += ones;
            unset += 8 - ones;
        }
        *next = [unset, set];
        8 * mask.len()
    }

    /// # Safety
    ///
    /// From `run` on, `runs` has a value for each slot's run, and eight more.
    #[target_feature(enable = "avx2,popcnt")]
    pub unsafe fn repeat<T>(
        runs: &[u32],
        run: &mut usize,
        mask: &[u8],
        slots: &mut [MaybeUninit<T>],
        map: impl Fn(u32) -> T + Copy,
    ) -> usize {
        let groups = slots.as_chunks_mut::<8>().0;
        let mask = &mask[..groups.len()];
        let mut next = *run;
        for (group, &byte) in groups.iter_mut().zip(mask) {
            // SAFETY: the caller's promise.
            let values = unsafe { _mm256_loadu_si256(runs.as_ptr().add(next).cast()) };
            put(group, _mm256_permutevar8x32_epi32(values, RANKS[usize::from(byte)]), map);
            next += u32::from(byte).count_ones() as usize;
        }
        *run = next;
        8 * mask.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::on_each_path;

    /// Has every byte, so that each row of the tables is used.
    fn mask() -> Vec<u8> {
        (0..=255u8).map(|byte| byte.wrapping_mul(167)).collect()
    }

    #[test]
    fn partitions_and_merges_like_one_value_at_a_time() {
        let mask = mask();
        on_each_path(|| {
            for len in [0, 1, 7, 8, 9, 64, 1001, 2048] {
                let values = Vec::from_iter(0..len);
                let with_bit = |wanted| {
                    Vec::from_iter((0..len).filter(|&at| bit(&mask, at as usize) == wanted))
                };
                let parts = partition(&values, &mask);
                assert_eq!(parts, [with_bit(0), with_bit(1)]);
                let mut merged = vec![];
                assert!(!merge(&mut parts.concat(), parts[1].len() + 1, &mask, &mut merged, |v| v));
                assert!(merge(&mut parts.concat(), parts[1].len(), &mask, &mut merged, |v| v));
                assert_eq!(merged, values);
            }
        });
    }

    #[test]
    fn repeats_like_one_value_at_a_time() {
        let mask = mask();
        on_each_path(|| {
            for len in [1, 7, 8, 9, 64, 1001, 2048] {
                let run_of = |at| (0..at).map(|before| bit(&mask, before) as u32).sum::<u32>();
                let want = Vec::from_iter((0..len).map(run_of));
                let last = want[len - 1];
                let mut got = vec![];
                assert!(!repeat(&mut (0..last).collect(), len, &mask, &mut got, |run| run));
                assert!(repeat(&mut (0..=last).collect(), len, &mask, &mut got, |run| run));
                assert_eq!(got, want);
            }
        });
    }
}
