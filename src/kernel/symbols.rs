//! Codes to bytes, by a table of short strings: the decoder of FSST, OnPair and dictionaries.

use once_cell::race::OnceBox;

use super::vectorized;

/// Every symbol is copied with one load and store of this many bytes, or of half as many.
const WIDE: usize = 32;
/// Codes decoded for each reservation of output, which has to assume the longest symbols.
const STRIDE: usize = 256;

/// Short byte strings, numbered from zero.
pub struct SymbolTable {
    /// The symbols end to end, then [`WIDE`] bytes of padding.
    bytes: Vec<u8>,
    /// Each symbol's start in `bytes`, shifted left by 8, and its length.
    spans: Vec<u32>,
    longest: usize,
    /// Each symbol in an aligned slot of its own, and its length. A scan is a quarter faster with
    /// that, and a lookup doesn't wait for it to be built.
    slots: OnceBox<(Vec<u128>, Vec<u8>)>,
}

impl SymbolTable {
    /// Spare capacity with which [`Self::expand`] never reallocates an output of the right size.
    pub const SLACK: usize = STRIDE * WIDE;

    /// Cuts `bytes` into runs of symbols, each run given as a length and a count.
    ///
    /// Returns `None` if they don't add up to `bytes`, or a symbol or the table is too long.
    pub fn new(bytes: &[u8], runs: impl IntoIterator<Item = (usize, usize)>) -> Option<Self> {
        let mut spans = Vec::new();
        let mut start = 0;
        let mut longest = 0;
        for (len, count) in runs {
            if len > WIDE || count > (1 << 16) - spans.len() || start + len * count > bytes.len() {
                return None;
            }
            let first = (start << 8 | len) as u32;
            let step = (len << 8) as u32;
            spans.extend((0..count as u32).map(|index| first + index * step));
            start += len * count;
            longest = if count > 0 { longest.max(len) } else { longest };
        }
        let padded = (start == bytes.len()).then(|| [bytes, &[0; WIDE]].concat())?;
        Some(Self { bytes: padded, spans, longest, slots: OnceBox::new() })
    }

    pub fn longest(&self) -> usize {
        self.longest
    }

    pub fn memory_size(&self) -> usize {
        self.bytes.len() + (5 + self.longest.next_multiple_of(WIDE / 2)) * self.spans.len()
    }

    /// Bounds on the first eight bytes, as a big-endian number, of a string that starts with a symbol.
    #[inline]
    pub fn head_bounds(&self, code: usize) -> [u64; 2] {
        let span = self.spans.get(code).map_or(0, |&span| span as usize);
        let word =
            self.bytes[span >> 8..].first_chunk().map_or(0, |&word| u64::from_be_bytes(word));
        let unknown = u64::MAX.unbounded_shr(8 * (span as u32 & 0xFF));
        [word & !unknown, word | unknown]
    }

    /// Appends the symbols of `codes` to `out`, and replaces each code by the length of `out` after
    /// its symbol, modulo 2^32. Returns false and does nothing if a code is unknown.
    #[must_use]
    pub fn expand(&self, codes: &mut [u32], out: &mut Vec<u8>) -> bool {
        if !super::all_below(codes, self.spans.len()) {
            return false;
        }
        if codes.len() < STRIDE / 2 {
            out.reserve(codes.len() * self.longest + WIDE);
            for code in codes {
                let span = self.spans[*code as usize] as usize;
                let len = out.len();
                out.extend_from_slice(&self.bytes[span >> 8..][..WIDE]);
                out.truncate(len + (span & 0xFF));
                *code = out.len() as u32;
            }
            return true;
        }
        // SAFETY: every code was checked, and `N` follows from `longest` alone.
        vectorized!(|| unsafe {
            match self.longest {
                ..=16 => self.copy::<16>(codes, out),
                _ => self.copy::<WIDE>(codes, out),
            }
        });
        true
    }

    /// # Safety
    ///
    /// Each code is below `self.spans.len()`. `N` is 16 or 32, at least `self.longest`, and the same
    /// for every call.
    #[inline(always)]
    unsafe fn copy<const N: usize>(&self, codes: &mut [u32], out: &mut Vec<u8>) {
        let (slots, lens) = self.slots.get_or_init(|| {
            let slot = |&span: &u32| self.bytes[span as usize >> 8..][..N].as_chunks().0;
            let slots = self.spans.iter().flat_map(slot).map(|&half| u128::from_le_bytes(half));
            Box::new((slots.collect(), self.spans.iter().map(|&span| span as u8).collect()))
        });
        let slots = slots.as_ptr().cast::<u8>();
        let lens = lens.as_ptr();
        for codes in codes.chunks_mut(STRIDE) {
            out.reserve(codes.len() * N);
            let target = out.as_mut_ptr();
            let mut len = out.len();

            let copy = |code: &mut u32, len: &mut usize| {
                let index = *code as usize;
                // SAFETY: there is a slot of `N` bytes and a length for every code, and `N` bytes
                // are reserved for each, which uses at most those.
                unsafe {
                    slots.add(index * N).copy_to_nonoverlapping(target.add(*len), N);
                    *len += usize::from(*lens.add(index));
                }
                *code = *len as u32;
            };
            let (groups, rest) = codes.as_chunks_mut::<8>();
            for group in groups {
                super::prefetch_after(std::ptr::slice_from_raw_parts(target.wrapping_add(len), 64));
                group.iter_mut().for_each(|code| copy(code, &mut len));
            }
            rest.iter_mut().for_each(|code| copy(code, &mut len));
            // SAFETY: the copies wrote every byte up to `len`.
            unsafe { out.set_len(len) };
        }
    }
}

/// Appends the FSST codes of `value`. The crate's safe function allocates for each value.
#[inline]
pub fn fsst_compress(compressor: &fsst::Compressor, value: &[u8], out: &mut Vec<u8>) {
    out.reserve((value.len() + 1).saturating_mul(2));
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
    fn expands_like_one_symbol_at_a_time() {
        on_each_path(|| {
            for (longest, count) in [(16, 1003), (17, 1003), (32, 1003), (32, 20)] {
                let bytes: Vec<u8> = (0..(0..=longest).sum::<usize>()).map(|i| i as u8).collect();
                let symbols = SymbolTable::new(&bytes, (0..=longest).map(|len| (len, 1))).unwrap();
                let codes: Vec<u32> = (0..count).map(|i| i * 5 % (longest as u32 + 1)).collect();
                let (mut ends, mut got, mut want) = (codes.clone(), vec![9], vec![9]);
                assert!(symbols.expand(&mut ends, &mut got));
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
        let symbols = SymbolTable::new(b"abcd", [(2, 2)]).unwrap();
        assert!(!symbols.expand(&mut [0, 2], &mut Vec::new()));
        assert!(SymbolTable::new(b"abcd", [(3, 2)]).is_none());
        assert!(SymbolTable::new(b"abcd", [(3, 1)]).is_none());
        assert!(SymbolTable::new(&[0; 33], [(33, 1)]).is_none());
    }
}
