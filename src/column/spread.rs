//! Puts back the gaps for the nulls, which leaves don't store.
//!
//! A *mask* has a bit for each slot of the result, set where a stored item belongs. `None` is all set.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

/// With up to this many runs in a word of a mask, a copy for each run beats a step for each bit.
const MAX_RUNS: u32 = 6;

/// Puts the bits of `dense` where `mask` is set, and unset bits elsewhere.
pub fn deposit(
    dense: Option<BooleanBuffer>,
    mask: Option<&BooleanBuffer>,
) -> Option<BooleanBuffer> {
    let (Some(dense), Some(mask)) = (&dense, mask) else { return dense.or_else(|| mask.cloned()) };
    let mut bits = BooleanBufferBuilder::new(mask.len());
    let mut used = dense.offset();
    for (start, end) in mask.set_slices() {
        bits.append_n(start - bits.len(), false);
        bits.append_packed_range(used..used + end - start, dense.values());
        used += end - start;
    }
    bits.append_n(mask.len() - bits.len(), false);
    Some(bits.build())
}

/// Moves `values` to where `mask` is set, with zeros between.
pub fn values<T: Copy + Default>(values: &mut Vec<T>, mask: Option<&BooleanBuffer>) {
    spread(values, 0, mask, |_| T::default());
}

/// An item for each row, from one for each row that is valid.
pub fn spread_over_rows<T: Copy + Default>(
    mut items: Vec<T>,
    mask: Option<&BooleanBuffer>,
) -> Vec<T> {
    values(&mut items, mask);
    items
}

/// Given an item for each row that is set in `from`, gives one for each that is set in `to`.
/// A row without an item gets the default.
pub fn realign<T: Copy + Default>(
    items: Vec<T>,
    from: Option<&BooleanBuffer>,
    to: Option<&BooleanBuffer>,
) -> Vec<T> {
    let Some(to) = to else { return spread_over_rows(items, from) };
    if from == Some(to) {
        return items;
    }
    let mut items = spread_over_rows(items, from);
    let mut kept = 0;
    for (start, end) in to.set_slices() {
        items.copy_within(start..end, kept);
        kept += end - start;
    }
    items.truncate(kept);
    items
}

/// Moves all but the first of `offsets` to where `mask` is set, with empty spans between.
pub fn offsets(offsets: &mut Vec<u32>, mask: Option<&BooleanBuffer>) {
    spread(offsets, 1, mask, |unmoved| unmoved[unmoved.len() - 1]);
}

/// Works in place from the back, a word of the mask at a time. `filler` sees what is yet to move.
fn spread<T: Copy + Default>(
    items: &mut Vec<T>,
    skip: usize,
    mask: Option<&BooleanBuffer>,
    filler: impl Fn(&[T]) -> T,
) {
    let Some(mask) = mask else { return };
    let mut from = items.len();
    let mut to = skip + mask.len();
    items.resize(to, T::default());
    let words: Vec<u64> = mask.bit_chunks().iter_padded().take(mask.len().div_ceil(64)).collect();
    let mut words = words.as_slice();
    while from < to
        && let Some((&word, rest)) = words.split_last()
    {
        let full = words.iter().rev().take_while(|&&word| word == u64::MAX).count();
        if full > 0 {
            from -= 64 * full;
            to -= 64 * full;
            items.copy_within(from..from + 64 * full, to);
            words = &words[..words.len() - full];
            continue;
        }
        let start = skip + 64 * rest.len();
        if (word ^ word << 1).count_ones() <= MAX_RUNS {
            // The last word may be short, so its last bit is moved to the top.
            let mut bits = word << (64 - (to - start));
            while to > start {
                let moved = bits.leading_ones() as usize;
                from -= moved;
                to -= moved;
                items.copy_within(from..from + moved, to);
                bits = bits.unbounded_shl(moved as u32);
                let gaps = (bits.leading_zeros() as usize).min(to - start);
                let value = filler(&items[..from]);
                items[to - gaps..to].fill(value);
                to -= gaps;
                bits = bits.unbounded_shl(gaps as u32);
            }
        } else {
            for at in (start..to).rev() {
                let is_set = word >> (at - start) & 1 == 1;
                let moved = items[from.saturating_sub(1)];
                let gap = filler(&items[..from]);
                items[at] = std::hint::select_unpredictable(is_set, moved, gap);
                from -= usize::from(is_set);
            }
        }
        to = start;
        words = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_land_where_the_mask_is_set_for_runs_of_any_length() {
        for run in [1, 2, 11, 12, 40, 64, 200] {
            for len in [0, 1, 63, 64, 65, 500] {
                let is_set = |at: usize| (at + 5) / run % 3 != 1;
                let mask = BooleanBuffer::collect_bool(len, is_set);
                let stored = Vec::from_iter(mask.set_indices().map(|at| at as u32 + 1));

                let expected = (0..len).map(|at| if is_set(at) { at as u32 + 1 } else { 0 });
                let rows = spread_over_rows(stored.clone(), Some(&mask));
                assert_eq!(rows, Vec::from_iter(expected), "runs of {run} in {len}");

                let mut ends = [vec![0], stored].concat();
                offsets(&mut ends, Some(&mask));
                let expected = (0..=len).map(|end| rows[..end].iter().copied().fold(0, u32::max));
                assert_eq!(ends, Vec::from_iter(expected), "runs of {run} in {len}");
            }
        }
    }
}
