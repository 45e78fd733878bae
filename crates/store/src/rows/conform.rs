//! Gives rows the schema of their table.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, MapArray, OffsetSizeTrait, RecordBatch,
    RecordBatchOptions, StructArray, new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, FieldRef, Fields, Schema, SchemaRef};
use bifolio::logical_size;

use crate::{Error, Result};

/// How many rows to [`conform`] at a time, as nulls take memory too.
pub fn rows_to_conform(schema: &SchemaRef) -> Result<usize> {
    let nothing = RecordBatchOptions::new().with_row_count(Some(1));
    let nothing = RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &nothing)?;
    let nullable = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    let nulls = conform(&nothing, &Schema::new(nullable.collect::<Fields>()).into());
    let bytes = nulls.map_or(Ok(0), |row| logical_size(&row))?;
    Ok(((16 << 20) / bytes.max(1)).clamp(1, i16::MAX as u64) as usize)
}

fn nulls(data_type: &DataType, len: usize) -> Result<ArrayRef> {
    fn can_be_null(data_type: &DataType, len: usize) -> bool {
        use DataType::*;
        match data_type {
            RunEndEncoded(ends, values) => {
                (*ends.data_type() != Int16 || len <= i16::MAX as usize)
                    && can_be_null(values.data_type(), 1)
            }
            FixedSizeList(item, size) => can_be_null(item.data_type(), len * *size as usize),
            Struct(fields) => fields.iter().all(|field| can_be_null(field.data_type(), len)),
            Union(fields, _) => {
                !fields.is_empty()
                    && fields.iter().all(|(_, field)| can_be_null(field.data_type(), len))
            }
            _ => true,
        }
    }
    if !can_be_null(data_type, len) {
        return Err(Error::limit(format!("{data_type} can't hold {len} nulls")));
    }
    Ok(new_null_array(data_type, len))
}

/// `schema` is a [`super::union`] of the batch's, or a part of one. What the batch lacks is null.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let rows = batch.num_rows();
    let columns = by_name(batch.schema_ref().fields(), batch.columns(), schema.fields(), rows)?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

fn by_name(
    fields: &Fields,
    arrays: &[ArrayRef],
    wanted: &Fields,
    len: usize,
) -> Result<Vec<ArrayRef>> {
    let named: HashMap<_, _> = fields.iter().map(|field| field.name()).zip(arrays).collect();
    let array = |field: &FieldRef| match named.get(field.name()) {
        Some(array) => conform_array(array, field.data_type()),
        None => nulls(field.data_type(), len),
    };
    wanted.iter().map(array).collect()
}

fn conform_array(array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let cast = |to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
    };
    let (len, nulls) = (array.len(), array.nulls().cloned());
    Ok(match (array.data_type(), wanted) {
        (own, _) if own == wanted => array.clone(),
        (Null, _) => self::nulls(wanted, len)?,
        (Struct(own), Struct(fields)) => {
            let children = by_name(own, array.as_struct().columns(), fields, len)?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, len)?)
        }
        (List(_), List(item)) => conform_list::<i32>(array, item)?,
        (List(own) | LargeList(own), LargeList(item)) => {
            conform_list::<i64>(&cast(&LargeList(own.clone()))?, item)?
        }
        (FixedSizeList(..), FixedSizeList(item, size)) => {
            let items = conform_array(array.as_fixed_size_list().values(), item.data_type())?;
            Arc::new(FixedSizeListArray::try_new_with_length(
                item.clone(),
                *size,
                items,
                nulls,
                len,
            )?)
        }
        (Map(..), Map(entries, sorted)) => {
            let (_, offsets, pairs, ..) = array.as_map().clone().into_parts();
            let pairs = conform_array(&(Arc::new(pairs) as ArrayRef), entries.data_type())?;
            Arc::new(MapArray::try_new(
                entries.clone(),
                offsets,
                pairs.as_struct().clone(),
                nulls,
                *sorted,
            )?)
        }
        _ => cast(wanted)?,
    })
}

fn conform_list<O: OffsetSizeTrait>(array: &ArrayRef, item: &FieldRef) -> Result<ArrayRef> {
    let (_, offsets, items, nulls) = array.as_list::<O>().clone().into_parts();
    let items = conform_array(&items, item.data_type())?;
    Ok(Arc::new(GenericListArray::try_new(item.clone(), offsets, items, nulls)?))
}

/// The same rows under `schema`, if they have its names and types.
pub fn with_schema(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let names = |schema: &SchemaRef| {
        schema.fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>()
    };
    let differs =
        |problem: String| Error::invalid(format!("the batches of one append differ: {problem}"));
    if batch.schema_ref().fields() != schema.fields() && names(batch.schema_ref()) != names(schema)
    {
        return Err(differs(format!("{:?} after {:?}", names(batch.schema_ref()), names(schema))));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), batch.columns().to_vec(), &options)
        .map_err(|error| differs(error.to_string()))
}
