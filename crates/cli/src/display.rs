//! Text for people at a terminal.

use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use comfy_table::{CellAlignment, Table, presets};
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Escapes what a terminal would obey rather than show.
pub fn printable(text: &str) -> String {
    let is_obeyed =
        |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_obeyed(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Prints a line that may hold users' text. If nobody reads on, the command still does its work.
pub fn say(line: &str) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{}", printable(line)) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// Prints a line on standard error, which nobody has to be reading.
pub fn tell(line: &str) {
    _ = writeln!(std::io::stderr(), "{}", printable(line));
}

/// What was decided about an input that its owner may not expect, with whether that has been told.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<IndexMap<String, bool>>>);

impl Notes {
    const MOST: usize = 20;

    pub fn add(&self, note: String) {
        let mut notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if notes.len() < Self::MOST {
            notes.entry(note).or_default();
        } else if !notes.contains_key(&note) {
            notes.entry("there are more notes than these".into()).or_default();
        }
    }

    /// Tells those that are new.
    pub fn print(&self) {
        for (note, is_told) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            if !std::mem::replace(is_told, true) {
                tell(&format!("note: {note}"));
            }
        }
    }
}

/// A bar for `bytes`, or a counter if that is 0. It shows only on a terminal, and goes when it is dropped.
pub fn progress(bytes: u64) -> ProgressBar {
    let template = match bytes {
        0 => "{msg} {decimal_bytes}, {decimal_bytes_per_sec}",
        _ => "{msg} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
    };
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.iter().find(|(unit, _)| bytes as f64 >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit),
        None => format!("{bytes} B"),
    }
}

#[derive(Clone, Copy)]
pub struct Heading<'a> {
    pub name: &'a str,
    /// Whether its column holds numbers.
    pub is_numeric: bool,
}

pub fn table(headings: &[Heading], rows: &[Vec<String>]) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_style(comfy_table::TableComponent::HeaderLines, '-');
    table.set_header(headings.iter().map(|heading| printable(heading.name)));
    table.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
    for (column, heading) in table.column_iter_mut().zip(headings) {
        if heading.is_numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
