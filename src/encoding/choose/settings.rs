//! What the chooser may pick for a leaf, and how it scores a candidate.

use crate::encoding::codecs::dictionary;
use crate::encoding::ints::IntOptions;
use crate::encoding::{Compatibility, Encoding, MAX_STREAM_LEN, Profile, ValueType, Values};

/// The nanoseconds for each byte of values that any scan takes, to read them and to store them.
const BASE_TIME: f64 = 0.1;
/// A ratio that is not worth any more time to improve on.
const NEGLIGIBLE_RATIO: f64 = 0.002;

/// How to encode one leaf.
#[derive(Clone, Copy)]
pub struct Settings {
    pub value_type: ValueType,
    /// Whether the values are strings of characters, and not just of bytes.
    pub is_text: bool,
    pub profile: Profile,
    pub compatibility: Compatibility,
    /// The caller's override.
    pub forced: Option<Encoding>,
    /// The memory that this leaf may keep from one task to the next.
    pub model_memory: usize,
}

impl Settings {
    /// The layouts for its integers, which may lie in long chunks.
    pub fn ints(&self, in_long_chunks: bool) -> IntOptions {
        let is_compact = self.profile == Profile::Compact;
        let step_bits = match self.forced {
            None if Encoding::Entropy.is_within(self.compatibility) => {
                Some(if is_compact { 0.02 } else { 0.4 })
            }
            Some(Encoding::Entropy | Encoding::Tokens) => Some(0.0),
            _ => None,
        };
        IntOptions {
            pco: is_compact && self.forced != Some(Encoding::Entropy)
                || self.forced == Some(Encoding::Pco),
            step_bits,
            repeats: step_bits.filter(|_| in_long_chunks).map(|_| if is_compact { 9 } else { 3 }),
        }
    }

    pub(super) fn allows(&self, encoding: Encoding) -> bool {
        let suits = encoding.suits(self.value_type) && encoding.is_within(self.compatibility);
        match self.forced {
            Some(Encoding::Pco | Encoding::Entropy) => {
                suits && !encoding.is_opaque() && encoding != Encoding::Dictionary
            }
            Some(forced) => forced == encoding,
            None => suits && !self.has_successor(encoding),
        }
    }

    /// Whether a later encoding does all that this one does.
    fn has_successor(&self, encoding: Encoding) -> bool {
        matches!(encoding, Encoding::Fsst | Encoding::OnPair)
            && Encoding::Tokens.is_within(self.compatibility)
    }

    pub(super) fn candidates(&self) -> impl Iterator<Item = Encoding> {
        Encoding::ALL.iter().copied().filter(|&encoding| self.allows(encoding))
    }

    pub(super) fn max_entries(&self) -> usize {
        if self.allows_large_dictionary() { dictionary::MAX_LARGE_ENTRIES } else { MAX_STREAM_LEN }
    }

    pub(super) fn allows_dictionary(&self, entries: &Values) -> bool {
        let fits_large =
            entries.size() <= dictionary::MAX_LARGE_BYTES && entries.len() <= self.max_entries();
        !dictionary::is_large(entries) || (self.allows_large_dictionary() && fits_large)
    }

    fn allows_large_dictionary(&self) -> bool {
        self.forced.is_none() && Encoding::LargeDictionary.is_within(self.compatibility)
    }

    /// The score of an encoding that shrinks values to `ratio`; less is better. It is that ratio, times
    /// a small power of the time to decode them: in `balanced`, twice the time has to save a sixth.
    /// The times are fixed figures, never measured, so that the same values always give the same choice.
    pub(super) fn score(&self, encoding: Encoding, ratio: f64) -> f64 {
        self.score_with_time(ratio, (encoding.codec().decode_time)(ratio))
    }

    /// The same given the nanoseconds to decode a byte of values.
    pub(super) fn score_with_time(&self, ratio: f64, time: f64) -> f64 {
        let slowdown = 1.0 + time / BASE_TIME;
        // Square roots, unlike other powers, are the same on every machine.
        let fourth_root = slowdown.sqrt().sqrt();
        let penalty = match self.profile {
            Profile::Balanced => fourth_root,
            Profile::Compact => fourth_root.sqrt().sqrt().sqrt(),
        };
        (ratio + NEGLIGIBLE_RATIO) * penalty
    }

    /// The most raw bytes in a long chunk. A scan keeps an opaque chunk of each leaf decoded, so in a
    /// wide table they are shorter.
    pub fn long_chunk_bytes(&self) -> usize {
        self.model_memory.clamp(4 << 10, 1 << 20)
    }

    /// What long chunks of that many integers count for, if they take `bytes`. Saving a bit or two of
    /// each isn't worth a slow lookup, unless that is nearly all that they take.
    pub(super) fn price_long_integers(&self, bytes: f64, count: usize) -> f64 {
        match self.profile {
            Profile::Balanced => (1.5 * bytes + 1.5 * count as f64 / 8.0).min(4.0 * bytes),
            Profile::Compact => 1.05 * bytes,
        }
    }

    /// How much larger a long chunk of text counts, since a lookup decodes all of it.
    pub(super) fn long_chunk_penalty(&self) -> f64 {
        match self.profile {
            Profile::Balanced => 2.0,
            Profile::Compact => 1.15,
        }
    }

    /// The price of reading that many values of another column too.
    pub fn reference_bytes(&self, count: usize) -> f64 {
        let bits = match self.profile {
            Profile::Balanced => 1.8,
            Profile::Compact => 0.05,
        };
        bits * count as f64 / 8.0
    }
}
