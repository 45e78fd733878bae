//! The formats that carry their own schema.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader};
use bifolio::Query;
use indicatif::ProgressBar;

use super::parquet::ParquetFile;
use super::part::Rows;
use super::source::Source;
use crate::arguments::Storage;
use crate::format::Format;

/// Moves `bar` on by the source's size as the rows are taken.
pub fn read(source: &Source, storage: &Storage, bar: &ProgressBar) -> Result<Rows<'static>> {
    let (rows, total) = match source.format {
        Some(Format::Bfo) => {
            let file = source.bifolio(storage)?;
            let batches = file.scan(Query::new())?;
            (Rows::new(batches.schema(), batches), file.num_rows())
        }
        Some(Format::Parquet) => {
            let file = ParquetFile::open(source.file()?)?;
            let total = file.num_rows();
            (Rows::new(file.schema.clone(), file.into_batches()), total)
        }
        _ => {
            let mut bytes = BufReader::new(bar.wrap_read(source.file()?));
            if !bytes.fill_buf()?.starts_with(b"ARROW1") {
                return one_schema(bytes);
            }
            let file = FileReader::try_new_buffered(source.file()?, None)?;
            let bar = bar.clone();
            let step = source.size / file.num_batches().max(1) as u64;
            return Ok(Rows::new(file.schema(), file.inspect(move |_| bar.inc(step))));
        }
    };
    let bar = bar.clone();
    let row_bytes = source.size as f64 / total.max(1) as f64;
    let advance = move |batch: &RecordBatch| bar.inc((batch.num_rows() as f64 * row_bytes) as u64);
    Ok(Rows::new(rows.schema, rows.batches.map(move |batch| batch.inspect(&advance))))
}

/// The batches of Arrow IPC streams that lie end to end, as a loop over a producer writes them. Each
/// stream starts with an empty batch of its schema.
pub fn arrow_streams(input: impl BufRead) -> impl Iterator<Item = Result<RecordBatch>> {
    let input = Rc::new(RefCell::new(input));
    let mut stream = None::<StreamReader<_>>;
    let mut next = move || {
        if let Some(batch) = stream.as_mut().and_then(Iterator::next) {
            return Ok(Some(batch?));
        }
        if input.borrow_mut().fill_buf()?.is_empty() {
            return Ok(None);
        }
        let schema = stream.insert(StreamReader::try_new(Shared(input.clone()), None)?).schema();
        Ok(Some(RecordBatch::new_empty(schema)))
    };
    std::iter::from_fn(move || next().transpose())
}

/// A stream's reader doesn't give its input back.
struct Shared<R>(Rc<RefCell<R>>);

impl<R: BufRead> Read for Shared<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().read(bytes)
    }

    /// Arrow takes an end within the first bytes of a message for one before them.
    fn read_exact(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        let mut input = self.0.borrow_mut();
        let has_begun = !bytes.is_empty() && !input.fill_buf()?.is_empty();
        input.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof if has_begun => {
                io::Error::new(io::ErrorKind::InvalidData, "the stream is cut short")
            }
            _ => error,
        })
    }
}

/// [`arrow_streams`] that all have the first one's columns.
pub fn one_schema(input: impl BufRead + 'static) -> Result<Rows<'static>> {
    let mut batches = arrow_streams(input);
    let schema = batches.next().context("it is empty")??.schema();
    let fields = schema.fields().clone();
    let same = move |batch: RecordBatch| {
        ensure!(
            *batch.schema_ref().fields() == fields,
            "it has a second stream, of another schema"
        );
        Ok(batch)
    };
    Ok(Rows::new(schema, batches.map(move |batch| batch.and_then(&same))))
}
