//! The types that a Parquet file's writer meant, where Arrow's reader settles for less.

use std::fs::File;

use anyhow::Result;
use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_ipc::convert::try_schema_from_ipc_buffer;
use arrow_schema::{DataType, IntervalUnit, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::{Encoding, LogicalType, Type};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};

use super::{categories, int96};
use crate::format::PARQUET_WRITER;
use crate::leaves;

/// Arrow's times of day have no zone. Its Parquet writer marks one as UTC if its field has this key.
const TIME_IN_UTC: &str = "adjusted_to_utc";

pub fn as_written(file: &File, stated: &ArrowReaderMetadata) -> Result<SchemaRef> {
    let columns = stated.parquet_schema();
    let embedded = embedded_schema(stated.metadata().file_metadata());
    let hints = embedded.map(|schema| leaves::fields(schema.fields())).unwrap_or_default();
    let mut corrected = Vec::new();
    for (at, leaf) in leaves::fields(stated.schema().fields()).iter().enumerate() {
        let physical = columns.column(at).physical_type();
        let mut data_type = match leaf.data_type() {
            DataType::Dictionary(_, values) if !categories::are_kept(values, physical) => {
                values.as_ref().clone()
            }
            other => other.clone(),
        };
        let hint = hints.get(at).map(|hint| leaves::value_type(hint.data_type()));
        // Arrow takes the zone only if the unit is the same, but Parquet has no seconds.
        if let DataType::Timestamp(_, zone) = &mut data_type
            && let Some(DataType::Timestamp(_, written @ Some(_))) = hint
        {
            zone.clone_from(written);
        }
        if let DataType::Timestamp(unit @ TimeUnit::Nanosecond, _) = &mut data_type
            && physical == Type::INT96
            && int96::needs_microseconds(file.try_clone()?, at, columns.get_column_root(at).name())?
        {
            *unit = TimeUnit::Microsecond;
        }
        if let DataType::Interval(unit) = &mut data_type
            && !matches!(hint, Some(DataType::Interval(_)))
        {
            *unit = IntervalUnit::MonthDayNano;
        }
        let is_ordered =
            leaf.dict_is_ordered() == Some(true) && has_order(stated.metadata(), at, &data_type);
        let mut leaf = leaf.as_ref().clone().with_data_type(data_type);
        if hint.is_none()
            && let Some(LogicalType::Time(time)) = columns.column(at).logical_type_ref()
            && time.is_adjusted_to_u_t_c
        {
            leaf.metadata_mut().insert(TIME_IN_UTC.to_owned(), String::new());
        }
        corrected.push(leaf.with_dict_is_ordered(is_ordered));
    }
    let mut corrected = corrected.into_iter();
    leaves::map_schema(stated.schema(), |leaf| Ok(corrected.next().unwrap_or(leaf)))
}

fn embedded_schema(file: &FileMetaData) -> Option<Schema> {
    let entry = file.key_value_metadata()?.iter().find(|it| it.key == ARROW_SCHEMA_META_KEY)?;
    let message = BASE64_STANDARD.decode(entry.value.as_ref()?).ok()?;
    try_schema_from_ipc_buffer(&message).ok()
}

/// Whether the leaf has dictionary pages in the order of its categories. pyarrow orders numbers by first use,
/// and arrow-rs all values.
fn has_order(file: &ParquetMetaData, leaf: usize, data_type: &DataType) -> bool {
    let DataType::Dictionary(_, values) = data_type else { return false };
    let writer = file.file_metadata().created_by().unwrap_or_default();
    let keeps_order = match values.is_primitive() {
        true => writer.starts_with(PARQUET_WRITER),
        false => !writer.starts_with("parquet-rs"),
    };
    let is_dictionary = |it| matches!(it, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
    let mut groups = file.row_groups().iter();
    let has_pages = groups.any(|group| group.column(leaf).encodings().any(is_dictionary));
    keeps_order && (has_pages || file.file_metadata().num_rows() == 0)
}
