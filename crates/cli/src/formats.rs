//! The other formats that `convert` reads and writes.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use arrow_array::{RecordBatch, RecordBatchReader, RecordBatchWriter};
use arrow_ipc::reader::StreamReader;
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

const BATCH_ROWS: usize = 8192;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

#[derive(Clone, Copy)]
pub enum Foreign {
    Csv,
    Parquet,
    /// Arrow IPC, as a file or as a stream.
    Arrow {
        stream: bool,
    },
}

impl Foreign {
    /// The format that a name's extension stands for; `None` for our own.
    pub fn of(name: &str) -> Result<Option<Self>> {
        let name = if crate::is_url(name) { name.split('?').next().unwrap_or(name) } else { name };
        let extension = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
        let format = match extension.to_str().unwrap_or_default() {
            "bfo" => return Ok(None),
            _ if crate::is_url(name) => bail!("only a .bfo file can be at a URL"),
            "csv" => Self::Csv,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "feather" | "ipc" => Self::Arrow { stream: false },
            "arrows" => Self::Arrow { stream: true },
            _ => bail!("{name}: its name must end in .bfo, .csv, .parquet, .arrow or .arrows"),
        };
        Ok(Some(format))
    }

    pub fn read(self, mut file: File) -> Result<(SchemaRef, Batches)> {
        let reader: Box<dyn RecordBatchReader> = match self {
            Self::Csv => {
                let builder = arrow_csv::ReaderBuilder::new(crate::csv_types::infer(&mut file)?)
                    .with_header(true);
                Box::new(builder.with_batch_size(BATCH_ROWS).build(file)?)
            }
            Self::Parquet => {
                let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
                // The reader's own schema lacks the metadata.
                let (schema, batches) =
                    (builder.schema().clone(), builder.with_batch_size(BATCH_ROWS).build()?);
                Box::new(arrow_array::RecordBatchIterator::new(batches, schema))
            }
            Self::Arrow { .. } => {
                let mut magic = Vec::new();
                (&file).take(6).read_to_end(&mut magic)?;
                file.rewind()?;
                match magic.as_slice() {
                    b"ARROW1" => Box::new(arrow_ipc::reader::FileReader::try_new(
                        BufReader::new(file),
                        None,
                    )?),
                    _ => return read_streams(BufReader::new(file)),
                }
            }
        };
        Ok((reader.schema(), Box::new(reader.map(|batch| Ok(batch?)))))
    }

    pub fn write(self, file: &File, schema: SchemaRef, batches: Batches) -> Result<()> {
        fn copy(
            mut batches: impl Iterator<Item = Result<RecordBatch>>,
            mut writer: impl RecordBatchWriter,
        ) -> Result<()> {
            batches.try_for_each(|batch| anyhow::Ok(writer.write(&batch?)?))?;
            Ok(writer.close()?)
        }
        let mut out = BufWriter::new(file);
        match self {
            // The empty batch brings the header, even if there are no rows.
            Self::Csv => copy(
                [Ok(RecordBatch::new_empty(schema))].into_iter().chain(batches),
                arrow_csv::Writer::new(&mut out),
            )?,
            Self::Parquet => {
                if let Some(field) =
                    schema.fields().iter().find(|field| has_union(field.data_type()))
                {
                    bail!("Parquet has no unions, and column {:?} holds one", field.name());
                }
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(Default::default()));
                copy(batches, ArrowWriter::try_new(&mut out, schema, Some(properties.build()))?)?;
            }
            Self::Arrow { stream: false } => {
                copy(batches, arrow_ipc::writer::FileWriter::try_new(&mut out, &schema)?).map_err(
                    |error| match error.to_string().contains("Dictionary replacement") {
                        true => anyhow::anyhow!(
                            "a dictionary changes, which only an .arrows stream can hold"
                        ),
                        false => error,
                    },
                )?
            }
            Self::Arrow { stream: true } => {
                copy(batches, arrow_ipc::writer::StreamWriter::try_new(&mut out, &schema)?)?
            }
        }
        Ok(out.flush()?)
    }
}

/// The batches of Arrow IPC streams that lie end to end, as a loop over a producer writes them. Each
/// stream starts with an empty batch of its schema.
pub fn arrow_streams(input: impl BufRead) -> impl Iterator<Item = Result<RecordBatch>> {
    let (input, mut stream) = (Rc::new(RefCell::new(input)), None::<StreamReader<_>>);
    let mut next = move || {
        if let Some(batch) = stream.as_mut().and_then(Iterator::next) {
            return Ok(Some(batch?));
        }
        if stream.is_some() && input.borrow_mut().fill_buf()?.is_empty() {
            return Ok(None);
        }
        let schema = stream.insert(StreamReader::try_new(Shared(input.clone()), None)?).schema();
        Ok(Some(RecordBatch::new_empty(schema)))
    };
    std::iter::from_fn(move || next().transpose())
}

/// A stream's reader doesn't give its input back.
struct Shared<R>(Rc<RefCell<R>>);

impl<R: Read> Read for Shared<R> {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().read(bytes)
    }
}

fn read_streams(input: BufReader<File>) -> Result<(SchemaRef, Batches)> {
    let mut batches = arrow_streams(input);
    let schema = batches.next().context("it is empty")??.schema();
    let fields = schema.fields().clone();
    let same = move |batch: Result<RecordBatch>| match batch? {
        batch if *batch.schema_ref().fields() == fields => Ok(batch),
        _ => bail!("it holds a second stream, of another schema"),
    };
    Ok((schema, Box::new(batches.map(same))))
}

fn has_union(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Union(..) => true,
        Struct(fields) => fields.iter().any(|field| has_union(field.data_type())),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _)
        | RunEndEncoded(_, item) => has_union(item.data_type()),
        Dictionary(_, values) => has_union(values),
        _ => false,
    }
}
