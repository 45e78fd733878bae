//! Works out from a file's first lines which delimiter it has, and which row names its columns.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::syntax::{Records, Row, Syntax};
use super::titles::{Titles, Top, looks_like_data, value_of};
use crate::input::options::CsvOptions;
use crate::input::text::cut::{Cut, Fault, count_lines, length_of_lines};

const SAMPLE_LINES: usize = 200;
/// In a tie the first wins, as it is the least likely to be there by chance.
const DELIMITERS: [u8; 4] = [b'\t', b';', b'|', b','];

pub struct Dialect {
    pub syntax: Syntax,
    pub names: IndexSet<String>,
    pub quoting: Quoting,
}

/// Which cells a file puts in quotes, which says what their absence means.
#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// So `""` is a null.
    All,
    /// So a bare `NA` is a null, as R writes it.
    Text,
    AsNeeded,
}

pub struct Header {
    pub dialect: Dialect,
    /// The bytes before the first row of data.
    pub len: usize,
    pub notes: Vec<String>,
}

impl Header {
    /// `usual` is the delimiter that the file's name stands for.
    pub fn find(
        text: &str,
        first_line: u64,
        is_all: bool,
        usual: u8,
        options: &CsvOptions,
    ) -> Result<Self> {
        // Excel's way to name the delimiter.
        let (named, start) = match text.as_bytes() {
            [b's', b'e', b'p', b'=', byte, b'\r' | b'\n', ..] => {
                (Some(*byte), length_of_lines(text, 1))
            }
            _ => (None, 0),
        };
        let lines = &text[start..start + length_of_lines(&text[start..], SAMPLE_LINES)];
        let is_all = is_all && start + lines.len() == text.len();
        let given = options.delimiter.or(named);
        let expected = given.unwrap_or(usual);
        let sample = |delimiter| Sample::new(lines, is_all, delimiter, expected, options);
        let best = match given {
            Some(delimiter) => sample(delimiter)?,
            None => {
                let all = DELIMITERS.into_iter().rev().map(sample).collect::<Result<Vec<_>>>()?;
                let likely = all.into_iter().filter(|each| each.is_likely(usual));
                likely.max_by_key(Sample::score).map_or_else(|| sample(usual), Ok)?
            }
        };
        let line_at = |at: usize| first_line + count_lines(&text.as_bytes()[..start + at]);
        let Some(header) = best.rows.get(best.header) else {
            match best.cut.fault {
                Some(Fault { offset, message }) => bail!("line {}: {message}", line_at(offset)),
                None => bail!("it is empty"),
            }
        };
        let line = line_at(header.offset);
        let mut notes = Vec::new();
        if best.header > 0 {
            let other = "--skip-lines can say otherwise";
            notes.push(format!("line {line} is the header, and what is above is skipped; {other}"));
        } else if best.may_have_titles {
            notes.push(format!(
                "line {line} is taken as the header; if it is a title, pass --skip-lines"
            ));
        } else if !options.no_header && looks_like_data(&best.records, header) {
            notes.push(format!(
                "line {line} is taken as the header; if it is data, pass --no-header"
            ));
        }
        let next = best.records.rows.iter().find(|row| row.offset > header.offset);
        let line_end_at = |at| match lines.as_bytes()[at..] {
            [b'\r', b'\n', ..] => 2,
            [] => 0,
            _ => 1,
        };
        // Blank lines below the header may be rows.
        let own = lines[..next.map_or(best.cut.len, |row| row.offset)]
            .trim_end_matches(['\r', '\n'])
            .len();
        let len = if options.no_header { header.offset } else { own + line_end_at(own) };
        let names = best.names(header, options);
        let quoting = best.quoting();
        Ok(Self {
            dialect: Dialect { syntax: best.syntax, names, quoting },
            len: start + len,
            notes,
        })
    }
}

/// The first lines, as one delimiter splits them.
struct Sample {
    syntax: Syntax,
    records: Records,
    /// Those that aren't empty.
    rows: Vec<Row>,
    /// The commonest number of cells, and how many rows have it.
    width: usize,
    regular_rows: usize,
    header: usize,
    /// Whether the `header` may be a title after all.
    may_have_titles: bool,
    cut: Cut,
}

