//! A column's categories are the entries of its dictionary page, in their order and with the unused ones.
//! Arrow's reader keeps those of text and bytes, but numbers others as they come.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::concat::concat;
use parquet::basic::Type;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

/// Whether a dictionary of these values is read as one. Others are read as their values.
pub fn are_kept(values: &DataType, physical: Type) -> bool {
    use DataType::*;
    match physical {
        Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => {
            !values.is_primitive() && !values.is_null()
        }
        Type::INT32 => values.is_integer() || matches!(values, Date32 | Time32(_)),
        Type::INT64 => values.is_integer() || values.is_temporal(),
        Type::FLOAT | Type::DOUBLE => values.is_floating(),
        Type::BOOLEAN | Type::INT96 => false,
    }
}

/// What Arrow's reader is asked for. It would refuse 128 entries under 8-bit keys.
pub fn decoded_type(values: &DataType) -> DataType {
    if values.is_primitive() { values.clone() } else { dictionary_of(values) }
}

fn dictionary_of(values: &DataType) -> DataType {
    DataType::Dictionary(Box::new(DataType::Int32), Box::new(values.clone()))
}

/// The dictionary page of a column of numbers or times, in its physical type.
pub struct Categories(ArrayRef);

impl Categories {
    /// `None` unless `data_type` is a dictionary of such values.
    pub fn read(
        file: &File,
        chunk: &ColumnChunkMetaData,
        data_type: &DataType,
    ) -> Result<Option<Self>> {
        let values = match data_type {
            DataType::Dictionary(_, values) if values.is_primitive() => values,
            _ => return Ok(None),
        };
        let mut pages = SerializedPageReader::new(Arc::new(file.try_clone()?), chunk, 0, None)?;
        let page = match pages.get_next_page()? {
            Some(Page::DictionaryPage { buf, .. }) => buf,
            _ => Default::default(),
        };
        Ok(Some(Self(match (chunk.column_type(), values.is_unsigned_integer()) {
            (Type::INT32, false) => plain::<Int32Type>(&page)?,
            (Type::INT32, true) => plain::<UInt32Type>(&page)?,
            (Type::INT64, false) => plain::<Int64Type>(&page)?,
            (Type::INT64, true) => plain::<UInt64Type>(&page)?,
            (Type::FLOAT, _) => plain::<Float32Type>(&page)?,
            _ => plain::<Float64Type>(&page)?,
        })))
    }

    /// Arrow numbers values as they first come, so the categories go before the rows.
    fn encode(&self, rows: &ArrayRef) -> Result<ArrayRef> {
        let physical = self.0.data_type();
        let all = concat(&[&self.0, &cast(rows, physical)?])?;
        let encoded = cast(&all, &dictionary_of(physical))?.slice(self.0.len(), rows.len());
        let dictionary = encoded.as_any_dictionary();
        Ok(dictionary.with_values(cast(dictionary.values(), rows.data_type())?))
    }
}

fn plain<T: ArrowPrimitiveType>(page: &[u8]) -> Result<ArrayRef> {
    ensure!(page.len().is_multiple_of(size_of::<T::Native>()), "its dictionary page is cut short");
    let values = ScalarBuffer::from(Buffer::from_slice_ref(page));
    Ok(Arc::new(PrimitiveArray::<T>::new(values, None)))
}

/// From the [`decoded_type`] to the `target` dictionary.
pub fn restore(
    decoded: &ArrayRef,
    target: &DataType,
    categories: Option<&Categories>,
) -> Result<ArrayRef> {
    let dictionary = match categories {
        Some(categories) => categories.encode(decoded)?,
        None => decoded.clone(),
    };
    cast(&dictionary, target).with_context(|| format!("it has too many categories for {target}"))
}
