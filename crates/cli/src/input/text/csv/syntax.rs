//! Where rows and cells end.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Result;
use csv_core::{ReadRecordResult, ReaderBuilder};
use memchr::{memchr, memrchr};

use super::escapes;
use crate::input::text::cut::{Cut, Fault};

const UNCLOSED: &str = "a quote isn't closed";
const STRAY: &str = "a cell goes on after its closing quote";
const ADVICE: &str = "if quotes are ordinary characters, pass --no-quotes, and if they are written \
                      \\\", --backslash-escapes";

#[derive(Clone, Copy)]
pub struct Syntax {
    pub delimiter: u8,
    pub has_quotes: bool,
    pub has_escapes: bool,
    /// Whether spaces around a cell are no part of it.
    pub is_padded: bool,
}

impl Syntax {
    /// Finds the whole rows before the last `footer` lines. It only hops from quote to quote, which is
    /// quick, and also catches the faults that the parser would pass over.
    pub fn cut(self, text: &mut String, footer: usize, is_all: bool) -> Cut {
        let end = (0..footer).fold(text.len(), |end, _| {
            text[..end].trim_end().rfind(['\n', '\r']).map_or(0, |line_end| line_end + 1)
        });
        let is_edge = |byte: &u8| [self.delimiter, b'\n', b'\r'].contains(byte);
        let is_padding = |byte: &&u8| **byte == b' ' && self.delimiter != b' ';
        let mut quoted = Vec::new();
        let mut at = 0;
        let mut stop = None;
        let masked = self.masked(&text.as_bytes()[..end]);
        let bytes = masked.as_ref();
        let mut indented = Vec::new();
        while self.has_quotes
            && let Some(found) = find_quote(&bytes[at..])
        {
            let open = at + found;
            let padding = if self.is_padded { &bytes[..open] } else { &[] };
            let start = open - padding.iter().rev().take_while(is_padding).count();
            at = open + 1;
            if !bytes[..start].last().is_none_or(is_edge) {
                continue;
            }
            let Some(after) = after_closing_quote(bytes, open) else {
                stop = Some((open, is_all.then_some(UNCLOSED)));
                break;
            };
            if !bytes[after..].iter().find(|byte| !is_padding(byte)).is_none_or(is_edge) {
                stop = Some((open, Some(STRAY)));
                break;
            }
            if start < open {
                indented.push(start..open);
            }
            quoted.push(start..after);
            at = after;
        }
        let len = match stop {
            None if is_all => end,
            _ => last_row_end(&bytes[..stop.map_or(end, |(open, _)| open)], &quoted),
        };
        // The parser sees a quote only at the very start of a cell.
        for Range { start, end: open } in indented {
            text.replace_range(start..=open, &format!("\"{}", &text[start..open]));
        }
        let fault = stop.and_then(|(offset, problem)| {
            Some(Fault { offset, message: format!("{}; {ADVICE}", problem?) })
        });
        Cut { len, fault, ..Cut::default() }
    }

