//! Learns the byte strings that are common in a text, and cuts text into those *symbols*.
//!
//! The method is OnPair's: two symbols that often follow each other become a new one. Only the table of
//! symbols and their codes are stored, so a reader needs nothing of this module.

mod matcher;
mod parse;
mod symbol;
#[cfg(test)]
mod tests;
mod train;

pub use matcher::Matcher;
pub use parse::{Parser, Tokens};
pub use train::{Vocabulary, train};
