//! Tests of strings that no range of values can stand for.

use arrow_buffer::i256;
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};

use super::Set;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum TextTest {
    Contains,
    EndsWith,
    Like { escape: Option<char>, ignores_case: bool },
    Regex,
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
    pub fn new(test: TextTest, operand: &[u8], is_text: bool) -> Result<Self> {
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
