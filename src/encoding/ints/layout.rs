//! The first byte of stored integers, which says how the rest is laid out.

pub const CONSTANT: u8 = 0;
pub const BLOCKS: u8 = 1;
pub const DELTA: u8 = 2;
pub const RUNS: u8 = 3;
pub const PCO: u8 = 4;
/// These make up the entropy stage, and may hold other integers.
pub const FLAT: u8 = 5;
pub const SPLIT: u8 = 6;
pub const MASKED_RUNS: u8 = 7;
pub const NESTED_DELTA: u8 = 8;
pub const REPEATS: u8 = 9;
/// Set in the first byte if the words have 64 bits, not 32.
pub const WIDE: u8 = 0x80;

/// How deep integers lie within others at most.
pub const MAX_DEPTH: u8 = 48;
