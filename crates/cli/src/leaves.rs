//! The leaves of nested columns, depth first, which is the order of Parquet's columns.
//!
//! Structs, lists and maps have leaves below them. A dictionary, runs or a union count as one leaf.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, make_array};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

/// `None` for a leaf.
fn children(data_type: &DataType) -> Option<&[FieldRef]> {
    use DataType::*;
    match data_type {
        Struct(fields) => Some(fields),
        List(child)
        | LargeList(child)
        | ListView(child)
        | LargeListView(child)
        | FixedSizeList(child, _)
        | Map(child, _) => Some(std::slice::from_ref(child)),
        _ => None,
    }
}

pub fn fields(parents: &[FieldRef]) -> Vec<FieldRef> {
    let leaves_of = |field: &FieldRef| match children(field.data_type()) {
        Some(children) => fields(children),
        None => vec![field.clone()],
    };
    parents.iter().flat_map(leaves_of).collect()
}

pub fn arrays(parents: &[ArrayRef]) -> Vec<ArrayRef> {
    let leaves_of = |array: &ArrayRef| match children(array.data_type()) {
        Some(_) => arrays(&child_arrays(array)),
        None => vec![array.clone()],
    };
    parents.iter().flat_map(leaves_of).collect()
}

pub fn child_arrays(array: &dyn Array) -> Vec<ArrayRef> {
    array.to_data().child_data().iter().cloned().map(make_array).collect()
}

/// With each leaf changed. An error names its column.
pub fn map_schema(
    schema: &Schema,
    mut change: impl FnMut(Field) -> Result<Field>,
) -> Result<SchemaRef> {
    let column = |field: &FieldRef| {
        map_field(field, &mut change).with_context(|| format!("column {:?}", field.name()))
    };
    let fields: Fields = schema.fields().iter().map(column).collect::<Result<_>>()?;
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

pub fn map_field(field: &Field, change: &mut dyn FnMut(Field) -> Result<Field>) -> Result<Field> {
    use DataType::*;
    let mut child = |child: &FieldRef| map_field(child, change).map(Arc::new);
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(child).collect::<Result<_>>()?),
        List(item) => List(child(item)?),
        LargeList(item) => LargeList(child(item)?),
        ListView(item) => ListView(child(item)?),
        LargeListView(item) => LargeListView(child(item)?),
        FixedSizeList(item, size) => FixedSizeList(child(item)?, *size),
        Map(entries, is_sorted) => Map(child(entries)?, *is_sorted),
        _ => return change(field.clone()),
    };
    Ok(field.clone().with_data_type(data_type))
}

/// With each leaf converted to its type in `schema`. An error names its column.
pub fn map_batch(
    batch: &RecordBatch,
    schema: &SchemaRef,
    mut convert: impl FnMut(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (array, field) in batch.columns().iter().zip(schema.fields()) {
        let column = map_array(array, field.data_type(), &mut convert);
        columns.push(column.with_context(|| format!("column {:?}", field.name()))?);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub fn map_array(
    array: &ArrayRef,
    target: &DataType,
    convert: &mut dyn FnMut(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let (Some(_), Some(targets)) = (children(array.data_type()), children(target)) else {
        return convert(array, target);
    };
    let mut converted = Vec::new();
    for (child, field) in child_arrays(array).iter().zip(targets) {
        converted.push(map_array(child, field.data_type(), convert)?.to_data());
    }
    if array.data_type() == target {
        return Ok(array.clone());
    }
    let parent = array.to_data().into_builder().data_type(target.clone());
    Ok(make_array(parent.child_data(converted).build()?))
}

/// The type of the values, without the dictionaries and runs that encode them.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        other => other,
    }
}
