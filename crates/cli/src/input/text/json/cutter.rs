//! Finds the rows, and checks their syntax.

use jiter::JiterErrorType::JsonError;
use jiter::JsonErrorType::*;

use crate::input::text::cut::{Cut, Fault};

/// Every column has a slot for each row of a block, however few rows have its key.
const MOST_ROWS: usize = 8192;

pub fn is_at_start_of(text: &str) -> bool {
    let text = text.trim_start();
    match text.strip_prefix('[') {
        Some(items) => items.trim_start().starts_with(['{', ']']),
        None => text.starts_with('{'),
    }
}

#[derive(Default)]
pub struct Cutter {
    is_in_array: bool,
}

impl Cutter {
    pub fn cut(&mut self, text: &str, is_all: bool) -> Cut {
        let mut cut = Cut::default();
        while cut.objects.len() < MOST_ROWS && cut.fault.is_none() {
            let at = cut.len;
            let mut fail =
                |offset, message: &str| cut.fault = Some(Fault { offset, message: message.into() });
            match text.as_bytes().get(at) {
                None if is_all && self.is_in_array => fail(at, "the array isn't closed"),
                None => break,
                // Half of a line end would be counted as a line.
                Some(b'\r') if at + 1 == text.len() && !is_all => break,
                Some(b' ' | b'\t' | b'\r' | b'\n' | b',') => cut.len += 1,
                Some(b'[') if !self.is_in_array => {
                    self.is_in_array = true;
                    cut.len += 1;
                }
                Some(b']') if self.is_in_array => {
                    self.is_in_array = false;
                    cut.len += 1;
                }
                Some(b'{') => {
                    let mut parser = super::parser(&text[at..]);
                    let Err(error) = parser.next_skip() else {
                        cut.len += parser.current_index();
                        cut.objects.push(at..cut.len);
                        continue;
                    };
                    match error.error_type {
                        JsonError(
                            EofWhileParsingList
                            | EofWhileParsingObject
                            | EofWhileParsingString
                            | EofWhileParsingValue,
                        ) if is_all => fail(at, "the JSON is cut short"),
                        // Where the text ends within a number or a word, the fault may be named otherwise.
                        _ if !is_all
                            && !text.as_bytes()[at..].iter().skip(error.index).any(ends_token) =>
                        {
                            break;
                        }
                        JsonError(EofWhileParsingString) => break,
                        fault => {
                            fail((at + error.index).min(text.len()), &format!("bad JSON: {fault}"))
                        }
                    }
                }
                Some(_) => {
                    let start = text[at..].lines().next().unwrap_or_default();
                    let start: String = start.chars().take(20).collect();
                    fail(at, &format!("a row of JSON must be an object, and this is {start:?}"))
                }
            }
        }
        cut
    }
}

fn ends_token(byte: &u8) -> bool {
    b",]}\n".contains(byte)
}
