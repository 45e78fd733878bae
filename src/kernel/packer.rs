//! Writes the layout that [`super::bitpack`] reads.
//!
//! Narrow values are first joined into words, in loops that vectorize. Eight values take whole bytes, so
//! no group of eight has to wait for the one before it.

use super::bitpack::{low_bits, packed_len};
use super::vectorized;

/// The values that are joined at a time.
const BLOCK: usize = 256;
/// How far past its start the stores of one group reach.
const GROUP_REACH: usize = 32;

/// Appends the low `width` bits, at most 64, of `map` of each value.
#[inline]
pub fn pack<S: Copy>(values: &[S], width: u32, out: &mut Vec<u8>, map: impl Fn(S) -> u64) {
    if width == 0 {
        return;
    }
    let start = out.len();
    let len = packed_len(values.len(), width);
    out.resize(start + len + GROUP_REACH, 0);
    let target = &mut out[start..];
    let mask = low_bits(width);
    // Two values of 31 bits, after a part of a byte, don't fit in a word.
    if matches!(width, 1..=30 | 32) && values.len() >= 16 {
        let mut narrow = [0; BLOCK];
        for (index, block) in values.chunks(BLOCK).enumerate() {
            vectorized!(|| {
                for (narrow, &value) in narrow.iter_mut().zip(block) {
                    *narrow = map(value) as u32 & mask as u32;
                }
            });
            let groups = &mut narrow[..block.len().next_multiple_of(8)];
            groups[block.len()..].fill(0);
            pack_narrow(groups, width, &mut target[index * BLOCK / 8 * width as usize..]);
        }
    } else {
        let mut bits = BitWriter { out: target, at: 0, pending: 0, filled: 0 };
        for value in values.iter().map(|&value| map(value) & mask) {
            if width <= 56 {
                bits.put(value, width);
            } else {
                bits.put(value & low_bits(32), 32);
                bits.put(value >> 32, width - 32);
            }
        }
    }
    out.truncate(start + len);
}

fn pack_narrow(values: &[u32], width: u32, out: &mut [u8]) {
    vectorized!(|| match width {
        ..=8 => pack_lanes::<1>(values, width, out),
        9..=16 => pack_lanes::<2>(values, width, out),
        _ => pack_lanes::<4>(values, width, out),
    });
}

/// Packs whole groups of values that fit in `BYTES` bytes each. So a group is that many words.
#[inline(always)]
fn pack_lanes<const BYTES: usize>(values: &[u32], width: u32, out: &mut [u8]) {
    let mut buffer = [[0; BYTES]; BLOCK];
    for (lane, value) in buffer.iter_mut().zip(values) {
        lane.copy_from_slice(&value.to_le_bytes()[..BYTES]);
    }
    let words = buffer[..values.len()].as_flattened_mut().as_chunks_mut::<8>().0;
    for word in &mut *words {
        *word = close_gaps::<BYTES>(u64::from_le_bytes(*word), width).to_le_bytes();
    }
    let word_bits = width as usize * 8 / BYTES;
    for (index, group) in words.as_chunks::<BYTES>().0.iter().enumerate() {
        let target = &mut out[index * width as usize..][..GROUP_REACH];
        let mut before = 0;
        for (place, &word) in group.iter().enumerate() {
            let word = u64::from_le_bytes(word);
            let bit = place * word_bits;
            // The first byte is shared with the word before. One shift might be by all 64 bits.
            let shared = before >> 1 >> (word_bits - 1 - bit % 8);
            let byte = (bit / 8).min(GROUP_REACH - 8);
            target[byte..byte + 8].copy_from_slice(&(word << (bit % 8) | shared).to_le_bytes());
            before = word;
        }
    }
}

/// Moves the values in a word's lanes together: first by pairs, then by pairs of pairs.
#[inline(always)]
fn close_gaps<const BYTES: usize>(mut word: u64, mut width: u32) -> u64 {
    const EVEN_LANES: [(usize, u64); 3] =
        [(1, 0x00FF_00FF_00FF_00FF), (2, 0x0000_FFFF_0000_FFFF), (4, 0xFFFF_FFFF)];
    for (bytes, even) in EVEN_LANES {
        if bytes >= BYTES {
            word = word & even | (word >> (8 * bytes) & even) << width;
            width *= 2;
        }
    }
    word
}

struct BitWriter<'a> {
    out: &'a mut [u8],
    at: usize,
    pending: u64,
    filled: u32,
}

impl BitWriter<'_> {
    /// Writes up to 56 bits. Storing a whole word each time needs no branch.
    #[inline(always)]
    fn put(&mut self, bits: u64, width: u32) {
        self.pending |= bits << self.filled;
        self.filled += width;
        self.out[self.at..self.at + 8].copy_from_slice(&self.pending.to_le_bytes());
        self.at += (self.filled / 8) as usize;
        self.pending >>= self.filled & 56;
        self.filled %= 8;
    }
}
