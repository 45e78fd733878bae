//! Rows in aligned columns, for people.

use std::fmt;
use std::io::Write;

use anyhow::Result;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::Schema;

use super::{Batches, times};
use crate::display::{self, Heading};
use crate::exit::Status;

/// Rows that are laid out together, which is what keeps a table of any length in bounded memory.
pub const TABLE_ROWS: usize = 1000;

/// No cell shows more than `cell_width` characters.
pub fn write(
    mut out: impl Write,
    schema: &Schema,
    batches: impl Batches,
    cell_width: usize,
) -> Result<()> {
    let fields = schema.fields().iter();
    let headings: Vec<_> = fields
        .map(|field| Heading { name: field.name(), is_numeric: field.data_type().is_numeric() })
        .collect();
    let options = FormatOptions::new().with_null("null");
    let mut page = Vec::new();
    let mut print = |page: &[Vec<String>]| writeln!(out, "{}", display::table(&headings, page));
    for batch in batches {
        // The rows before damage are worth seeing.
        let batch = batch.inspect_err(|_| _ = (!page.is_empty()).then(|| print(&page)))?;
        for (field, column) in schema.fields().iter().zip(batch.columns()) {
            let checked = times::check_column(field, column);
            checked.map_err(|error| Status::Unsupported.by_default(error))?;
        }
        let columns =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            if page.len() == TABLE_ROWS {
                print(&std::mem::take(&mut page))?;
            }
            page.push(columns.iter().map(|cells| clipped(cells.value(row), cell_width)).collect());
        }
    }
    Ok(print(&page)?)
}

/// It stops formatting at the limit, so a huge value costs no more than a small one.
fn clipped(value: impl fmt::Display, most_chars: usize) -> String {
    struct Clip {
        text: String,
        chars_left: usize,
    }
    impl fmt::Write for Clip {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for c in text.chars() {
                self.chars_left = self.chars_left.checked_sub(1).ok_or(fmt::Error)?;
                self.text.push(c);
            }
            Ok(())
        }
    }
    let mut clip = Clip { text: String::new(), chars_left: most_chars };
    if fmt::write(&mut clip, format_args!("{value}")).is_err() {
        clip.text.pop();
        clip.text.push('…');
    }
    clip.text
}
