//! Unsigned integers: what numbers, lengths, codes, digits and exponents all come down to.

mod blocks;
mod delta;
mod layout;
mod pco;
mod reader;
mod runs;
mod word;
mod writer;

pub use reader::Ints;
pub use word::{BLOCK, Word};
pub use writer::IntWriter;
