//! Codes to bytes, by a table of short strings: the decoder of FSST, OnPair and dictionaries.

use std::ops::Range;
use std::ptr::slice_from_raw_parts;

use once_cell::race::OnceBox;

use super::vectorized;
#[cfg(target_arch = "x86_64")]
use super::vectors::{Avx2, Avx512, Vectors};

/// Every symbol is copied with one load and store of this many bytes, or of half as many.
const WIDE: usize = 32;
/// Codes decoded for each reservation of output, which has to assume the longest symbols.
const STRIDE: usize = 256;

/// Short byte strings, numbered from zero.
pub struct SymbolTable {
    /// The symbols end to end, then [`WIDE`] bytes of padding.
    bytes: Vec<u8>,
    /// Each symbol's start in `bytes`, shifted left by 8, and its length. Last comes an empty one,
    /// which no stored code may name.
    spans: Vec<u32>,
    longest: usize,
    /// A scan is a quarter faster with these, and a lookup doesn't wait for them to be built.
    slots: OnceBox<Slots>,
    /// The same for a CPU that can join four at once: each in one word, with its length in the last byte.
    #[cfg(target_arch = "x86_64")]
    sized_words: OnceBox<Vec<u128>>,
}

/// Each symbol in one aligned word, with zeros after it, or else in two words; and its length.
struct Slots {
    words: Vec<u128>,
    lens: Vec<u8>,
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
        spans.push(0);
        let padded = (start == bytes.len()).then(|| [bytes, &[0; WIDE]].concat())?;
        Some(Self {
            bytes: padded,
            spans,
            longest,
            slots: OnceBox::new(),
            #[cfg(target_arch = "x86_64")]
            sized_words: OnceBox::new(),
        })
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
        self.expand_except(codes, std::iter::empty(), out)
    }

    /// The same, but that the codes in `gaps` stand for nothing. That is quicker than closing short gaps.
    #[must_use]
    pub fn expand_except(
        &self,
        codes: &mut [u32],
        gaps: impl Iterator<Item = Range<usize>>,
        out: &mut Vec<u8>,
    ) -> bool {
        let empty_symbol = self.spans.len() - 1;
        if !super::all_below(codes, empty_symbol) {
            return false;
        }
        gaps.for_each(|gap| codes[gap].fill(empty_symbol as u32));
        if codes.len() < STRIDE / 2 {
            self.expand_few(codes, out);
            return true;
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(vectors) = Avx512::detect().filter(|_| self.longest < 16) {
            let words = self.sized_words.get_or_init(|| Box::new(self.make_sized_words()));
            // SAFETY: every code was checked, and no symbol has over 15 bytes.
            let done = vectors.run(
                #[inline(always)]
                || unsafe { join_symbols(vectors, words, codes, out) },
            );
            self.expand_few(&mut codes[done..], out);
            return true;
        }
        let slots = self.slots.get_or_init(|| Box::new(self.make_slots()));
        // SAFETY: every code was checked, and the slots are as wide as `longest` says here.
        unsafe {
            match self.longest {
                #[cfg(target_arch = "x86_64")]
                ..=16 if Avx2::detect().is_some() => avx2::copy(slots, codes, out),
                ..=16 => slots.copy::<16>(codes, out),
                _ => vectorized!(|| slots.copy::<WIDE>(codes, out)),
            }
        }
        true
    }

    fn expand_few(&self, codes: &mut [u32], out: &mut Vec<u8>) {
        out.reserve(codes.len() * self.longest + WIDE);
        for code in codes {
            let span = self.spans[*code as usize] as usize;
            let len = out.len();
            out.extend_from_slice(&self.bytes[span >> 8..][..WIDE]);
            out.truncate(len + (span & 0xFF));
            *code = out.len() as u32;
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn make_sized_words(&self) -> Vec<u128> {
        let word = |&span: &u32| {
            let mut bytes = self.bytes[span as usize >> 8..][..16].as_chunks().0[0];
            bytes[15] = span as u8;
            u128::from_le_bytes(bytes)
        };
        self.spans.iter().map(word).collect()
    }

    fn make_slots(&self) -> Slots {
        let words_each = if self.longest <= 16 { 1 } else { 2 };
        let mut words = Vec::with_capacity(words_each * self.spans.len());
        for span in self.spans.iter().map(|&span| span as usize) {
            let halves = self.bytes[span >> 8..][..WIDE].as_chunks().0;
            let mask = u128::MAX.unbounded_shr(128u32.saturating_sub(8 * (span as u32 & 0xFF)));
            words.push(u128::from_le_bytes(halves[0]) & mask);
            if words_each == 2 {
                words.push(u128::from_le_bytes(halves[1]));
            }
        }
        Slots { words, lens: self.spans.iter().map(|&span| span as u8).collect() }
    }
}

impl Slots {
    /// # Safety
    ///
    /// There is a slot for each code, and `N` is the bytes of one.
    #[inline(always)]
    unsafe fn copy<const N: usize>(&self, codes: &mut [u32], out: &mut Vec<u8>) {
        let words = self.words.as_ptr().cast::<u8>();
        let lens = self.lens.as_ptr();
        for codes in codes.chunks_mut(STRIDE) {
            out.reserve(codes.len() * N);
            let target = out.as_mut_ptr();
            let mut len = out.len();
            for group in codes.chunks_mut(8) {
                super::prefetch_after(slice_from_raw_parts(target.wrapping_add(len), 64));
                for code in group {
                    let index = *code as usize;
                    // SAFETY: there is a slot of `N` bytes and a length for every code, and `N` bytes
                    // are reserved for each, which uses at most those.
                    unsafe {
                        words.add(index * N).copy_to_nonoverlapping(target.add(len), N);
                        len += usize::from(*lens.add(index));
                    }
                    *code = len as u32;
                }
            }
            // SAFETY: the copies wrote every byte up to `len`.
            unsafe { out.set_len(len) };
        }
    }
}

/// Expands whole groups of 16 codes, and returns how many codes those are.
///
/// # Safety
///
/// There is a word for each code, with a length of at most 15.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn join_symbols(
    vectors: Avx512,
    words: &[u128],
    codes: &mut [u32],
    out: &mut Vec<u8>,
) -> usize {
    let groups = codes.as_chunks_mut::<16>().0;
    for groups in groups.chunks_mut(STRIDE / 16) {
        out.reserve(groups.len() * 16 * 16);
        let target = out.as_mut_ptr();
        let mut len = out.len();
        for group in groups {
            super::prefetch_after(slice_from_raw_parts(target.wrapping_add(len), 128));
            // Codes come quicker from memory than out of a vector.
            let codes = std::hint::black_box(&*group);
            // SAFETY: the caller's promise.
            let word = |at: usize| unsafe { words.get_unchecked(codes[at] as usize) };
            let four = |at: usize| [word(at), word(at + 1), word(at + 2), word(at + 3)];
            let symbols = [four(0), four(4), four(8), four(12)];
            let ends = vectors.running_sum(vectors.string_lengths(symbols));
            let ends = ends.map(|end| end.wrapping_add(len as u32));
            let joined = [
                vectors.join_strings(symbols[0]),
                vectors.join_strings(symbols[1]),
                vectors.join_strings(symbols[2]),
                vectors.join_strings(symbols[3]),
            ];
            for (bytes, count) in joined {
                // SAFETY: 64 bytes are reserved for each four symbols, which use fewer.
                unsafe { target.add(len).cast::<[u32; 16]>().write_unaligned(bytes) };
                len += count;
            }
            *group = ends;
        }
        // SAFETY: the stores wrote every byte up to `len`.
        unsafe { out.set_len(len) };
    }
    16 * groups.len()
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::ptr::slice_from_raw_parts;

    use super::{STRIDE, Slots};

    /// For each length: the shuffle that moves 16 bytes up by that much, with zeros around them.
    static SHIFTS: [__m256i; 17] = {
        let mut table = [[0x80u8; 32]; 17];
        let mut at = 0;
        while at < 17 * 16 {
            table[at / 16][at / 16 + at % 16] = (at % 16) as u8;
            at += 1;
        }
        // SAFETY: a vector is plain bytes.
        unsafe { std::mem::transmute(table) }
    };

    /// Joins two symbols for each store, since it is the unaligned stores that take the time.
    ///
    /// # Safety
    ///
    /// There is a slot of 16 bytes for each code.
    #[target_feature(enable = "avx2")]
    pub unsafe fn copy(slots: &Slots, codes: &mut [u32], out: &mut Vec<u8>) {
        let words = slots.words.as_ptr().cast::<__m128i>();
        let lens = slots.lens.as_ptr();
        let (groups, rest) = codes.as_chunks_mut::<8>();
        for groups in groups.chunks_mut(STRIDE / 8) {
            out.reserve(groups.len() * 8 * 16);
            let target = out.as_mut_ptr();
            let mut len = out.len();
            for group in groups {
                crate::kernel::prefetch_after(slice_from_raw_parts(target.wrapping_add(len), 64));
                for pair in group.as_chunks_mut::<2>().0 {
                    let first = pair[0] as usize;
                    let second = pair[1] as usize;
                    // SAFETY: each code has a slot and a length of at most 16, and 32 bytes are reserved
                    // for each pair, which uses at most those.
                    unsafe {
                        let first_len = usize::from(*lens.add(first));
                        let low = _mm256_zextsi128_si256(*words.add(first));
                        let high = _mm256_broadcastsi128_si256(*words.add(second));
                        let high = _mm256_shuffle_epi8(high, *SHIFTS.get_unchecked(first_len));
                        _mm256_storeu_si256(target.add(len).cast(), _mm256_or_si256(low, high));
                        let middle = len + first_len;
                        len = middle + usize::from(*lens.add(second));
                        let ends = u64::from(middle as u32) | (len as u64) << 32;
                        pair.as_mut_ptr().cast::<u64>().write_unaligned(ends);
                    }
                }
            }
            // SAFETY: the stores wrote every byte up to `len`.
            unsafe { out.set_len(len) };
        }
        // SAFETY: the caller's promise.
        unsafe { slots.copy::<16>(rest, out) };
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
            for (longest, count) in
                [(3, 1003), (15, 1003), (16, 1003), (17, 1003), (32, 1003), (32, 20)]
            {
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
    fn the_codes_in_gaps_stand_for_nothing() {
        on_each_path(|| {
            let symbols = SymbolTable::new(b"abcd", [(2, 2)]).unwrap();
            let mut ends = [0, 1].repeat(100);
            let mut got = Vec::new();
            assert!(symbols.expand_except(&mut ends, [0..1, 3..199].into_iter(), &mut got));
            assert_eq!(got, b"cdabcd");
            assert_eq!(ends, [[0, 2].as_slice(), &[4; 197], &[6]].concat());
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
