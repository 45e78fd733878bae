//! Parquet's INTERVAL has months, days and milliseconds. Arrow's reader gives only some of the three, so it is
//! made to read their bytes.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, IntervalMonthDayNanoArray};
use arrow_buffer::IntervalMonthDayNano;
use arrow_schema::{DataType, FieldRef, IntervalUnit, Schema};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::leaves;

/// The `columns`, with plain bytes for those that have all three parts in `schema`.
pub fn without_annotations(
    columns: &SchemaDescriptor,
    schema: &Schema,
) -> Result<SchemaDescriptor> {
    let mut leaves = leaves::fields(schema.fields()).into_iter();
    Ok(SchemaDescriptor::new(as_bytes(&columns.root_schema_ptr(), &mut leaves)?))
}

fn as_bytes(node: &TypePtr, leaves: &mut impl Iterator<Item = FieldRef>) -> Result<TypePtr> {
    if let Type::GroupType { basic_info, fields } = node.as_ref() {
        let fields = fields.iter().map(|field| as_bytes(field, leaves)).collect::<Result<_>>()?;
        return Ok(Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields }));
    }
    let whole = DataType::Interval(IntervalUnit::MonthDayNano);
    if leaves.next().is_none_or(|leaf| *leaf.data_type() != whole) {
        return Ok(node.clone());
    }
    let bytes = Type::primitive_type_builder(node.name(), node.get_physical_type())
        .with_repetition(node.get_basic_info().repetition())
        .with_length(12);
    Ok(Arc::new(bytes.build()?))
}

pub fn from_bytes(array: &ArrayRef) -> Result<ArrayRef> {
    let values = array.as_fixed_size_binary_opt().context("it holds no intervals")?;
    let intervals = values.iter().map(|bytes| bytes.map(decode).transpose());
    Ok(Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray>>()?))
}

fn decode(bytes: &[u8]) -> Result<IntervalMonthDayNano> {
    let parts: [[u8; 4]; 3] = bytes.as_chunks().0.try_into()?;
    let [months, days, milliseconds] = parts.map(u32::from_le_bytes);
    let too_long = || format!("an interval of {months} months and {days} days is too long");
    Ok(IntervalMonthDayNano::new(
        months.try_into().ok().with_context(too_long)?,
        days.try_into().ok().with_context(too_long)?,
        i64::from(milliseconds) * 1_000_000,
    ))
}
