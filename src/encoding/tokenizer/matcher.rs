//! Finds the longest symbol that some text starts with, by a binary search on its length.
//!
//! A hash table holds each symbol, and those of its prefixes that the search passes on the way to it.
//! Each of the four steps asks the table for one length, and goes on to longer ones if that is there.
//! No step branches, so many places are searched at once.

use super::symbol::Symbol;
use crate::kernel::lanes::{Gather, Lanes, each};

/// A key whose slot is taken is left out, so the table is sparse, as far as it still fits in a cache.
const SLOTS_A_SYMBOL: usize = 32;
const MAX_SLOTS: usize = 1 << 17;
/// A *match* is a code in 16 bits, and above that its symbol's length in 4.
const MATCH_BITS: u32 = 20;

pub struct Matcher {
    /// By code. The first 256 are the single bytes, so any text has a match.
    symbols: Vec<[u8; 16]>,
    /// The longest match for a key, XORed with the key's hash. Another key leaves high bits set.
    slots: Vec<u32>,
}

/// Extends a hash by the first `len` bytes of `word`. Its low bits pick a slot.
#[inline(always)]
fn mix(hash: u32, word: u32, len: u32) -> u32 {
    let bytes = word & u32::MAX >> (32 - 8 * len);
    let product = (hash ^ bytes).wrapping_add(len << 29).wrapping_mul(0x9E37_79B1);
    product ^ product >> 14
}

fn hash_of(key: Symbol) -> u32 {
    let word = |at: usize| (key.bytes() >> (8 * at)) as u32;
    let extend = |hash, at| mix(hash, word(at), (key.len() - at).min(4) as u32);
    (0..key.len()).step_by(4).fold(0, extend)
}

impl Matcher {
    pub fn symbol_count(&self) -> usize {
        self.symbols.len()
    }

    pub fn symbol(&self, code: usize) -> Symbol {
        Symbol::from_le_bytes(self.symbols[code])
    }

    /// A match in each lane, given its next 16 bytes and how many of those a symbol may take. It is the
    /// longest, but where hashes collide, which leaves a single byte.
    #[inline(always)]
    pub fn find(&self, gather: Gather, words: &[Lanes; 4], limits: &Lanes) -> Lanes {
        let guesses = self.guess(gather, words, limits);
        let last_code = self.symbols.len() as u32 - 1;
        let codes = each(|lane| (guesses[lane] & 0xFFFF).min(last_code));
        let symbols = gather.windows(self.symbols.as_flattened(), &each(|lane| 16 * codes[lane]));
        each(|lane| {
            let len = symbols[3][lane] >> 24;
            let differing = |word: usize| {
                let bits = (8 * len).saturating_sub(32 * word as u32);
                (words[word][lane] ^ symbols[word][lane]) & !u32::MAX.unbounded_shl(bits)
            };
            let is_spelled = differing(0) | differing(1) | differing(2) | differing(3) == 0;
            let is_right = is_spelled & (len <= limits[lane]);
            if is_right { len << 16 | codes[lane] } else { first_byte(words, lane) }
        })
    }

    /// Flips the bits of each slot's match that `noise` gives, as a collision of hashes would.
    #[cfg(test)]
    pub fn confuse(&mut self, mut noise: impl FnMut() -> u32) {
        self.slots.iter_mut().for_each(|slot| *slot ^= noise() & noise() & noise());
    }

    /// The match that the hashes lead to in each lane.
    #[inline(always)]
    fn guess(&self, gather: Gather, words: &[Lanes; 4], limits: &Lanes) -> Lanes {
        let mut search = Search {
            best: each(|lane| first_byte(words, lane)),
            hashes: [0; _],
            spare: *limits,
            is_hit: [0; _],
        };
        let hashes = each(|lane| mix(mix(0, words[0][lane], 4), words[1][lane], 4));
        search.step(self, gather, &hashes, 8);
        search.hashes = search.select(&hashes, &search.hashes);
        let first = search.select(&words[2], &words[0]);
        let second = search.select(&words[3], &words[1]);

        let hashes = each(|lane| mix(search.hashes[lane], first[lane], 4));
        search.step(self, gather, &hashes, 4);
        search.hashes = search.select(&hashes, &search.hashes);
        let last = search.select(&second, &first);

        let hashes = each(|lane| mix(search.hashes[lane], last[lane], 2));
        search.step(self, gather, &hashes, 2);
        let lens = search.select(&[3; _], &[1; _]);
        let hashes = each(|lane| mix(search.hashes[lane], last[lane], lens[lane]));
        search.step(self, gather, &hashes, 1);
        search.best
    }
}

#[inline(always)]
fn first_byte(words: &[Lanes; 4], lane: usize) -> u32 {
    1 << 16 | words[0][lane] & 0xFF
}

