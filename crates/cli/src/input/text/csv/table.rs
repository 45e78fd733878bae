//! A block of CSV as columns of cells.

use std::iter::repeat_n;

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{FieldRef, Fields};

use super::header::{Dialect, Quoting};
use super::syntax::{Records, Row};
use crate::input::text::Block;
use crate::input::text::cut::count_lines;
use crate::input::typing::{
    Cell, Cells, Notation, Notations, Shape, Spelling, Style, Tally, build,
};

pub struct Table<'a> {
    block: &'a Block,
    dialect: &'a Dialect,
    records: Records,
}

impl<'a> Table<'a> {
    /// Drops the empty rows, and checks the others' lengths.
    pub fn new(block: &'a Block, dialect: &'a Dialect) -> Result<Self> {
        let mut table = Self { block, dialect, records: dialect.syntax.split(&block.text)? };
        let mut rows = std::mem::take(&mut table.records.rows);
        if dialect.names.len() == 1 {
            rows = with_blank_lines(rows, &block.text);
        }
        rows.retain(|row| !table.is_skipped(row));
        rows.iter().try_for_each(|row| table.check_length(row))?;
        if let Some(last) = rows.last()
            && let Some(label) = table.records.trimmed(last).find(|cell| !cell.is_empty())
            && ["total", "totals", "grand total", "sum"].contains(&label.to_lowercase().as_str())
        {
            let line = block.line_at(last.offset);
            block.reading.note(&format!("line {line} looks like totals; --skip-footer 1 drops it"));
        }
        table.records.rows = rows;
        Ok(table)
    }

    fn is_skipped(&self, row: &Row) -> bool {
        let records = &self.records;
        let reading = &self.block.reading;
        let is_blank = |cell| {
            records.cell(cell).trim_ascii_start().is_empty()
                && (!records.is_quoted(cell) || self.dialect.quoting == Quoting::All)
        };
        if !row.cells.clone().all(is_blank) {
            return false;
        }
        if row.cells.len() == 1 && records.is_quoted(row.cells.start) {
            return false;
        }
        if row.cells.len() == 1 && self.dialect.names.len() > 1 {
            return true;
        }
        if !reading.options.csv.keep_empty_rows {
            reading.note("rows without any value are skipped; --keep-empty-rows keeps them");
        }
        !reading.options.csv.keep_empty_rows
    }

    fn check_length(&self, row: &Row) -> Result<()> {
        let cells = row.cells.len();
        let columns = self.dialect.names.len();
        let advice = if (1..columns).contains(&cells) && !self.block.reading.options.csv.pad_rows {
            "--pad-rows fills such rows with nulls, and --skip-footer drops the last lines"
        } else if cells > columns && self.records.trimmed(row).skip(columns).any(|c| !c.is_empty())
        {
            "a cell may lack quotes, or the file may need --delimiter or --skip-lines"
        } else {
            return Ok(());
        };
        let line = self.block.line_at(row.offset);
        bail!("line {line}: the header has {columns} cells, and this row has {cells}; {advice}")
    }

    pub fn survey(&self) -> Shape {
        let tally = |(at, name): (usize, &String)| {
            let column = Column::new(self, at, self.block.reading.options.style(name));
            (name.clone(), Shape::Scalar(Tally::of(&column, column.style)))
        };
        Shape::Object(self.dialect.names.iter().enumerate().map(tally).collect())
    }

    pub fn num_rows(&self) -> usize {
        self.records.rows.len()
    }

    /// An array for each of `fields`.
    pub fn columns(&self, fields: &Fields, shape: &Shape) -> Result<Vec<ArrayRef>> {
        let reading = &self.block.reading;
        let column = |field: &FieldRef| {
            let name = field.name();
            let data_type = field.data_type();
            let Some(column) = self.column(name, shape) else {
                return Ok(new_null_array(data_type, self.num_rows()));
            };
            let array = build(&column, name, data_type, column.style)?;
            if self.dialect.quoting != Quoting::Text
                && let Some(strings) = array.as_string_opt::<i32>()
                && strings.iter().any(|text| text == Some("NA"))
            {
                reading.note(&format!("NA is text in column {name:?}; --null NA makes it null"));
            }
            Ok(array)
        };
        fields.iter().map(column).collect()
    }

    pub fn notations(&self, fields: &Fields, shape: &Shape) -> Notations {
        let mut notations = Notations::default();
        for field in fields.iter().filter(|field| field.data_type().is_numeric()) {
            if let Some(column) = self.column(field.name(), shape) {
                notations.add(field.name().clone(), Notation::of(&column, column.style));
            }
        }
        notations
    }

    pub fn spellings(&self, fields: &Fields, shape: &Shape) -> Vec<Spelling> {
        let mut spellings = Vec::new();
        for (at, field) in fields.iter().enumerate() {
            if let Some(column) = self.column(field.name(), shape) {
                spellings.extend(Spelling::all_in(&column, at, field.data_type(), column.style));
            }
        }
        spellings
    }

    /// With the style that was settled for it in `shape`.
    fn column(&self, name: &str, shape: &Shape) -> Option<Column<'_>> {
        let at = self.dialect.names.get_index_of(name)?;
        let Shape::Scalar(tally) = shape.field(name)? else { return None };
        Some(Column::new(self, at, tally.style(self.block.reading.options.style(name))))
    }
}

/// Adds a row without cells for each blank line, which is how databases write a null in a lone column.
fn with_blank_lines(rows: Vec<Row>, text: &str) -> Vec<Row> {
    let blanks_before = |offset: usize| {
        let start = text[..offset].trim_end_matches(['\r', '\n']).len();
        let lines = count_lines(&text.as_bytes()[start..offset]) as usize;
        // The first line end is that of the row above.
        repeat_n(Row { offset, cells: 0..0 }, lines.saturating_sub(usize::from(start > 0)))
    };
    let rows = rows.into_iter().flat_map(|row| blanks_before(row.offset).chain([row]));
    rows.chain(blanks_before(text.len())).collect()
}

struct Column<'a> {
    table: &'a Table<'a>,
    at: usize,
    style: Style,
    /// Whether every cell that isn't empty stands as it is, which is the usual case.
    is_verbatim: bool,
}

impl<'a> Column<'a> {
    fn new(table: &'a Table, at: usize, style: Style) -> Self {
        let has_nulls = !table.block.reading.options.nulls.is_empty();
        Self { table, at, style, is_verbatim: !has_nulls && !table.dialect.syntax.is_padded }
    }
}

impl Cells for Column<'_> {
    fn len(&self) -> usize {
        self.table.num_rows()
    }

    #[inline(always)]
    fn get(&self, row: usize) -> Option<Cell<'_>> {
        let Table { block, dialect, records } = self.table;
        let cells = &records.rows[row].cells;
        let cell = Some(cells.start + self.at).filter(|cell| *cell < cells.end)?;
        let mut text = records.cell(cell);
        if !self.is_verbatim {
            text = if dialect.syntax.is_padded { text.trim() } else { text };
            if block.reading.options.is_null(text) {
                return None;
            }
        }
        let is_null = match text {
            "" => !records.is_quoted(cell) || dialect.quoting == Quoting::All,
            "\\N" if dialect.syntax.has_escapes => !records.is_quoted(cell),
            "NA" | "NULL" | "\\N" => !records.is_quoted(cell) && dialect.quoting == Quoting::Text,
            _ => false,
        };
        (!is_null).then_some(Cell { text, is_string: false })
    }

    fn line(&self, row: usize) -> u64 {
        self.table.block.line_at(self.table.records.rows[row].offset)
    }
}
