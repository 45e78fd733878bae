//! Unsigned integers: what numbers, lengths, codes, digits and exponents all come down to.

mod bins;
mod blocks;
mod delta;
mod layout;
mod mask;
mod pco;
mod plan;
mod reader;
mod repeats;
mod reuse;
mod runs;
mod sliceable;
#[cfg(test)]
mod tests;
mod word;
mod writer;

pub use reader::Ints;
pub use word::{BLOCK, Word};
pub use writer::{IntOptions, IntWriter, LayoutsUsed};