/// How far the search has got in each lane.
struct Search {
    best: Lanes,
    /// Of the whole words that are known to start a key.
    hashes: Lanes,
    /// The bytes that a symbol may have beyond those that are known to.
    spare: Lanes,
    /// All ones where the last step found its key.
    is_hit: Lanes,
}

impl Search {
    /// Asks for the keys with these hashes, which are `more` bytes longer than what is known.
    #[inline(always)]
    fn step(&mut self, matcher: &Matcher, gather: Gather, hashes: &Lanes, more: u32) {
        let slots = gather.entries(&matcher.slots, hashes);
        let found = each(|lane| slots[lane] ^ hashes[lane]);
        let is_hit = |lane: usize| (found[lane] >> MATCH_BITS == 0) & (self.spare[lane] >= more);
        self.is_hit = each(|lane| u32::from(is_hit(lane)).wrapping_neg());
        self.best = self.select(&found, &self.best);
        self.spare = each(|lane| self.spare[lane] - (self.is_hit[lane] & more));
    }

    #[inline(always)]
    fn select(&self, if_hit: &Lanes, if_missed: &Lanes) -> Lanes {
        each(|lane| if_hit[lane] & self.is_hit[lane] | if_missed[lane] & !self.is_hit[lane])
    }
}

/// A matcher that symbols are added to.
pub struct MatcherBuilder {
    matcher: Matcher,
    /// The first stands for none.
    keys: Vec<Key>,
    /// The place in `keys` of each slot's key.
    places: Vec<u16>,
}

#[derive(Clone, Copy)]
struct Key {
    bytes: Symbol,
    hash: u32,
    /// Zero, unless it is a symbol itself.
    code: u16,
}

impl MatcherBuilder {
    /// For up to `capacity` symbols, which is at most 16,384.
    pub fn new(capacity: usize) -> Self {
        let symbols = Vec::from_iter((0..256).map(|byte| Symbol::new(byte, 1).to_le_bytes()));
        let none = Key { bytes: Symbol::new(0, 0), hash: 0, code: 0 };
        let slots = (SLOTS_A_SYMBOL * capacity).next_power_of_two().min(MAX_SLOTS);
        let matcher = Matcher { symbols, slots: vec![0; slots] };
        Self { matcher, keys: vec![none], places: vec![0; slots] }
    }

    /// Until it is finished, it may miss a symbol that was added after a longer one that starts with it.
    pub fn matcher(&self) -> &Matcher {
        &self.matcher
    }

    /// Adds a symbol of two or more bytes, unless it is there or another key has one of its slots.
    pub fn insert(&mut self, symbol: Symbol) -> bool {
        // The search passes each length that is the symbol's without some of its lowest bits.
        let mut new_keys = [self.keys[0]; 4];
        let mut count = 0;
        let mut len = symbol.len();
        while len > 0 {
            let bytes = symbol.prefix(len);
            let hash = hash_of(bytes);
            match self.place(hash) {
                0 => new_keys[count] = Key { bytes, hash, code: 0 },
                place if self.keys[place].bytes == bytes => break,
                _ => return false,
            }
            count += 1;
            len &= len - 1;
        }
        for &key in new_keys[..count].iter().rev() {
            let slot = self.slot(key.hash);
            self.places[slot] = self.keys.len() as u16;
            self.keys.push(key);
            if key.bytes != symbol {
                self.fill_slot(key);
            }
        }
        let place = self.place(hash_of(symbol));
        let is_new = self.keys[place].code == 0;
        if is_new {
            self.keys[place].code = self.matcher.symbols.len() as u16;
            self.matcher.symbols.push(symbol.to_le_bytes());
            self.fill_slot(self.keys[place]);
        }
        is_new
    }

    pub fn finish(mut self) -> Matcher {
        for place in 1..self.keys.len() {
            if self.keys[place].code == 0 {
                self.fill_slot(self.keys[place]);
            }
        }
        self.matcher
    }

    fn slot(&self, hash: u32) -> usize {
        hash as usize & (self.places.len() - 1)
    }

    fn place(&self, hash: u32) -> usize {
        self.places[self.slot(hash)].into()
    }

    /// Gives a key's slot the longest symbol that the key starts with.
    fn fill_slot(&mut self, key: Key) {
        let mut longest = key;
        for len in (2..key.bytes.len()).rev() {
            if longest.code != 0 {
                break;
            }
            let prefix = key.bytes.prefix(len);
            let other = self.keys[self.place(hash_of(prefix))];
            longest = if other.bytes == prefix { other } else { longest };
        }
        let found = match longest.code {
            0 => 1 << 16 | u32::from(key.bytes.bytes() as u8),
            code => (longest.bytes.len() as u32) << 16 | u32::from(code),
        };
        let slot = self.slot(key.hash);
        self.matcher.slots[slot] = key.hash ^ found;
    }
}
