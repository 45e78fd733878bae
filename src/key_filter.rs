//! A Bloom filter of the hashes in one segment of a key index, which rules the segment out for most other keys.
//!
//! All the bits of a hash are in one word, so a test costs one miss of the CPU's cache.

use crate::Result;
use crate::error::ensure;

/// A byte for each, which lets about one absent key in thirty pass.
const HASHES_PER_WORD: usize = 8;
/// Spreads a hash over the high bits of a word. It is 2^64 over the golden ratio.
const MIXER: u64 = 0x9E37_79B9_7F4A_7C15;

pub struct KeyFilter {
    /// At least one.
    words: Vec<u64>,
    hash_bits: u32,
}

impl KeyFilter {
    /// Of distinct hashes of that many bits.
    pub fn new(hashes: impl Iterator<Item = u32> + Clone, hash_bits: u32) -> Self {
        let len = hashes.clone().count().div_ceil(HASHES_PER_WORD).max(1);
        let mut filter = Self { words: vec![0; len], hash_bits };
        for hash in hashes {
            let word = filter.word_of(hash);
            filter.words[word] |= bits_of(hash);
        }
        filter
    }

    pub fn decode(bytes: &[u8], hash_bits: u32) -> Result<Self> {
        let (words, rest) = bytes.as_chunks();
        ensure!(!words.is_empty() && rest.is_empty(), "a filter of its index has a broken word");
        Ok(Self { words: words.iter().copied().map(u64::from_le_bytes).collect(), hash_bits })
    }

    pub fn encode(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn size(&self) -> usize {
        size_of_val(self.words.as_slice())
    }

    #[inline]
    pub fn may_have(&self, hash: u32) -> bool {
        let bits = bits_of(hash);
        self.words[self.word_of(hash)] & bits == bits
    }

    #[inline]
    fn word_of(&self, hash: u32) -> usize {
        ((u128::from(hash) * self.words.len() as u128) >> self.hash_bits) as usize
    }
}

#[inline]
fn bits_of(hash: u32) -> u64 {
    let product = u64::from(hash).wrapping_mul(MIXER);
    let mixed = (product ^ product >> 32).wrapping_mul(MIXER);
    [58, 52, 46, 40].iter().fold(0, |bits, shift| bits | 1 << (mixed >> shift & 63))
}
