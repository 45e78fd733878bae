//! Parquet that other programs read as it was meant.

mod categories;
mod draft;
mod pages;
mod types;

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use self::draft::Draft;
use crate::format::PARQUET_WRITER;
use crate::leaves;

pub fn write(
    out: impl Write + Send,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let schema = types::portable_schema(&schema)?;
    let columns = ArrowSchemaConverter::new().convert(&schema)?;
    let writer = format!("{PARQUET_WRITER} version {}", env!("CARGO_PKG_VERSION"));
    // Readers that don't go by the Arrow schema look for keys such as GeoParquet's here.
    let entries =
        schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let properties = WriterProperties::builder().set_key_value_metadata(Some(entries.collect()));
    let mut properties = properties.set_created_by(writer).build();
    add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
    let mut file = SerializedFileWriter::new(out, columns.root_schema_ptr(), Arc::new(properties))?;
    let mut draft = Draft::new(&schema)?;
    for batch in batches {
        let batch = leaves::map_batch(&batch?, &schema, types::to_portable)?;
        if batch.num_rows() == 0 {
            continue;
        }
        ensure!(batch.num_columns() > 0, "Parquet has no rows without columns");
        if !draft.has_room_for(&batch) {
            draft.append_to(&mut file)?;
            draft = Draft::new(&schema)?;
        }
        draft.write(&batch)?;
    }
    draft.append_to(&mut file)?;
    file.close()?;
    Ok(())
}
