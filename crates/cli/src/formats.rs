//! The other formats that `convert` reads and writes.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{RecordBatch, RecordBatchReader, RecordBatchWriter};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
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
                let builder =
                    arrow_csv::ReaderBuilder::new(csv_schema(&mut file)?).with_header(true);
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
                    _ => Box::new(arrow_ipc::reader::StreamReader::try_new(
                        BufReader::new(file),
                        None,
                    )?),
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
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(Default::default()));
                copy(batches, ArrowWriter::try_new(&mut out, schema, Some(properties.build()))?)?;
            }
            Self::Arrow { stream: false } => {
                copy(batches, arrow_ipc::writer::FileWriter::try_new(&mut out, &schema)?)?
            }
            Self::Arrow { stream: true } => {
                copy(batches, arrow_ipc::writer::StreamWriter::try_new(&mut out, &schema)?)?
            }
        }
        Ok(out.flush()?)
    }
}

/// Goes through the whole file, so that no late row can contradict a type, and rewinds it.
fn csv_schema(file: &mut File) -> Result<SchemaRef> {
    let (guessed, _) = arrow_csv::reader::Format::default()
        .with_header(true)
        .infer_schema(BufReader::new(&*file), None)?;
    file.rewind()?;
    // A number with a leading zero is a code, and a whole number that a float would round is an id.
    let is_label = |cell: &str, data_type: &DataType| {
        let digits = cell.trim_start_matches(['-', '+']).as_bytes();
        matches!(digits, [b'0', b'0'..=b'9', ..])
            || (data_type.is_floating()
                && digits.len() > 15
                && digits.iter().all(u8::is_ascii_digit))
    };
    let as_text = |field: &Field| field.clone().with_data_type(DataType::Utf8);
    let mut fields: Vec<Field> =
        guessed.fields().iter().map(|field| field.as_ref().clone()).collect();
    let all_text = Arc::new(Schema::new(fields.iter().map(as_text).collect::<Vec<_>>()));
    for batch in arrow_csv::ReaderBuilder::new(all_text).with_header(true).build(&*file)? {
        for (field, cells) in fields
            .iter_mut()
            .zip(batch?.columns())
            .filter(|(field, _)| field.data_type().is_numeric())
        {
            let cells = arrow_array::cast::AsArray::as_string::<i32>(cells);
            if cells.iter().flatten().any(|cell| is_label(cell, field.data_type())) {
                *field = as_text(field);
            }
        }
    }
    file.rewind()?;
    Ok(Arc::new(Schema::new(fields)))
}
