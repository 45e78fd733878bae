//! A pipe whose rows are wanted as they arrive, so that none can be read twice.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_schema::{Fields, Schema};

use super::part::{Batches, in_input};
use super::source::{Bytes, Pipe};
use super::text::{Block, Blocks};
use super::typing::{Ledger, Misfit, Shape};
use super::{TextOptions, typed};
use crate::display::Notes;
use crate::format::Format;

/// How long a row waits for others to share its batch.
const PATIENCE: Duration = Duration::from_millis(100);
const ADVICE: &str = "a stream can't change a type, so pass --type from the start, or --atomic";

/// The batches of an Arrow stream or of text. Text keeps to the `known` types, and to those it has had.
pub fn live_batches(pipe: Pipe, known: Fields, options: &TextOptions) -> Result<Batches> {
    let Pipe { name, format, bytes, .. } = pipe;
    let batches: Batches = if format == Some(Format::Arrows) {
        Box::new(typed::arrow_streams(BufReader::new(bytes)))
    } else {
        let notes = Notes::default();
        let blocks = Blocks::new(&name, Box::new(Gathering::new(bytes)), format, options, &notes);
        let blocks = blocks.map_err(|error| in_input(&name, error))?;
        let shape = blocks.reading.header();
        // JSON has no header, and a key may first come in any row.
        if shape.width() > 0 {
            options.check_names(|path| shape.has("", path))?;
        }
        let mut text = LiveText { shape, known, options: options.clone(), notes };
        let batches = blocks.map(move |block| {
            let block = block?;
            text.parse(&block)
                .with_context(|| format!("nothing from line {} on is read", block.first_line))
        });
        Box::new(batches.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)))
    };
    Ok(Box::new(batches.map(move |batch| batch.map_err(|error| in_input(&name, error)))))
}

struct LiveText {
    shape: Shape,
    known: Fields,
    options: TextOptions,
    notes: Notes,
}

impl LiveText {
    fn parse(&mut self, block: &Block) -> Result<RecordBatch> {
        self.shape.merge_rows(block.survey()?)?;
        block.reading.settle(&mut self.shape, &self.known)?;
        let fields = self.shape.fields("", &self.known, &self.options);
        let fields = self.with_spellings_kept(block, fields)?;
        let parsed = block.parse(&Arc::new(Schema::new(fields.clone())), &self.shape);
        let parsed = parsed.map_err(|error| match error.downcast::<Misfit>() {
            Ok(misfit) => Misfit(format!("{misfit}; {ADVICE}")).into(),
            Err(other) => other,
        })?;
        let unseen = self.known.iter().filter(|field| self.shape.field(field.name()).is_none());
        self.known = fields.iter().chain(unseen).cloned().collect();
        self.notes.print();
        Ok(parsed.batch)
    }

    /// With text for each new column that spells a number in two ways.
    fn with_spellings_kept(&self, block: &Block, fields: Fields) -> Result<Fields> {
        let numbers = self.options.inferred_numbers(&fields, &self.known);
        if numbers.is_empty() {
            return Ok(fields);
        }
        let mut ledger = Ledger::new(numbers.clone());
        ledger.add(block.spellings(&numbers, &self.shape)?)?;
        Ok(ledger.into_clashes()?.as_text(&fields, &self.notes))
    }
}

/// Fills a buffer with what arrives soon after its first byte.
struct Gathering {
    reads: Receiver<io::Result<Vec<u8>>>,
    unread: Cursor<Vec<u8>>,
    /// It waits until the bytes before it have been handed on.
    failure: Option<io::Error>,
}

impl Gathering {
    fn new(mut bytes: Bytes) -> Self {
        let (sender, reads) = sync_channel(16);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            loop {
                let read = bytes.read(&mut buffer).map(|len| buffer[..len].to_vec());
                let is_last = !read.as_ref().is_ok_and(|bytes| !bytes.is_empty());
                if sender.send(read).is_err() || is_last {
                    return;
                }
            }
        });
        Self { reads, unread: Cursor::default(), failure: None }
    }
}

impl Read for Gathering {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = self.unread.read(buffer)?;
        let mut deadline = None;
        while filled < buffer.len() && self.failure.is_none() {
            let next = if filled == 0 {
                self.reads.recv().ok()
            } else {
                let deadline = *deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
                self.reads.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
            };
            match next {
                Some(Ok(bytes)) => self.unread = Cursor::new(bytes),
                Some(Err(error)) => self.failure = Some(error),
                None => break,
            }
            filled += self.unread.read(&mut buffer[filled..])?;
        }
        self.failure.take_if(|_| filled == 0).map_or(Ok(filled), Err)
    }
}
