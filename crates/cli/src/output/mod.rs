//! Writes record batches in any format.

mod csv;
mod json;
mod options;
mod parquet;
mod print;
mod shards;
mod table;
mod target;
mod times;

use std::io::Write;

use anyhow::{Result, anyhow};
use arrow_array::{RecordBatch, RecordBatchWriter};
use arrow_schema::SchemaRef;
use bifolio::{FileWriter, Sink, WriterOptions};
pub use options::OutputOptions;
pub use print::{Printer, escaped_on_terminal};
pub use shards::Sharding;
pub use table::TABLE_ROWS;
pub use target::Target;

use self::csv::Csv;
use crate::exit::Status;
use crate::format::Format;
use crate::parallel;

pub trait Batches: Iterator<Item = Result<RecordBatch>> {}
impl<T: Iterator<Item = Result<RecordBatch>>> Batches for T {}

#[derive(Clone)]
pub struct Writing {
    pub format: Format,
    pub bifolio: WriterOptions,
    pub for_spreadsheet: bool,
}

impl Writing {
    fn write(
        &self,
        mut out: impl Write + Send,
        schema: SchemaRef,
        batches: impl Batches,
    ) -> Result<()> {
        match self.format {
            Format::Bfo => {
                write_bifolio(FileWriter::try_new(out, schema, self.bifolio.clone())?, batches)
            }
            Format::Csv | Format::Tsv => {
                let delimiter = if self.format == Format::Tsv { b'\t' } else { b',' };
                let csv = Csv { delimiter, for_spreadsheet: self.for_spreadsheet };
                let header = std::iter::once(Ok(csv.header(&schema)));
                let rows = parallel::map(batches, move |batch| csv.rows(&batch));
                header.chain(rows).try_for_each(|text| Ok(out.write_all(&text?)?))
            }
            Format::Jsonl => parallel::map(batches, |batch| json::rows(&batch, b"", b"\n"))
                .try_for_each(|text| Ok(out.write_all(&text?)?)),
            Format::Json => {
                let mut has_rows = false;
                out.write_all(b"[")?;
                for text in parallel::map(batches, |batch| json::rows(&batch, b",\n", b"")) {
                    let text = text?;
                    out.write_all(if has_rows {
                        &text
                    } else {
                        text.get(1..).unwrap_or_default()
                    })?;
                    has_rows |= !text.is_empty();
                }
                Ok(out.write_all(b"\n]\n")?)
            }
            Format::Parquet => parquet::write(out, schema, batches),
            Format::Arrow => {
                let copied = copy(batches, arrow_ipc::writer::FileWriter::try_new(out, &schema)?);
                copied.map_err(|error| match error.to_string().contains("Dictionary replacement") {
                    true => anyhow!("a dictionary changes, which only an .arrows stream can hold"),
                    false => error,
                })
            }
            Format::Arrows => {
                copy(batches, arrow_ipc::writer::StreamWriter::try_new(out, &schema)?)
            }
        }
        .map_err(|error| Status::Unsupported.by_default(error))
    }
}

fn write_bifolio(mut writer: FileWriter<impl Sink>, batches: impl Batches) -> Result<()> {
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.finish()?;
    Ok(())
}

fn copy(batches: impl Batches, mut writer: impl RecordBatchWriter) -> Result<()> {
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.close()?)
}
