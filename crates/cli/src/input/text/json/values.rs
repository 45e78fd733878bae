//! The JSON values at one path. They stay source text until their type is known, so no digit is lost.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail};
use indexmap::IndexMap;
use jiter::{Jiter, JiterError, Peek};

use super::parser;
use crate::input::text::Block;
use crate::input::typing::{Cell, Cells};

#[derive(Clone)]
pub struct Values<'a> {
    pub block: &'a Block,
    pub len: usize,
    /// Those that aren't null, in order.
    pub present: Vec<Present<'a>>,
}

#[derive(Clone, Copy)]
pub struct Present<'a> {
    pub row: usize,
    pub source: &'a str,
}

/// Arrays, taken apart.
pub struct Arrays<'a> {
    pub lengths: Vec<usize>,
    pub items: Values<'a>,
}

impl<'a> Values<'a> {
    pub fn rows_of(block: &'a Block) -> Self {
        let objects = block.objects.iter().map(|range| &block.text[range.clone()]);
        let present = objects.enumerate().map(|(row, source)| Present { row, source }).collect();
        Self { block, len: block.objects.len(), present }
    }

    pub fn nulls(&self) -> Self {
        Self { present: Vec::new(), ..*self }
    }

    pub fn line_of(&self, source: &str) -> u64 {
        self.block.line_at(source.as_ptr().addr() - self.block.text.as_ptr().addr())
    }

    pub fn all_start_with(&self, bracket: char) -> bool {
        self.present.iter().all(|value| value.source.starts_with(bracket))
    }

    fn bad(&self, source: &str, error: JiterError) -> anyhow::Error {
        anyhow!("line {}: bad JSON: {}", self.line_of(source), error.error_type)
    }

    /// The values under each key of these objects.
    pub fn fields(&self) -> Result<IndexMap<String, Self>> {
        let mut fields = IndexMap::<String, Self>::new();
        let mut last_rows = Vec::new();
        for &Present { row, source } in &self.present {
            let mut parser = parser(source);
            let bad = |error| self.bad(source, error);
            let mut key = parser.next_object().map_err(bad)?;
            let mut at = 0;
            while let Some(name) = key {
                // Most rows have their keys in one order.
                if fields.get_index(at).is_none_or(|(expected, _)| expected != name) {
                    at = fields.get_index_of(name).unwrap_or(fields.len());
                    if at == fields.len() {
                        fields.insert(name.into(), self.nulls());
                        last_rows.push(None);
                    }
                }
                if last_rows[at].replace(row) == Some(row) {
                    bail!("line {}: an object has the key {name:?} twice", self.line_of(source));
                }
                let peek = parser.peek().map_err(bad)?;
                let value = skip(&mut parser, peek, source).map_err(bad)?;
                fields[at].present.extend(value.map(|source| Present { row, source }));
                key = parser.next_key().map_err(bad)?;
                at += 1;
            }
        }
        Ok(fields)
    }

    pub fn arrays(&self) -> Result<Arrays<'a>> {
        let mut lengths = vec![0; self.len];
        let mut items = Self { len: 0, ..self.nulls() };
        for &Present { row, source } in &self.present {
            let mut parser = parser(source);
            let bad = |error| self.bad(source, error);
            let mut next = parser.next_array().map_err(bad)?;
            while let Some(peek) = next {
                let item = skip(&mut parser, peek, source).map_err(bad)?;
                items.present.extend(item.map(|source| Present { row: items.len, source }));
                items.len += 1;
                lengths[row] += 1;
                next = parser.array_step().map_err(bad)?;
            }
        }
        Ok(Arrays { lengths, items })
    }

    pub fn scalars(&self) -> Result<Scalars<'_>> {
        let mut cells = vec![None; self.len];
        for &Present { row, source } in &self.present {
            let text = match source.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(escaped) if escaped.contains('\\') => {
                    let mut parser = parser(source);
                    parser.next_str().map_err(|error| self.bad(source, error))?.to_owned().into()
                }
                plain => Cow::Borrowed(plain.unwrap_or(source)),
            };
            cells[row] =
                (!self.block.reading.options.is_null(&text)).then_some(Scalar { source, text });
        }
        Ok(Scalars { values: self, cells })
    }
}

/// The source of the value that `parser` is at, unless it is null.
fn skip<'a>(
    parser: &mut Jiter,
    peek: Peek,
    source: &'a str,
) -> Result<Option<&'a str>, JiterError> {
    let start = parser.current_index();
    parser.known_skip(peek)?;
    Ok((peek != Peek::Null).then(|| &source[start..parser.current_index()]))
}

/// Values as cells: a string as its text, and anything else as its source.
pub struct Scalars<'a> {
    values: &'a Values<'a>,
    cells: Vec<Option<Scalar<'a>>>,
}

#[derive(Clone)]
struct Scalar<'a> {
    source: &'a str,
    text: Cow<'a, str>,
}

impl Cells for Scalars<'_> {
    fn len(&self) -> usize {
        self.cells.len()
    }

    fn get(&self, row: usize) -> Option<Cell<'_>> {
        let Scalar { source, text } = self.cells[row].as_ref()?;
        Some(Cell { text, is_string: source.starts_with('"') })
    }

    fn line(&self, row: usize) -> u64 {
        self.cells[row].as_ref().map_or(0, |cell| self.values.line_of(cell.source))
    }
}
