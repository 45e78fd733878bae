//! Rules out, in a few bytes for each column, that a number is spelled in two ways, as 3.1 and 3.10 are.
//!
//! Programs write a column in one notation, and that is all it takes. Other columns need a [`super::Ledger`].

use std::collections::HashMap;

use arrow_schema::{FieldRef, Fields};

use super::number::{SAFE_DIGITS, split_digits};
use super::{Cell, Cells, Mark, Style, Value};

/// Below this, Python and C write an exponent.
const SMALL: f64 = 1e-4;

/// What the numbers of a column have shown about how they are written.
#[derive(Clone, Copy)]
pub struct Notation {
    fewest_decimals: usize,
    /// The most decimals among the numbers whose last decimal is 0.
    most_padded_decimals: usize,
    has_small_decimal: bool,
    has_small_exponent: bool,
    /// Such as `1,000`, `+0.5` or `1e3`.
    has_other: bool,
}

impl Default for Notation {
    fn default() -> Self {
        Self {
            fewest_decimals: usize::MAX,
            most_padded_decimals: 0,
            has_small_decimal: false,
            has_small_exponent: false,
            has_other: false,
        }
    }
}

impl Notation {
    pub fn of(cells: &impl Cells, style: Style) -> Self {
        let mark = if style.mark == Some(Mark::Comma) { ',' } else { '.' };
        let mut notation = Self::default();
        for cell in (0..cells.len()).filter_map(|row| cells.get(row)) {
            notation.add(cell, mark);
            if notation.has_other {
                break;
            }
        }
        notation
    }

    fn add(&mut self, cell: Cell, mark: char) {
        let text = cell.text.trim_ascii();
        let (whole, rest) = split_digits(text.strip_prefix('-').unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix(mark).map_or(("", rest), split_digits);
        if whole.is_empty() {
            let is_missing = cell.word(Style::default()) == Some(Value::Missing);
            self.has_other |= !is_missing && !text.eq_ignore_ascii_case("nan");
        } else if !rest.is_empty() {
            self.has_small_exponent = true;
            self.has_other |= !is_shortest_with_exponent(text);
        } else {
            self.fewest_decimals = self.fewest_decimals.min(fraction.len());
            if fraction.ends_with('0') {
                self.most_padded_decimals = self.most_padded_decimals.max(fraction.len());
            }
            self.has_small_decimal |= whole == "0" && fraction.starts_with("0000");
            let may_round = !fraction.is_empty() && whole.len() + fraction.len() > SAFE_DIGITS;
            self.has_other |= text == "-0" || (may_round && !is_shortest(text));
        }
    }

    fn merge(&mut self, later: Self) {
        self.fewest_decimals = self.fewest_decimals.min(later.fewest_decimals);
        self.most_padded_decimals = self.most_padded_decimals.max(later.most_padded_decimals);
        self.has_small_decimal |= later.has_small_decimal;
        self.has_small_exponent |= later.has_small_exponent;
        self.has_other |= later.has_other;
    }

    /// Whether each number is sure to have one spelling. Two plain ones differ in the zeros at their end.
    fn is_uniform(&self) -> bool {
        let has_both_small = self.has_small_decimal && self.has_small_exponent;
        self.most_padded_decimals <= self.fewest_decimals && !has_both_small && !self.has_other
    }
}

/// The notation of each column of numbers, by name.
#[derive(Default)]
pub struct Notations(HashMap<String, Notation>);

impl Notations {
    pub fn add(&mut self, column: String, notation: Notation) {
        self.0.entry(column).or_default().merge(notation);
    }

    pub fn merge(&mut self, later: Self) {
        later.0.into_iter().for_each(|(column, notation)| self.add(column, notation));
    }

    /// Those of the `columns` that may spell a number in two ways.
    pub fn suspects(&self, columns: &Fields) -> Fields {
        let is_suspect = |field: &&FieldRef| {
            self.0.get(field.name()).is_some_and(|notation| !notation.is_uniform())
        };
        columns.iter().filter(is_suspect).cloned().collect()
    }
}

/// Whether it has the fewest digits that give its double.
fn is_shortest(text: &str) -> bool {
    text.parse().is_ok_and(|float: f64| ryu::Buffer::new().format(float) == text)
}

/// The same for a small number, such as `1.5e-07`.
fn is_shortest_with_exponent(text: &str) -> bool {
    let Ok(float) = text.parse::<f64>() else { return false };
    let shortest = format!("{float:e}");
    let Some((digits, power)) = shortest.split_once("e-") else { return false };
    float.abs() < SMALL && text == format!("{digits}e-{power:0>2}")
}
