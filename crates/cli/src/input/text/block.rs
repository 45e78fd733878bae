//! A block of text, and how the input that it is from is read.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use arrow_schema::{DataType, Fields};

use super::csv;
use super::cut::count_lines;
use crate::display::Notes;
use crate::input::TextOptions;
use crate::input::typing::{Habit, Shape, settle};

/// Small enough to stay in cache while its columns are read, one after another.
pub const BLOCK_BYTES: usize = 1 << 20;

/// How one input is read.
pub struct Reading {
    pub name: String,
    pub options: TextOptions,
    /// `None` for JSON.
    pub dialect: Option<csv::Dialect>,
    pub notes: Notes,
}

impl Reading {
    pub fn note(&self, text: &str) {
        self.notes.add(format!("{}: {text}", self.name));
    }

    pub fn is_json(&self) -> bool {
        self.dialect.is_none()
    }

    /// The columns that there are before any row.
    pub fn header(&self) -> Shape {
        let names = self.dialect.iter().flat_map(|dialect| &dialect.names);
        Shape::Object(names.map(|name| (name.clone(), Shape::default())).collect())
    }

    /// Decides how the numbers and dates of `shape` are spelled. `known` are types that it has to take.
    pub fn settle(&self, shape: &mut Shape, known: &Fields) -> Result<()> {
        let habit = match self.dialect.as_ref().map(|dialect| dialect.syntax.delimiter) {
            Some(b',') => Habit::Points,
            Some(b';') => Habit::Either,
            _ => Habit::MostlyPoints,
        };
        let given = |path: &str| {
            let named =
                self.options.named_type(path).or(self.options.all_text.then_some(DataType::Utf8));
            named.or_else(|| Some(known.find(path)?.1.data_type().clone()))
        };
        settle(shape, habit, given)?.iter().for_each(|note| self.note(note));
        Ok(())
    }
}

/// Whole rows.
pub struct Block {
    pub text: String,
    pub first_line: u64,
    /// Where the rows of JSON are.
    pub objects: Vec<Range<usize>>,
    pub reading: Arc<Reading>,
}

impl Block {
    pub fn line_at(&self, offset: usize) -> u64 {
        self.first_line + count_lines(&self.text.as_bytes()[..offset])
    }
}