    fn masked(self, text: &[u8]) -> Cow<'_, [u8]> {
        if self.has_escapes { escapes::masked(text, self.delimiter).into() } else { text.into() }
    }

    /// Splits whole rows into cells.
    pub fn split(self, source: &str) -> Result<Records> {
        let mut parser =
            ReaderBuilder::new().delimiter(self.delimiter).quoting(self.has_quotes).build();
        let source = self.masked(source.as_bytes());
        let mut text = vec![0; source.len() + 1];
        let mut ends = vec![0; 64];
        // It would take a U+FEFF at the start of its first input for a byte-order mark.
        parser.read_record(b"\n", &mut text, &mut ends);
        let mut rows = Vec::new();
        let mut bounds = vec![0];
        let mut quoted = Vec::new();
        let mut read = 0;
        let mut written = 0;
        loop {
            read += source[read..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            let offset = read;
            let start = written;
            let first = quoted.len();
            let mut cells = 0;
            loop {
                let (result, took, gave, ended) =
                    parser.read_record(&source[read..], &mut text[written..], &mut ends[cells..]);
                read += took;
                written += gave;
                cells += ended;
                match result {
                    ReadRecordResult::Record => break,
                    ReadRecordResult::OutputEndsFull => ends.resize(2 * ends.len(), 0),
                    ReadRecordResult::InputEmpty => {}
                    ReadRecordResult::End | ReadRecordResult::OutputFull => {
                        text.truncate(written);
                        if self.has_escapes {
                            text = self.unescaped(&text, &mut bounds, &mut quoted);
                        }
                        return Ok(Records {
                            text: String::from_utf8(text)?,
                            bounds,
                            quoted,
                            rows,
                        });
                    }
                }
            }
            bounds.extend(ends[..cells].iter().map(|end| (start + end) as u32));
            quoted.resize(first + cells, false);
            rows.push(Row { offset, cells: first..first + cells });
            // The parser doesn't say which cells had quotes, but it drops more than delimiters for them.
            if read - offset > written - start + cells {
                let mut at = offset;
                for (cell, is_quoted) in bounds[first..].windows(2).zip(&mut quoted[first..]) {
                    let cell = &text[cell[0] as usize..cell[1] as usize];
                    *is_quoted = source.get(at) == Some(&b'"');
                    at += cell.len() + 1;
                    if *is_quoted {
                        at += 2 + cell.iter().filter(|byte| **byte == b'"').count();
                    }
                }
            }
        }
    }

    /// The cells of `masked` without their escapes, and their `bounds` moved to match.
    fn unescaped(self, masked: &[u8], bounds: &mut [u32], quoted: &mut [bool]) -> Vec<u8> {
        let mut text = Vec::with_capacity(masked.len());
        let mut start = 0;
        for (bound, is_quoted) in bounds[1..].iter_mut().zip(quoted) {
            let cell = &masked[start..*bound as usize];
            let written = text.len();
            escapes::unescape(cell, self.delimiter, &mut text);
            // Unlike a bare \N, an escaped one is text.
            *is_quoted |= &text[written..] == b"\\N" && cell != b"\\N";
            start = *bound as usize;
            *bound = text.len() as u32;
        }
        text
    }
}

/// The next quote is often too near for a call to pay.
#[inline]
fn find_quote(bytes: &[u8]) -> Option<usize> {
    bytes.iter().take(4).position(|byte| *byte == b'"').or_else(|| memchr(b'"', bytes))
}

fn after_closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += find_quote(&bytes[at..])? + 1;
        if bytes.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

/// After the last line end that is outside the `quoted` ranges.
fn last_row_end(bytes: &[u8], quoted: &[Range<usize>]) -> usize {
    let last = |line_end: u8, mut end: usize| loop {
        let found = memrchr(line_end, &bytes[..end])?;
        match quoted.get(quoted.partition_point(|range| range.end <= found)) {
            Some(range) if range.contains(&found) => end = range.start,
            _ => return Some(found + 1),
        }
    };
    // A carriage return at the very end may be half of a line end.
    let unpaired = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    last(b'\n', bytes.len()).or_else(|| last(b'\r', unpaired.len())).unwrap_or(0)
}

/// Cells without their quotes, row by row.
pub struct Records {
    text: String,
    /// Cell `n` is from bound `n` to the next.
    bounds: Vec<u32>,
    quoted: Vec<bool>,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub struct Row {
    /// Where it starts in the source.
    pub offset: usize,
    pub cells: Range<usize>,
}

impl Records {
    #[inline]
    pub fn cell(&self, cell: usize) -> &str {
        &self.text[self.bounds[cell] as usize..self.bounds[cell + 1] as usize]
    }

    #[inline]
    pub fn is_quoted(&self, cell: usize) -> bool {
        self.quoted[cell]
    }

    pub fn trimmed(&self, row: &Row) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        row.cells.clone().map(|cell| self.cell(cell).trim())
    }
}
