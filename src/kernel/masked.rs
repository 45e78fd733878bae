//! Moves integers by a mask: apart into two lists, back into one, or on to the end of their runs.
//!
//! A mask has a bit for each value, least significant first.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use super::vectorized;
use super::vectors::{MAX_LANES, Vectors, with_vectors};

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

/// The bits of one group of `N` values after another.
#[inline(always)]
fn group_masks<const N: usize>(mask: &[u8]) -> impl Iterator<Item = u32> {
    let join = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
    mask.chunks_exact(N / 8).map(join)
}

/// The values whose bit is unset, and those whose bit is set.
pub fn partition(values: &[u32], mask: &[u8]) -> [Vec<u32>; 2] {
    sort_out::<true>(values, mask)
}

/// The values whose bit is set.
pub fn select(values: &[u32], mask: &[u8]) -> Vec<u32> {
    let [_, set] = sort_out::<false>(values, mask);
    set
}

#[inline]
fn sort_out<const KEEPS_UNSET: bool>(values: &[u32], mask: &[u8]) -> [Vec<u32>; 2] {
    let set_count = count_ones(mask, values.len());
    let unset_capacity = if KEEPS_UNSET { values.len() - set_count + MAX_LANES } else { 0 };
    let mut parts = [unset_capacity, set_count + MAX_LANES].map(Vec::with_capacity);
    // SAFETY: each part that is kept has capacity for its values, and a vector more.
    let done = with_vectors!(|vectors| unsafe {
        sort_out_in_vectors::<_, KEEPS_UNSET>(vectors, values, mask, &mut parts)
    });
    for (index, &value) in values.iter().enumerate().skip(done.unwrap_or(0)) {
        if KEEPS_UNSET || bit(mask, index) == 1 {
            parts[bit(mask, index)].push(value);
        }
    }
    parts
}

/// Returns how many of the values it has done.
///
/// # Safety
///
/// The parts are empty. Each that is kept has capacity for the values with its bit, and for `N` more.
#[inline(always)]
unsafe fn sort_out_in_vectors<const N: usize, const KEEPS_UNSET: bool>(
    vectors: impl Vectors<N>,
    values: &[u32],
    mask: &[u8],
    [unset, set]: &mut [Vec<u32>; 2],
) -> usize {
    let groups = values.as_chunks::<N>().0;
    let unset_start = unset.as_mut_ptr();
    let set_start = set.as_mut_ptr();
    let mut unset_len = 0;
    let mut set_len = 0;
    for (&group, bits) in groups.iter().zip(group_masks::<N>(mask)) {
        // SAFETY: the caller's promise.
        unsafe { set_start.add(set_len).cast::<[u32; N]>().write(vectors.compress(group, bits)) };
        set_len += bits.count_ones() as usize;
        if KEEPS_UNSET {
            let others = vectors.compress(group, bits ^ ((1 << N) - 1));
            // SAFETY: the caller's promise.
            unsafe { unset_start.add(unset_len).cast::<[u32; N]>().write(others) };
            unset_len += N - bits.count_ones() as usize;
        }
    }
    // SAFETY: the stores wrote every value up to these lengths.
    unsafe {
        unset.set_len(unset_len);
        set.set_len(set_len);
    }
    N * groups.len()
}

/// [`partition`] for words of 64 bits.
pub fn partition_wide(values: &[u64], mask: &[u8]) -> [Vec<u64>; 2] {
    let mut parts = [(); 2].map(|()| Vec::with_capacity(values.len()));
    for (index, &value) in values.iter().enumerate() {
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
    parts.extend([0; MAX_LANES]);
    append(out, len, |slots| {
        let mut next = [0, len - set_count];
        // SAFETY: each part has a value for each of its bits, then padding.
        let done = with_vectors!(|vectors| unsafe {
            merge_in_vectors(vectors, parts, &mut next, mask, slots, map)
        });
        for (index, slot) in slots.iter_mut().enumerate().skip(done.unwrap_or(0)) {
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
    runs.extend([0; MAX_LANES]);
    append(out, len, |slots| {
        let mut run = 0;
        // SAFETY: there is a run for each value, then padding.
        let done = with_vectors!(|vectors| unsafe {
            repeat_in_vectors(vectors, runs, &mut run, mask, slots, map)
        });
        for (index, slot) in slots.iter_mut().enumerate().skip(done.unwrap_or(0)) {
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

#[inline(always)]
fn put<const N: usize, T>(
    slots: &mut [MaybeUninit<T>; N],
    lanes: [u32; N],
    map: impl Fn(u32) -> T,
) {
    super::prefetch_after(slots);
    for lane in 0..N {
        slots[lane].write(map(lanes[lane]));
    }
}

/// Returns how many slots it has filled.
///
/// # Safety
///
/// From each of `next` on, `parts` has a value for each unset or set bit, and `N` more.
#[inline(always)]
unsafe fn merge_in_vectors<const N: usize, T>(
    vectors: impl Vectors<N>,
    parts: &[u32],
    next: &mut [usize; 2],
    mask: &[u8],
    slots: &mut [MaybeUninit<T>],
    map: impl Fn(u32) -> T + Copy,
) -> usize {
    let groups = slots.as_chunks_mut::<N>().0;
    let mask = &mask[..N / 8 * groups.len()];
    let [mut unset, mut set] = *next;
    for (group, bits) in groups.iter_mut().zip(group_masks::<N>(mask)) {
        // SAFETY: the caller's promise.
        let load = |at: usize| unsafe { parts.as_ptr().add(at).cast::<[u32; N]>().read() };
        put(group, vectors.merge(load(unset), load(set), bits), map);
        set += bits.count_ones() as usize;
        unset += N - bits.count_ones() as usize;
    }
    *next = [unset, set];
    8 * mask.len()
}

/// Returns how many slots it has filled.
///
/// # Safety
///
/// From `run` on, `runs` has a value for each slot's run, and `N` more.
#[inline(always)]
unsafe fn repeat_in_vectors<const N: usize, T>(
    vectors: impl Vectors<N>,
    runs: &[u32],
    run: &mut usize,
    mask: &[u8],
    slots: &mut [MaybeUninit<T>],
    map: impl Fn(u32) -> T + Copy,
) -> usize {
    let groups = slots.as_chunks_mut::<N>().0;
    let mask = &mask[..N / 8 * groups.len()];
    let mut next = *run;
    for (group, bits) in groups.iter_mut().zip(group_masks::<N>(mask)) {
        // SAFETY: the caller's promise.
        let values = unsafe { runs.as_ptr().add(next).cast::<[u32; N]>().read() };
        put(group, vectors.repeat(values, bits), map);
        next += bits.count_ones() as usize;
    }
    *run = next;
    8 * mask.len()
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
            for len in [0, 1, 7, 8, 9, 15, 16, 17, 64, 1001, 2048] {
                let values = Vec::from_iter(0..len);
                let with_bit = |wanted| {
                    Vec::from_iter((0..len).filter(|&at| bit(&mask, at as usize) == wanted))
                };
                let parts = partition(&values, &mask);
                assert_eq!(parts, [with_bit(0), with_bit(1)]);
                assert_eq!(select(&values, &mask), parts[1]);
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
            for len in [1, 7, 8, 9, 15, 16, 17, 64, 1001, 2048] {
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
