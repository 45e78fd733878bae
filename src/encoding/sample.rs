//! Parts of a task's values that stand for all of them.

use std::ops::Range;

use super::ByteValues;
use crate::kernel;

/// The bytes of text that [`stretches`] takes from one place.
pub const STRETCH_BYTES: usize = 256;
/// What a block codec is tried on at a time.
pub const BLOCK_BYTES: usize = 32 << 10;
/// So many distinct numbers seldom follow each other twice by chance.
const TELLING_ITEMS: usize = 7;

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
    let mut sample = ByteValues::default();
    for start in (shift.min(len / 2)..len).step_by((len / 128).max(2 * STRETCH_BYTES)) {
        append_stretch(text, start, STRETCH_BYTES, &mut sample);
    }
    sample
}

/// Appends up to `len` bytes of `text`, cut where its strings end.
pub fn append_stretch(text: &ByteValues, start: usize, len: usize, out: &mut ByteValues) {
    let end = text.data.len().min(start + len);
    let later = &text.offsets[text.offsets.partition_point(|&offset| offset as usize <= start)..];
    let ends = later.iter().map(|&offset| offset as usize).take_while(|&offset| offset < end);
    let before = out.data.len();
    out.offsets.extend(ends.chain([end]).map(|offset| (before + offset - start) as u32));
    out.data.extend_from_slice(&text.data[start..end]);
}

/// Whether long sequences of these items, of `width` bytes each, come back. It looks for a few of them.
pub fn has_repeats(bytes: &[u8], width: usize) -> bool {
    let mut found = 0;
    for (tried, eighths) in [5, 7, 6, 4].into_iter().enumerate() {
        found += usize::from(comes_back(bytes, width, eighths));
        if found == 2 || (found == 0 && tried == 2) {
            break;
        }
    }
    found == 2
}

/// Whether a sequence that many eighths into the items has come before.
pub fn comes_back(bytes: &[u8], width: usize, eighths: usize) -> bool {
    let probe_len = if width == 1 { 96 } else { 32 * width };
    let (before, rest) = bytes.split_at(bytes.len() / width * eighths / 8 * width);
    // Runs of one value are no use to a search, and are cheap without it.
    let is_varied = |probe: &&[u8]| {
        let items = probe.chunks(width);
        2 * items.clone().zip(items.skip(1)).filter(|(a, b)| a != b).count() * width > probe_len
    };
    let Some(probe) = rest.chunks_exact(probe_len).take(16).find(is_varied) else { return false };
    match width {
        1 => memchr::memmem::find(before, probe).is_some(),
        2 => has_items::<2>(before, telling_start(probe, width)),
        4 => has_items::<4>(before, telling_start(probe, width)),
        _ => has_items::<8>(before, telling_start(probe, width)),
    }
}

/// Searches by words of `N` bytes. A search by bytes would be slow, as most bytes of numbers are alike.
fn has_items<const N: usize>(bytes: &[u8], items: &[u8]) -> bool {
    const BLOCK: usize = 256;
    let words = bytes.as_chunks::<N>().0;
    let wanted = items.as_chunks::<N>().0;
    let Some(last_start) = words.len().checked_sub(wanted.len()) else { return false };
    // The first word, the last one and one in the middle rule out most places.
    let places = [0, wanted.len() / 2, wanted.len() - 1];
    let [first, middle, last] = places.map(|at| wanted[at]);
    (0..=last_start).step_by(BLOCK).any(|start| {
        let count = BLOCK.min(last_start + 1 - start);
        let [firsts, middles, lasts] = places.map(|at| &words[start + at..][..count]);
        let may_match =
            |at: usize| (firsts[at] == first) & (middles[at] == middle) & (lasts[at] == last);
        kernel::vectorized!(|| (0..count).fold(false, |any, at| any | may_match(at)))
            && (0..count).any(|at| may_match(at) && words[start + at..].starts_with(wanted))
    })
}

/// The fewest first items that are unlikely to come back by chance. More might not fit in one row's list.
fn telling_start(items: &[u8], width: usize) -> &[u8] {
    let mut distinct = Vec::new();
    for (index, item) in items.chunks(width).enumerate() {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
        if distinct.len() == TELLING_ITEMS {
            return &items[..(index + 1) * width];
        }
    }
    items
}
