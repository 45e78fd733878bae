//! Gives rows the schema of their table.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, OffsetSizeTrait, RecordBatch,
    RecordBatchOptions, StructArray, new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, FieldRef, Fields, SchemaRef};

use crate::Result;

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
        None => Ok(new_null_array(field.data_type(), len)),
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
        (Null, _) => new_null_array(wanted, len),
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
        _ => cast(wanted)?,
    })
}

fn conform_list<O: OffsetSizeTrait>(array: &ArrayRef, item: &FieldRef) -> Result<ArrayRef> {
    let (_, offsets, items, nulls) = array.as_list::<O>().clone().into_parts();
    let items = conform_array(&items, item.data_type())?;
    Ok(Arc::new(GenericListArray::try_new(item.clone(), offsets, items, nulls)?))
}
