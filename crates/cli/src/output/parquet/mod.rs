//! Parquet that other programs read as it was meant.

mod categories;
mod draft;
mod pages;
mod types;

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use self::draft::Draft;
use crate::format::PARQUET_WRITER;
use crate::leaves;

/// Under keys that start so, other writers describe the columns and calendar of their own file. Their readers
/// would take that for true of this one.
const STALE_KEYS: [&str; 5] = ["org.apache.spark.", "parquet.", "avro.", "iceberg.", "writer."];

pub fn write(
    out: impl Write + Send,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let schema = types::portable_schema(&schema)?;
    let columns = ArrowSchemaConverter::new().convert(&schema)?;
    let writer = format!("{PARQUET_WRITER} version {}", env!("CARGO_PKG_VERSION"));
    let properties = WriterProperties::builder().set_key_value_metadata(Some(footer_of(&schema)));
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

/// Readers that don't go by the Arrow schema look for keys such as GeoParquet's in the footer.
fn footer_of(schema: &Schema) -> Vec<KeyValue> {
    let is_stale = |key: &str| STALE_KEYS.iter().any(|start| key.starts_with(start));
    let entries = schema.metadata().iter().filter(|(key, _)| !is_stale(key));
    entries.map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect()
}
