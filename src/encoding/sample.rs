//! Parts of a task's values that stand for all of them.

use std::ops::Range;

use memchr::memmem;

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
        if found == 2 || (found == 0 && tried == 1) {
            break;
        }
    }
    found == 2
}

/// Whether a sequence that many eighths into the items, at least four, has come in the half before it.
/// One that comes back more seldom saves too little.
pub fn comes_back(bytes: &[u8], width: usize, eighths: usize) -> bool {
    let probe_len = if width == 1 { 96 } else { 32 * width };
    let place = |eighths: usize| bytes.len() / width * eighths / 8 * width;
    let before = &bytes[place(eighths - 4)..place(eighths)];
    let rest = &bytes[place(eighths)..];
    // Runs of one value are no use to a search, and are cheap without it.
    let is_varied = |probe: &&[u8]| {
        let items = probe.chunks(width);
        2 * items.clone().zip(items.skip(1)).filter(|(a, b)| a != b).count() * width > probe_len
    };
    let Some(probe) = rest.chunks_exact(probe_len).take(16).find(is_varied) else { return false };
    match width {
        1 => has_bytes(before, probe),
        2 => has_items::<2>(before, telling_start(probe, width)),
        4 => has_items::<4>(before, telling_start(probe, width)),
        _ => has_items::<8>(before, telling_start(probe, width)),
    }
}

/// The search for a short needle is by vectors, and much quicker than that for a long one.
fn has_bytes(bytes: &[u8], probe: &[u8]) -> bool {
    let first = memmem::find(bytes, &probe[..32]);
    first.is_some_and(|at| memmem::find(&bytes[at..], probe).is_some())
}

/// Searches by words of `N` bytes. A search by bytes would be slow, as most bytes of numbers are alike.
fn has_items<const N: usize>(bytes: &[u8], items: &[u8]) -> bool {
    const BLOCK: usize = 128;
    let words = bytes.as_chunks::<N>().0;
    let wanted = items.as_chunks::<N>().0;
    let Some(last_start) = words.len().checked_sub(wanted.len()) else { return false };
    // Those that are the rarest among the wanted words are likely to rule out the most places.
    let mut places = Vec::from_iter(0..wanted.len());
    places.sort_by_cached_key(|&at| wanted.iter().filter(|&&word| word == wanted[at]).count());
    let places: [usize; 5] = std::array::from_fn(|rank| places[rank % places.len()]);
    let telling = places.map(|at| wanted[at]);
    kernel::vectorized!(|| {
        for start in (0..=last_start).step_by(BLOCK) {
            let count = BLOCK.min(last_start + 1 - start);
            let shifted = places.map(|at| &words[start + at..][..count]);
            let agrees = |at: usize, ranks: Range<usize>| {
                ranks.fold(true, |all, rank| all & (shifted[rank][at] == telling[rank]))
            };
            if (0..count).fold(false, |any, at| any | agrees(at, 0..2))
                && (0..count).fold(false, |any, at| any | agrees(at, 0..5))
                && (0..count).any(|at| agrees(at, 0..5) && words[start + at..].starts_with(wanted))
            {
                return true;
            }
        }
        false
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::on_each_path;

    #[test]
    fn a_probe_is_found_after_a_false_start_that_overlaps_it() {
        let tail = Vec::from_iter(100..164);
        let probe = [b"0,".repeat(16), tail.clone()].concat();
        assert!(has_bytes(&[b"x".to_vec(), b"0,".repeat(20), tail.clone()].concat(), &probe));
        assert!(!has_bytes(&[b"0,".repeat(20), tail[..63].to_vec()].concat(), &probe));
    }

    #[test]
    fn items_are_found_at_any_place_and_only_whole() {
        let items = Vec::from_iter((1..=9u16).flat_map(u16::to_le_bytes));
        on_each_path(|| {
            for place in [0, 1, 127, 128, 291] {
                let mut bytes = vec![0; 600];
                bytes[2 * place..][..items.len()].copy_from_slice(&items);
                assert!(has_items::<2>(&bytes, &items));
                bytes[2 * place + 16] = 0;
                assert!(!has_items::<2>(&bytes, &items));
            }
        });
    }
}
