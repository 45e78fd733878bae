//! What the chooser may pick for a leaf, and how it scores a candidate.

use crate::encoding::{Encoding, Profile, ValueType};

/// How to encode one leaf.
#[derive(Clone, Copy)]
pub struct Settings {
    pub value_type: ValueType,
    pub profile: Profile,
    /// The caller's override.
    pub forced: Option<Encoding>,
    /// The memory that this leaf may keep from one task to the next.
    pub model_memory: usize,
}

impl Settings {
    /// Whether integers may be entropy-coded.
    pub fn entropy(&self) -> bool {
        self.profile == Profile::Compact || self.forced == Some(Encoding::Pco)
    }

    pub(super) fn allows(&self, encoding: Encoding) -> bool {
        let suits = encoding.suits(self.value_type);
        match self.forced {
            Some(Encoding::Pco) => {
                suits && !encoding.is_opaque() && encoding != Encoding::Dictionary
            }
            Some(forced) => forced == encoding,
            None => suits,
        }
    }

    pub(super) fn candidates(&self) -> impl Iterator<Item = Encoding> {
        Encoding::ALL.iter().copied().filter(|&encoding| self.allows(encoding))
    }

    /// The score for each byte of raw values, of an encoding that shrinks them to `ratio`: its bytes
    /// plus the price of its decoding time. The times are fixed figures, never measured, so that the
    /// same values always give the same choice.
    pub(super) fn score(&self, encoding: Encoding, ratio: f64) -> f64 {
        let bytes_a_nanosecond = match self.profile {
            Profile::Balanced => 0.2,
            Profile::Compact => 0.02,
        };
        ratio + bytes_a_nanosecond * (encoding.codec().decode_time)(ratio)
    }
}
