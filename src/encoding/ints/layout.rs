//! The first byte of stored integers, which says how the rest is laid out.

pub const CONSTANT: u8 = 0;
pub const BLOCKS: u8 = 1;
pub const DELTA: u8 = 2;
pub const RUNS: u8 = 3;
pub const PCO: u8 = 4;
/// Set in the first byte if the words have 64 bits, not 32.
pub const WIDE: u8 = 0x80;
