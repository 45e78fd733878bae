//! Cuts a stream of text into blocks of whole rows.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::block::{BLOCK_BYTES, Block, Reading};
use super::cut::{Fault, count_lines, length_of_lines};
use super::decode::Decoder;
use super::{csv, json};
use crate::display::Notes;
use crate::format::Format;
use crate::input::TextOptions;

/// Without a limit, one quote that isn't closed would take the rest of the file into memory.
const MOST_ROW_BYTES: usize = 256 << 20;

pub struct Blocks {
    pub reading: Arc<Reading>,
    pending: Pending,
    json: json::Cutter,
}

/// The text that is in no block yet.
struct Pending {
    decoder: Decoder,
    text: String,
    first_line: u64,
}

impl Pending {
    fn read_more(&mut self) -> Result<()> {
        let had = self.text.len();
        let line = self.first_line;
        ensure!(
            had < MOST_ROW_BYTES,
            "line {line}: the row is over 256 MiB, or a quote or a bracket isn't closed"
        );
        // A huge row is scanned from its start after each call, so it has to grow fast.
        let wanted = if had > BLOCK_BYTES { 2 * had } else { had + 1 };
        while self.text.len() < wanted && !self.decoder.has_ended {
            let read = self.decoder.read_into(&mut self.text);
            read.with_context(|| format!("line {}", line + count_lines(self.text.as_bytes())))?;
        }
        Ok(())
    }

    fn read_until(&mut self, is_enough: impl Fn(&str) -> bool) -> Result<()> {
        while !is_enough(&self.text) && !self.decoder.has_ended {
            self.read_more()?;
        }
        Ok(())
    }

    fn take(&mut self, len: usize) -> String {
        let rest = self.text.split_off(len);
        self.first_line += count_lines(self.text.as_bytes());
        std::mem::replace(&mut self.text, rest)
    }

    fn read_header(
        &mut self,
        format: Option<Format>,
        options: &TextOptions,
    ) -> Result<csv::Header> {
        let skipped = options.csv.skip_lines.unwrap_or(0) as u64;
        self.read_until(|text| {
            count_lines(text.trim_start().as_bytes()) > skipped.saturating_add(1)
        })?;
        self.take(length_of_lines(&self.text, skipped as usize));
        let usual = if format == Some(Format::Tsv) { b'\t' } else { b',' };
        let is_all = self.decoder.has_ended;
        let header = csv::Header::find(&self.text, self.first_line, is_all, usual, &options.csv)?;
        self.take(header.len);
        Ok(header)
    }
}

impl Blocks {
    /// Reads as far as the first row. Without a `format`, the text shows if it is JSON.
    pub fn new(
        name: &str,
        input: Box<dyn Read>,
        format: Option<Format>,
        options: &TextOptions,
        notes: &Notes,
    ) -> Result<Self> {
        let decoder = Decoder::new(input, options.encoding);
        let mut pending = Pending { decoder, text: String::new(), first_line: 1 };
        pending.read_until(|text| !text.trim_start().trim_start_matches('[').trim().is_empty())?;
        if pending.text.lines().next().is_some_and(|line| line.contains('\0')) {
            bail!("it is neither text nor a format that can be read");
        }
        let is_json = match format {
            Some(format) => matches!(format, Format::Json | Format::Jsonl),
            None => json::is_at_start_of(&pending.text),
        };
        let mut reading = Reading {
            name: name.into(),
            options: options.clone(),
            dialect: None,
            notes: notes.clone(),
        };
        if !is_json {
            let header = pending.read_header(format, &reading.options)?;
            header.notes.iter().for_each(|note| reading.note(note));
            reading.dialect = Some(header.dialect);
        }
        Ok(Self { reading: Arc::new(reading), pending, json: json::Cutter::default() })
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        let pending = &mut self.pending;
        let reading = &self.reading;
        loop {
            if pending.decoder.has_guessed() {
                reading
                    .note("it isn't UTF-8, and is read as Windows-1252; --encoding names another");
            }
            let text = &mut pending.text;
            let is_all = pending.decoder.has_ended;
            let cut = match &reading.dialect {
                Some(dialect) => dialect.syntax.cut(text, reading.options.csv.skip_footer, is_all),
                None => self.json.cut(text, is_all),
            };
            // The rows before a fault go first, for a stream to keep.
            if cut.len > 0 {
                let first_line = pending.first_line;
                let text = pending.take(cut.len);
                return Ok(Some(Block {
                    text,
                    first_line,
                    objects: cut.objects,
                    reading: reading.clone(),
                }));
            }
            if let Some(Fault { offset, message }) = cut.fault {
                let line = pending.first_line + count_lines(&pending.text.as_bytes()[..offset]);
                bail!("line {line}: {message}");
            }
            if is_all {
                return Ok(None);
            }
            pending.read_more()?;
        }
    }
}

impl Iterator for Blocks {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_block().transpose()
    }
}
