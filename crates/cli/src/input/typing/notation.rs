//! Rules out, in a few bytes for each column, that a number is spelled in two ways, as 3.1 and 3.10 are.
//!
//! Programs write a column in one notation, and that is all it takes. Other columns need a [`super::Ledger`].

use std::collections::HashMap;

use arrow_schema::{FieldRef, Fields};

use super::number::{SAFE_DIGITS, split_digits};
use super::{Cell, Cells, Mark, Style, Value};

/// Below this, `ryu` writes an exponent.
const SMALL: f64 = 1e-5;

/// What the numbers of a column have shown about how they are written.
#[derive(Clone, Copy)]
pub struct Notation {
    fewest_decimals: usize,
    /// The most decimals among the numbers whose last decimal is 0.
    most_padded_decimals: usize,
    /// How far after the point a first digit has come: at most, without an exponent; at least, with one.
    most_plain_places: usize,
    fewest_exponent_places: usize,
    /// Such as `e-07`, and such as `e-7`.
    has_padded_exponent: bool,
    has_short_exponent: bool,
    /// Such as `1,000`, `+0.5` or `1e3`.
    has_other: bool,
}

impl Default for Notation {
    fn default() -> Self {
        Self {
            fewest_decimals: usize::MAX,
            most_padded_decimals: 0,
            most_plain_places: 0,
            fewest_exponent_places: usize::MAX,
            has_padded_exponent: false,
            has_short_exponent: false,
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
            self.add_with_exponent(text);
        } else {
            self.fewest_decimals = self.fewest_decimals.min(fraction.len());
            if fraction.ends_with('0') {
                self.most_padded_decimals = self.most_padded_decimals.max(fraction.len());
            }
            if whole == "0"
                && let Some(zeros) = fraction.find(|digit| digit != '0')
            {
                self.most_plain_places = self.most_plain_places.max(zeros + 1);
            }
            let may_round = !fraction.is_empty() && whole.len() + fraction.len() > SAFE_DIGITS;
            self.has_other |= text == "-0" || (may_round && !is_shortest(text));
        }
    }

    /// Programs write a small number with its fewest digits, as `1.5e-07` or `1.5e-7`.
    fn add_with_exponent(&mut self, text: &str) {
        let shortest = text.parse().map_or(String::new(), |float: f64| format!("{float:e}"));
        let Some((digits, power)) = shortest.split_once("e-") else {
            self.has_other = true;
            return;
        };
        let is_padded = text == format!("{digits}e-0{power}");
        self.has_other |= if is_padded { power.len() > 1 } else { text != shortest };
        self.has_padded_exponent |= is_padded;
        self.has_short_exponent |= !is_padded && power.len() == 1;
        self.fewest_exponent_places = self.fewest_exponent_places.min(power.parse().unwrap_or(0));
    }

    fn merge(&mut self, later: Self) {
        self.fewest_decimals = self.fewest_decimals.min(later.fewest_decimals);
        self.most_padded_decimals = self.most_padded_decimals.max(later.most_padded_decimals);
        self.most_plain_places = self.most_plain_places.max(later.most_plain_places);
        self.fewest_exponent_places = self.fewest_exponent_places.min(later.fewest_exponent_places);
        self.has_padded_exponent |= later.has_padded_exponent;
        self.has_short_exponent |= later.has_short_exponent;
        self.has_other |= later.has_other;
    }

    /// Whether each number is sure to have one spelling. Two plain ones differ in the zeros at their end.
    fn is_uniform(&self) -> bool {
        self.most_padded_decimals <= self.fewest_decimals
            && self.most_plain_places < self.fewest_exponent_places
            && !(self.has_padded_exponent && self.has_short_exponent)
            && !self.has_other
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
    text.parse().is_ok_and(|float: f64| match float.abs() < SMALL {
        true => float.to_string() == text,
        false => ryu::Buffer::new().format(float) == text,
    })
}
