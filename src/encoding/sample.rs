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
    let probe_len = if width == 1 { 96 } else { 32 * width };
    let comes_back = |eighths: &usize| {
        let (before, rest) = bytes.split_at(bytes.len() / width * eighths / 8 * width);
        // Runs of one value are no use to a search, and are cheap without it.
        let is_varied = |probe: &&[u8]| {
            let items = probe.chunks(width);
            2 * items.clone().zip(items.skip(1)).filter(|(a, b)| a != b).count() * width > probe_len
        };
        let probe = rest.chunks_exact(probe_len).take(16).find(is_varied);
        probe.is_some_and(|probe| memchr::memmem::find(before, probe).is_some())
    };
    [3, 5, 7].iter().filter(|eighths| comes_back(eighths)).nth(1).is_some()
}
