//! CSV and TSV. Arrow's writer can't tell a null from an empty string, and takes no nested column.

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{FieldRef, Schema};

use super::{json, times};
use crate::leaves::value_type;

#[derive(Clone, Copy)]
pub struct Csv {
    pub delimiter: u8,
    pub for_spreadsheet: bool,
}

/// Appends the text of the value in a row.
type Show<'a> = Box<dyn FnMut(usize, &mut String) -> Result<()> + 'a>;

impl Csv {
    pub fn header(self, schema: &Schema) -> Vec<u8> {
        // Without the mark, Excel takes the file for one in the system's old encoding.
        let mut out = Vec::from(if self.for_spreadsheet { "\u{FEFF}" } else { "" });
        for (at, field) in schema.fields().iter().enumerate() {
            out.extend((at > 0).then_some(self.delimiter));
            self.text(field.name(), &mut out);
        }
        out.push(b'\n');
        out
    }

    pub fn rows(self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let mut columns = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let is_number = value_type(field.data_type()).is_numeric();
            columns.push((field.name(), show(field, array)?, array.logical_nulls(), is_number));
        }
        let mut out = Vec::new();
        let mut cell = String::new();
        for row in 0..batch.num_rows() {
            let start = out.len();
            for (at, (name, show, nulls, is_number)) in columns.iter_mut().enumerate() {
                out.extend((at > 0).then_some(self.delimiter));
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    cell.clear();
                    show(row, &mut cell).with_context(|| format!("column {name:?}"))?;
                    if *is_number {
                        out.extend(cell.as_bytes())
                    } else {
                        self.text(&cell, &mut out)
                    }
                }
            }
            // Readers skip a blank line.
            out.extend(if out.len() == start { &b"\"\"\n"[..] } else { b"\n" });
        }
        Ok(out)
    }

    fn text(self, text: &str, out: &mut Vec<u8>) {
        let defused = self.for_spreadsheet.then(|| defused(text, self.delimiter));
        let text = defused.as_deref().unwrap_or(text);
        // The other delimiters too, for readers that guess which it is.
        let is_special =
            |byte: u8| matches!(byte, b',' | b'\t' | b';' | b'|' | b'"' | b'\n' | b'\r');
        let has_space = text.starts_with(' ') || text.ends_with(' ');
        if !(text.is_empty() || has_space || text.bytes().any(is_special)) {
            return out.extend(text.as_bytes());
        }
        out.push(b'"');
        for segment in text.split_inclusive('"') {
            out.extend(segment.as_bytes());
            out.extend(segment.ends_with('"').then_some(b'"'));
        }
        out.push(b'"');
    }
}

/// With an apostrophe before what a spreadsheet would take for a formula. One that expects another
/// delimiter ignores our quotes, so a cell may also start after any delimiter or line end in the text.
fn defused(text: &str, delimiter: u8) -> String {
    let is_formula = |segment: &str| {
        let segment =
            segment.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '"');
        segment.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let segments =
        text.split_inclusive(|c| ";\t\n\r".contains(c) || (c == ',' && delimiter != b','));
    segments.flat_map(|segment| [if is_formula(segment) { "'" } else { "" }, segment]).collect()
}

/// Nested values are JSON.
fn show<'a>(field: &'a FieldRef, array: &'a ArrayRef) -> Result<Show<'a>> {
    if value_type(field.data_type()).is_nested() {
        let mut encoder = json::encoder(field, array)?;
        let mut bytes = Vec::new();
        return Ok(Box::new(move |row, out| {
            bytes.clear();
            encoder.encode(row, &mut bytes);
            out.push_str(str::from_utf8(&bytes)?);
            Ok(())
        }));
    }
    times::check_column(field, array)?;
    const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);
    let formatter = ArrayFormatter::try_new(array, &OPTIONS)?;
    Ok(Box::new(move |row, out| Ok(formatter.value(row).write(out)?)))
}
