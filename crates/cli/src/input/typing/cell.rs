//! Cells of text, and how one is read as a value.

use arrow_buffer::i256;

use super::{Style, Value, number, time};

/// What programs write for a missing value. In a column of text they are words: NA is also Namibia.
const MARKERS: [&str; 10] = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaT", "\\N"];

/// A cell that isn't null.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a str,
    /// Its file says that it is no number or Boolean, as JSON can.
    pub is_string: bool,
}

/// One column of a block of rows.
pub trait Cells {
    fn len(&self) -> usize;
    fn get(&self, row: usize) -> Option<Cell<'_>>;
    /// It may count through the block, so it is for messages.
    fn line(&self, row: usize) -> u64;
}

impl Cell<'_> {
    pub fn value(self, style: Style) -> Option<Value> {
        self.number(style).or_else(|| self.moment(style)).or_else(|| self.word(style))
    }

    #[inline]
    pub fn number(self, style: Style) -> Option<Value> {
        // JSON has only strings for NaN and infinity.
        let may_be = !self.is_string
            || style.is_forced
            || matches!(self.text, "NaN" | "Infinity" | "-Infinity");
        if may_be { number::parse(self.text, style) } else { None }
    }

    pub fn decimal(self, style: Style, scale: i8) -> Option<i256> {
        number::decimal(self.text, style, scale).filter(|_| !self.is_string)
    }

    pub fn moment(self, style: Style) -> Option<Value> {
        time::parse(self.text.trim_ascii(), style)
    }

    /// A Boolean, or a marker of a missing value.
    pub fn word(self, style: Style) -> Option<Value> {
        let text = self.text.trim();
        let is_any = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        match text {
            _ if MARKERS.contains(&text) => Some(Value::Missing),
            _ if self.is_string && !style.is_forced => None,
            _ if is_any(&["true", "false"])
                || (style.is_forced && is_any(&["t", "f", "yes", "no", "y", "n", "1", "0"])) =>
            {
                Some(Value::Boolean(text.starts_with(['t', 'T', 'y', 'Y', '1'])))
            }
            _ => None,
        }
    }
}
