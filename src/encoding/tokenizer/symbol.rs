//! A short byte string that fits in one number.

/// The bytes, least significant first, and in the last byte how many there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol(u128);

impl Symbol {
    pub const MAX_LEN: usize = 15;

    /// The first `len` bytes of a little-endian number.
    #[inline(always)]
    pub fn new(bytes: u128, len: usize) -> Self {
        static MASKS: [u128; 16] = {
            let mut masks = [0; 16];
            let mut len = 0;
            while len < masks.len() {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        Self(bytes & MASKS[len % 16] | (len as u128) << 120)
    }

    pub fn from_le_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_le_bytes(bytes))
    }

    pub fn to_le_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.0 >> 120) as usize
    }

    pub fn prefix(self, len: usize) -> Self {
        Self::new(self.0, len)
    }

    /// This and then `next`, or as much of that as fits.
    pub fn followed_by(self, next: Self) -> Self {
        let bytes = self.bytes() | next.bytes() << (8 * self.len());
        Self::new(bytes, Self::MAX_LEN.min(self.len() + next.len()))
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        self.0.to_le_bytes().into_iter().take(self.len())
    }

    /// The bytes as a little-endian number.
    pub fn bytes(self) -> u128 {
        self.0 & (u128::MAX >> 8)
    }
}
