//! Parts of a task's values that stand for all of them.

use std::ops::Range;

use super::ByteValues;

/// The bytes of text that [`stretches`] takes from one place.
pub const STRETCH_BYTES: usize = 256;
/// What a block codec is tried on at a time.
pub const BLOCK_BYTES: usize = 32 << 10;

/// Up to `most` evenly spaced runs of about `run` items, which together are a small part of `len`.
pub fn runs(len: usize, run: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let count = (len / (16 * run)).clamp(1, most);
    let stride = len / count;
    let run = run.min(len);
    (0..count).map(move |index| index * stride + (stride - run) / 2).map(move |at| at..at + run)
}

/// Short stretches from all over `text`, each starting `shift` bytes late, cut where its strings end.
pub fn stretches(text: &ByteValues, shift: usize) -> ByteValues {
    let len = text.data.len();
    let rank = |at| text.offsets.partition_point(|&offset| offset as usize <= at);
    let mut sample = ByteValues::default();
    for start in (shift.min(len / 2)..len).step_by((len / 128).max(2 * STRETCH_BYTES)) {
        let end = len.min(start + STRETCH_BYTES);
        let inner = &text.offsets[rank(start)..rank(end - 1)];
        sample.extend(&[&[start as u32], inner, &[end as u32]].concat(), &text.data);
    }
    sample
}
