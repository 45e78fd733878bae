//! Parquet that other programs read as it was meant.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::Batches;

/// Parquet's writer holds a whole row group, and counts it in rows alone.
const ROW_GROUP_BYTES: usize = 128 << 20;

pub fn write(out: impl Write + Send, schema: SchemaRef, batches: impl Batches) -> Result<()> {
    let fields = schema.fields().iter().map(|field| {
        let refusal = || format!("Parquet has no unions, and column {:?} holds one", field.name());
        portable_field(field).with_context(refusal)
    });
    let fields: Fields = fields.collect::<Result<_>>()?;
    let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
    let properties =
        WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
    let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?;
    for batch in batches {
        let (_, columns, rows) = batch?.into_parts();
        let columns =
            columns.into_iter().zip(schema.fields()).map(|(it, field)| exactly(it, field));
        let (columns, options) =
            (columns.collect::<Result<_>>()?, RecordBatchOptions::new().with_row_count(Some(rows)));
        writer.write(&RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush()?;
        }
    }
    writer.close()?;
    Ok(())
}

fn exactly(array: ArrayRef, field: &Field) -> Result<ArrayRef> {
    if array.data_type() == field.data_type() {
        return Ok(array);
    }
    let misfit =
        || format!("column {:?} doesn't fit Parquet's {}", field.name(), field.data_type());
    let portable = cast(&array, field.data_type()).with_context(misfit)?;
    ensure!(*cast(&portable, array.data_type()).with_context(misfit)? == *array, misfit());
    Ok(portable)
}

fn portable_field(field: &FieldRef) -> Option<FieldRef> {
    Some(Arc::new(field.as_ref().clone().with_data_type(portable(field.data_type())?)))
}

/// Parquet has no seconds and one kind of date. Arrow's writer would store the others as bare integers.
fn portable(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match data_type {
        Union(..) => return None,
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(_) => Time32(TimeUnit::Millisecond),
        Date64 => Date32,
        Struct(fields) => Struct(fields.iter().map(portable_field).collect::<Option<_>>()?),
        List(item) => List(portable_field(item)?),
        LargeList(item) => LargeList(portable_field(item)?),
        ListView(item) => ListView(portable_field(item)?),
        LargeListView(item) => LargeListView(portable_field(item)?),
        FixedSizeList(item, size) => FixedSizeList(portable_field(item)?, *size),
        Map(entries, is_sorted) => Map(portable_field(entries)?, *is_sorted),
        RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), portable_field(values)?),
        Dictionary(keys, values) => Dictionary(keys.clone(), portable(values)?.into()),
        other => other.clone(),
    })
}
