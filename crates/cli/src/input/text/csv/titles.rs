//! Finds the header below a file's titles and comments. What may be a row of the table is no title.

use super::syntax::{Records, Row};
use crate::input::typing::{Cell, Style, Value};

const MOST_TITLE_ROWS: usize = 30;

/// The first rows of a file that aren't empty.
pub struct Top<'a> {
    pub text: &'a str,
    pub records: &'a Records,
    pub rows: &'a [Row],
    pub delimiter: u8,
    /// Whether a flag or the file's name gives the delimiter. If not, the file may have one column.
    pub is_delimiter_given: bool,
    /// How many columns the table has.
    pub width: usize,
}

/// What is above the first row that names every column.
#[derive(Clone, Copy, PartialEq)]
pub enum Titles {
    None,
    /// They look like titles, but may as well be a header with few names, and its rows.
    Doubtful,
    Rows(usize),
}

/// How much a cell looks like data rather than a name, from least to most.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Look {
    Word,
    /// Such as `$5`, `007` or a year.
    Figure,
    Value,
}

impl Top<'_> {
    pub fn titles(&self) -> Titles {
        let is_header = |row: &Row| self.names_all(row) && !looks_like_data(self.records, row);
        let Some(at @ 1..) = self.rows.iter().take(MOST_TITLE_ROWS).position(is_header) else {
            return Titles::None;
        };
        let above = &self.rows[..at];
        let header = &self.rows[at];
        let line_before = self.line_before(header);
        let is_apart = line_before.bytes().all(|byte| byte == self.delimiter || byte == b' ');
        let are_sparse = above.iter().all(|row| self.is_sparse(row));
        let has_header_above = self.width > 2 && above.iter().any(|row| self.names_all(row));
        if !(are_sparse || (is_apart && !has_header_above)) {
            return Titles::None;
        }

        let columns = self.looks_of_columns(&self.rows[at + 1..]);
        if above.iter().any(|row| self.fits(row, &columns)) {
            return Titles::None;
        }
        // A spreadsheet pads its titles to the table's width, and so the empty row below them too.
        let is_from_spreadsheet =
            are_sparse && is_apart && line_before.as_bytes().contains(&self.delimiter);
        let is_no_row = |row: &Row| {
            let is_narrow = row.cells.len() < self.width;
            self.is_comment(row) || (is_narrow && (self.is_delimiter_given || is_apart))
        };
        if is_from_spreadsheet || above.iter().all(is_no_row) || self.stands_out(header, &columns) {
            Titles::Rows(at)
        } else {
            Titles::Doubtful
        }
    }

    /// The first column is often an index without a name.
    fn names_all(&self, row: &Row) -> bool {
        let mut later_names = self.records.trimmed(row).take(self.width).skip(1);
        row.cells.len() >= self.width && later_names.all(|name| !name.is_empty())
    }

    fn line_before(&self, row: &Row) -> &str {
        let before = &self.text[..row.offset];
        let before = before.strip_suffix('\n').unwrap_or(before).trim_end_matches('\r');
        before.rsplit(['\n', '\r']).next().unwrap_or_default()
    }

    fn is_sparse(&self, row: &Row) -> bool {
        let filled = self.records.trimmed(row).filter(|cell| !cell.is_empty()).count();
        2 * filled <= self.width || self.text[row.offset..].starts_with('#')
    }

    /// Not so `#ff0000` or `#id` at the start of a row as wide as the table.
    fn is_comment(&self, row: &Row) -> bool {
        let Some(comment) = self.text[row.offset..].strip_prefix('#') else { return false };
        comment.starts_with([' ', '#']) || row.cells.len() != self.width
    }

    /// For each column, the least look of its cells in these rows.
    fn looks_of_columns(&self, rows: &[Row]) -> Vec<Look> {
        let least = |column| {
            let cells = rows.iter().filter_map(|row| self.records.trimmed(row).nth(column));
            cells.filter_map(look).min().unwrap_or(Look::Word)
        };
        (0..self.width).map(least).collect()
    }

    /// Whether the row has a value in each of the `columns` that have values.
    fn fits(&self, row: &Row, columns: &[Look]) -> bool {
        let mut cells = self.records.trimmed(row).zip(columns);
        row.cells.len() >= self.width
            && columns.contains(&Look::Value)
            && cells.all(|(cell, column)| *column < Look::Value || look(cell) == Some(Look::Value))
    }

    /// Whether the row can't be one more row of the `columns`: it has a word above figures, or years above values.
    fn stands_out(&self, row: &Row, columns: &[Look]) -> bool {
        let cells = self.records.trimmed(row).zip(columns);
        let odd: Vec<_> =
            cells.filter_map(|(cell, column)| look(cell).filter(|own| own < column)).collect();
        odd.contains(&Look::Word) || odd.len() > 1
    }
}

/// `None` for a cell that is empty, or marks a missing value.
fn look(text: &str) -> Option<Look> {
    match value_of(text) {
        Some(Value::Missing) => None,
        Some(Value::Integer(1900..=2100)) => Some(Look::Figure),
        Some(_) => Some(Look::Value),
        None if text.contains(char::is_alphabetic) => Some(Look::Word),
        None if text.contains(char::is_numeric) => Some(Look::Figure),
        None => None,
    }
}

pub fn looks_like_data(records: &Records, row: &Row) -> bool {
    records.trimmed(row).any(|cell| look(cell) == Some(Look::Value))
}

pub fn value_of(text: &str) -> Option<Value> {
    let cell = Cell { text, is_string: false };
    Style::default().rivals().into_iter().find_map(|style| cell.value(style))
}