impl Sample {
    fn new(
        lines: &str,
        is_all: bool,
        delimiter: u8,
        expected: u8,
        options: &CsvOptions,
    ) -> Result<Self> {
        let first = lines.trim_start().split(['\n', '\r']).next().unwrap_or_default();
        let mut later_cells = first.split(char::from(delimiter)).skip(1).peekable();
        let has_spaces =
            later_cells.peek().is_some() && later_cells.all(|cell| cell.starts_with(' '));
        let is_padded = options.trim || has_spaces;
        let mut syntax = Syntax {
            delimiter,
            has_quotes: !options.no_quotes,
            has_escapes: options.backslash_escapes,
            is_padded,
        };
        let mut text = lines.to_owned();
        let mut cut = syntax.cut(&mut text, 0, is_all);
        // Much TSV has no quoting, and cells that merely start with a quote.
        if cut.fault.is_some() && delimiter == b'\t' && first.contains('\t') {
            syntax.has_quotes = false;
            text = lines.to_owned();
            cut = syntax.cut(&mut text, 0, is_all);
        }
        let records = syntax.split(&text[..cut.len])?;
        let is_filled = |row: &&Row| records.trimmed(row).any(|cell| !cell.is_empty());
        let rows: Vec<_> = records.rows.iter().filter(is_filled).cloned().collect();
        let mut widths = BTreeMap::<usize, usize>::new();
        rows.iter().for_each(|row| *widths.entry(row.cells.len()).or_default() += 1);
        let (width, regular_rows) =
            widths.into_iter().max_by_key(|(_, rows)| *rows).unwrap_or((0, 0));
        let mut sample = Self {
            syntax,
            records,
            rows,
            width,
            regular_rows,
            header: 0,
            may_have_titles: false,
            cut,
        };
        if options.skip_lines.is_none() && !options.no_header {
            match sample.titles(&text, delimiter == expected) {
                Titles::Rows(rows) => sample.header = rows,
                Titles::Doubtful => sample.may_have_titles = true,
                Titles::None => {}
            }
        }
        // A title such as "Sales, 2024" says nothing about the cells.
        if sample.header > 0 && !options.trim {
            let cells = sample.rows[sample.header].cells.clone();
            sample.syntax.is_padded =
                cells.skip(1).all(|cell| sample.records.cell(cell).starts_with(' '));
        }
        Ok(sample)
    }

    /// A delimiter that the header lacks is a part of the cells, unless it is the usual one.
    fn is_likely(&self, usual: u8) -> bool {
        let header = self.rows.get(self.header).map_or(0, |row| row.cells.len());
        header > 1 || (self.width > 1 && self.syntax.delimiter == usual)
    }

    fn score(&self) -> (usize, bool) {
        (if self.width > 1 { self.regular_rows } else { 0 }, self.header == 0)
    }

    fn titles(&self, text: &str, is_delimiter_given: bool) -> Titles {
        let width = self.used_width(&self.rows);
        if width < 2 || self.regular_rows < 2 {
            return Titles::None;
        }
        let Self { records, rows, syntax, .. } = self;
        Top { text, records, rows, delimiter: syntax.delimiter, is_delimiter_given, width }.titles()
    }

    /// Without the columns at the end that are empty in all the regular `rows`.
    fn used_width(&self, rows: &[Row]) -> usize {
        let last = |row: &Row| self.records.trimmed(row).rposition(|cell| !cell.is_empty());
        let regular = rows.iter().filter(|row| row.cells.len() == self.width);
        regular.filter_map(last).max().map_or(0, |last| last + 1)
    }

    fn names(&self, header: &Row, options: &CsvOptions) -> IndexSet<String> {
        let given: Vec<&str> = self.records.trimmed(header).collect();
        let named = given.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let used = named.max(self.used_width(&self.rows[self.header..])).min(given.len());
        let mut names = IndexSet::new();
        for (at, name) in
            given.iter().enumerate().take(if options.no_header { given.len() } else { used })
        {
            let base = match name.is_empty() || options.no_header {
                true => format!("column_{}", at + 1),
                false => name.to_string(),
            };
            let numbered = (2..).map(|n| format!("{base}_{n}")).filter(|n| !given.contains(&&**n));
            [base.clone()].into_iter().chain(numbered).any(|name| names.insert(name));
        }
        names
    }

    fn quoting(&self) -> Quoting {
        let records = &self.records;
        let rows = &self.rows[self.header..];
        let cells = rows.iter().flat_map(|row| row.cells.clone());
        let mut bare = cells.filter(|cell| !records.is_quoted(*cell)).peekable();
        if bare.peek().is_none() {
            return Quoting::All;
        }
        let has_quoted_header = rows[0].cells.clone().any(|cell| records.is_quoted(cell));
        match has_quoted_header && bare.all(|cell| value_of(records.cell(cell)).is_some()) {
            true => Quoting::Text,
            false => Quoting::AsNeeded,
        }
    }
}
