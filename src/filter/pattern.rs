//! Tests of strings that no range of values can stand for.

use std::fmt;
use std::sync::Arc;

use arrow_buffer::i256;
use memchr::memmem::Finder;
use once_cell::race::OnceBox;
use regex::bytes::{Regex, RegexBuilder};

use super::{Literal, Set};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum TextTest {
    Contains,
    EndsWith,
    Like { escape: Option<char>, ignores_case: bool },
    Regex,
}

/// A test with its operand. It is compiled once, however many files it is bound to.
pub struct TextSearch {
    test: TextTest,
    pub operand: Literal,
    /// For binary values, and for text.
    patterns: [OnceBox<Pattern>; 2],
}

impl fmt::Debug for TextSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?}", self.test, self.operand)
    }
}

impl TextSearch {
    pub fn new(test: TextTest, operand: Literal) -> Arc<Self> {
        Arc::new(Self { test, operand, patterns: Default::default() })
    }

    /// `None` if the operand is no string.
    pub fn pattern(&self, is_text: bool) -> Option<Result<&Pattern>> {
        let operand = self.operand.as_bytes()?;
        let compile = || Pattern::new(self.test, operand, is_text).map(Box::new);
        Some(self.patterns[usize::from(is_text)].get_or_try_init(compile))
    }
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Contains(Box<Finder<'static>>),
    EndsWith(Vec<u8>),
    Regex(Regex),
    /// The lengths that pass.
    Characters(Set<i256>),
    Bytes(Set<i256>),
}

impl Pattern {
    /// Unless the values are text, each byte is a character.
    fn new(test: TextTest, operand: &[u8], is_text: bool) -> Result<Self> {
        let text =
            || str::from_utf8(operand).map_err(|_| Error::invalid("a pattern has to be text"));
        let expression = match test {
            TextTest::Contains => {
                return Ok(Self::Contains(Finder::new(operand).into_owned().into()));
            }
            TextTest::EndsWith => return Ok(Self::EndsWith(operand.to_vec())),
            TextTest::Like { escape, ignores_case } => {
                like_as_regex(text()?, escape, ignores_case)?
            }
            TextTest::Regex => text()?.to_owned(),
        };
        RegexBuilder::new(&expression)
            .unicode(is_text)
            .build()
            .map(Self::Regex)
            .map_err(Error::invalid)
    }

    #[inline]
    pub fn matches(&self, value: &[u8]) -> bool {
        match self {
            Self::Contains(part) => part.find(value).is_some(),
            Self::EndsWith(suffix) => value.ends_with(suffix),
            Self::Regex(expression) => expression.is_match(value),
            Self::Characters(lengths) => {
                let is_first_byte = |byte: &&u8| !(0x80..0xC0).contains(*byte);
                lengths.has_count(value.iter().filter(is_first_byte).count())
            }
            Self::Bytes(lengths) => lengths.has_count(value.len()),
        }
    }
}

fn like_as_regex(pattern: &str, escape: Option<char>, ignores_case: bool) -> Result<String> {
    let mut expression = String::from(if ignores_case { "(?is)^" } else { "(?s)^" });
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let unfinished =
            || Error::invalid(format!("the pattern {pattern:?} ends with its escape character"));
        expression += &match character {
            _ if Some(character) == escape => {
                regex::escape(&characters.next().ok_or_else(unfinished)?.to_string())
            }
            '%' => ".*".into(),
            '_' => ".".into(),
            _ => regex::escape(&character.to_string()),
        };
    }
    Ok(expression + "$")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_is_compiled_once_for_text_and_once_for_bytes() {
        let search = TextSearch::new(TextTest::Regex, "^.$".into());
        let pattern = |is_text| search.pattern(is_text).unwrap().unwrap();
        assert!(std::ptr::eq(pattern(true), pattern(true)));
        assert!(pattern(true).matches("é".as_bytes()));
        assert!(!pattern(false).matches("é".as_bytes()));
    }
}
