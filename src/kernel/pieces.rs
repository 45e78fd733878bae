//! Codes to bytes, by a table of short strings: the decoder of FSST, OnPair and dictionaries.

use super::vectorized;

/// Every piece is copied with one load and store of this many bytes, or of half as many.
const WIDE: usize = 32;
/// Codes decoded for each reservation of output, which has to assume the longest pieces.
const STRIDE: usize = 256;

/// Short byte strings, numbered from zero.
pub struct Pieces {
    /// The pieces end to end, then [`WIDE`] bytes of padding.
    bytes: Vec<u8>,
    /// Each piece's start in `bytes`, shifted left by 8, and its length. All lie before the padding.
    spans: Vec<u32>,
    longest: usize,
}

impl Pieces {
    /// Spare capacity with which [`Self::expand`] never reallocates an output of the right size.
    pub const SLACK: usize = STRIDE * WIDE;

    /// Cuts `bytes` into runs of pieces, each run given as a length and a count.
    ///
    /// Returns `None` if they don't add up to `bytes`, or a piece or the table is too long.
    pub fn new(bytes: &[u8], runs: impl IntoIterator<Item = (usize, usize)>) -> Option<Self> {
        let (mut spans, mut start, mut longest) = (Vec::new(), 0, 0);
        for (len, count) in runs {
            if len > WIDE || count > 1 << 16 || start + len * count > bytes.len().min(1 << 23) {
                return None;
            }
            let (first, step) = ((start << 8 | len) as u32, (len << 8) as u32);
            spans.extend((0..count as u32).map(|index| first + index * step));
            start += len * count;
            longest = longest.max(len);
        }
        (start == bytes.len()).then(|| Self { bytes: [bytes, &[0; WIDE]].concat(), spans, longest })
    }

    pub fn longest(&self) -> usize {
        self.longest
    }

    pub fn memory_size(&self) -> usize {
        self.bytes.len() + 4 * self.spans.len()
    }

    /// Bounds on the first eight bytes, as a big-endian number, of a string that starts with a piece.
    #[inline]
    pub fn head_bounds(&self, code: usize) -> (u64, u64) {
        let span = self.spans.get(code).map_or(0, |&span| span as usize);
        let word =
            self.bytes[span >> 8..].first_chunk().map_or(0, |&word| u64::from_be_bytes(word));
        let unknown = u64::MAX.unbounded_shr(8 * (span as u32 & 0xFF));
        (word & !unknown, word | unknown)
    }

    /// Appends the pieces of `codes` to `out`, and replaces each code by the length of `out` after
    /// its piece, modulo 2^32. Returns false and does nothing if a code is unknown.
    #[must_use]
    pub fn expand(&self, codes: &mut [u32], out: &mut Vec<u8>) -> bool {
        vectorized(
            #[inline(always)]
            || {
                if !super::all_below(codes, self.spans.len()) {
                    return false;
                }
                // SAFETY: every code was just checked, and no piece is longer than the copy.
                unsafe {
                    if self.longest <= WIDE / 2 {
                        self.copy::<{ WIDE / 2 }>(codes, out);
                    } else {
                        self.copy::<WIDE>(codes, out);
                    }
                }
                true
            },
        )
    }

    /// # Safety
    ///
    /// Each code is below `self.spans.len()`, and `self.longest <= N <= WIDE`.
    #[inline(always)]
    unsafe fn copy<const N: usize>(&self, codes: &mut [u32], out: &mut Vec<u8>) {
        let (bytes, spans) = (self.bytes.as_ptr(), self.spans.as_ptr());
        for codes in codes.chunks_mut(STRIDE) {
            out.reserve(codes.len() * N);
            let (target, mut len) = (out.as_mut_ptr(), out.len());
            // SAFETY: the caller checked the code.
            let span_of = |code: u32| unsafe { *spans.add(code as usize) as usize };
            let mut copy = |span: usize| {
                // SAFETY: the padding covers a load of `N` bytes from any piece, and `N` bytes are
                // reserved for each code, which uses at most those.
                unsafe { bytes.add(span >> 8).copy_to_nonoverlapping(target.add(len), N) };
                len += span & 0xFF;
                len as u32
            };
            // Looking up several spans before any store lets their cache misses overlap.
            let (groups, rest) = codes.as_chunks_mut::<4>();
            for group in groups {
                let [a, b, c, d] =
                    [span_of(group[0]), span_of(group[1]), span_of(group[2]), span_of(group[3])];
                *group = [copy(a), copy(b), copy(c), copy(d)];
            }
            rest.iter_mut().for_each(|code| *code = copy(span_of(*code)));
            // SAFETY: the copies wrote every byte up to `len`.
            unsafe { out.set_len(len) };
        }
    }
}

/// Appends the FSST codes of `value`. The crate's safe function allocates for each value.
#[inline]
pub fn fsst_compress(compressor: &fsst::Compressor, value: &[u8], out: &mut Vec<u8>) {
    out.reserve(2 * value.len() + 2);
    // SAFETY: there is room to escape every byte, and the result is how many bytes were written.
    unsafe {
        let len = compressor.compress_into(value, out.spare_capacity_mut());
        out.set_len(out.len() + len);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::on_each_path;

    #[test]
    fn expands_like_one_piece_at_a_time() {
        on_each_path(|| {
            for longest in [16, 17, 32] {
                let bytes: Vec<u8> = (0..(0..=longest).sum::<usize>()).map(|i| i as u8).collect();
                let pieces = Pieces::new(&bytes, (0..=longest).map(|len| (len, 1))).unwrap();
                let codes: Vec<u32> = (0..1000).map(|i| i * 5 % (longest as u32 + 1)).collect();
                let (mut ends, mut got, mut want) = (codes.clone(), vec![9], vec![9]);
                assert!(pieces.expand(&mut ends, &mut got));
                for (&code, &end) in codes.iter().zip(&ends) {
                    want.extend(&bytes[(0..code as usize).sum()..][..code as usize]);
                    assert_eq!(end as usize, want.len());
                }
                assert_eq!(got, want);
            }
        });
    }

    #[test]
    fn refuses_unknown_codes_and_bad_tables() {
        let pieces = Pieces::new(b"abcd", [(2, 2)]).unwrap();
        assert!(!pieces.expand(&mut [0, 2], &mut Vec::new()));
        assert!(Pieces::new(b"abcd", [(3, 2)]).is_none());
        assert!(Pieces::new(b"abcd", [(3, 1)]).is_none());
        assert!(Pieces::new(&[0; 33], [(33, 1)]).is_none());
    }
}
