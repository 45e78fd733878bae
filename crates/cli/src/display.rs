//! Text for people at a terminal.

use std::io::Write;

use comfy_table::{CellAlignment, Table, presets};

/// Escapes what a terminal would obey rather than show.
pub fn printable(text: &str) -> String {
    let is_obeyed =
        |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if is_obeyed(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Prints a line that may hold users' text.
pub fn say(line: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", printable(line))?)
}

pub fn size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.iter().find(|(unit, _)| bytes as f64 >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit),
        None => format!("{bytes} B"),
    }
}

/// Lays out rows under headings, each of which says whether its column holds numbers.
pub fn table(headings: &[(&str, bool)], rows: &[Vec<String>]) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_style(comfy_table::TableComponent::HeaderLines, '-');
    table.set_header(headings.iter().map(|(name, _)| printable(name)));
    table.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
    for (column, (_, is_numeric)) in table.column_iter_mut().zip(headings) {
        column.set_cell_alignment(if *is_numeric {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    table.trim_fmt()
}
