//! Arrow's types as the nearest that Parquet has. A value that would change is refused.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray};
use arrow_buffer::IntervalMonthDayNano;
use arrow_cast::cast;
use arrow_schema::{DataType, Field, IntervalUnit, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowSchemaConverter;

use crate::leaves;

pub const INTERVAL_BYTES: i32 = 12;

pub fn portable_schema(schema: &Schema) -> Result<SchemaRef> {
    let portable = leaves::map_schema(schema, portable_leaf)?;
    // One at a time, as Arrow's errors don't name the column.
    for field in portable.fields() {
        let converted = ArrowSchemaConverter::new().convert(&Schema::new([field.clone()]));
        converted.with_context(|| format!("column {:?}", field.name()))?;
    }
    Ok(portable)
}

fn portable_leaf(leaf: Field) -> Result<Field> {
    use DataType::*;
    let data_type = match leaf.data_type().clone() {
        Union(..) => bail!("Parquet has no unions"),
        FixedSizeBinary(0) => bail!("Parquet has no values of 0 bytes each"),
        // Arrow's writer would store these as bare integers.
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone),
        Time32(_) => Time32(TimeUnit::Millisecond),
        Date64 => Date32,
        RunEndEncoded(_, values) => {
            let is_nullable = leaf.is_nullable() || values.is_nullable();
            let plain = leaf.with_data_type(values.data_type().clone()).with_nullable(is_nullable);
            return leaves::map_field(&plain, &mut portable_leaf);
        }
        Dictionary(keys, values) => {
            let is_kept = can_be_categories(&values);
            let plain =
                leaves::map_field(&leaf.clone().with_data_type(*values), &mut portable_leaf)?;
            if !is_kept {
                return Ok(plain);
            }
            Dictionary(keys, Box::new(plain.data_type().clone()))
        }
        other => other,
    };
    Ok(leaf.with_data_type(data_type))
}

/// Readers fail on a dictionary of other values, or give it as plain values.
fn can_be_categories(values: &DataType) -> bool {
    use DataType::*;
    let is_time = values.is_temporal() && !matches!(values, Interval(_));
    let is_number = values.is_integer() || matches!(values, Float32 | Float64);
    is_time || is_number || values.is_binary() || values.is_string()
}

/// A leaf in the `target` type that [`portable_schema`] gave it.
pub fn to_portable(leaf: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let unpack = |values| leaves::map_array(&cast(leaf, values)?, target, &mut to_portable);
    match (leaf.data_type(), target) {
        (RunEndEncoded(_, values), _) => unpack(values.data_type()),
        (Dictionary(_, values), Dictionary(_, portable)) if can_be_categories(values) => {
            let dictionary = leaf.as_any_dictionary();
            Ok(dictionary.with_values(to_portable(dictionary.values(), portable)?))
        }
        (Dictionary(_, values), _) => unpack(values),
        (own, _) if own == target => {
            check_precision(leaf)?;
            Ok(leaf.clone())
        }
        (own, _) => {
            let misfit = || format!("a value doesn't fit Parquet's {target}");
            let portable = cast(leaf, target).with_context(misfit)?;
            ensure!(*cast(&portable, own).with_context(misfit)? == **leaf, misfit());
            Ok(portable)
        }
    }
}

/// Arrow's writer would drop the digits that a decimal has beyond its precision.
fn check_precision(leaf: &ArrayRef) -> Result<()> {
    fn check<T: DecimalType>(leaf: &ArrayRef, precision: u8) -> Result<()> {
        Ok(leaf.as_primitive::<T>().validate_decimal_precision(precision)?)
    }
    match *leaf.data_type() {
        DataType::Decimal32(precision, _) => check::<Decimal32Type>(leaf, precision),
        DataType::Decimal64(precision, _) => check::<Decimal64Type>(leaf, precision),
        DataType::Decimal128(precision, _) => check::<Decimal128Type>(leaf, precision),
        DataType::Decimal256(precision, _) => check::<Decimal256Type>(leaf, precision),
        _ => Ok(()),
    }
}

/// Intervals of any unit as Parquet stores them. Arrow's writer takes none with both months and days.
pub fn interval_bytes(leaf: &ArrayRef) -> Result<ArrayRef> {
    let intervals = cast(leaf, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
    let misfit = "a value doesn't fit Parquet's INTERVAL, whose months, days and whole \
                  milliseconds are each from 0 to 4294967295";
    let mut values = Vec::with_capacity(intervals.len());
    for interval in intervals {
        values.push(interval.map(|it| encode_interval(it).context(misfit)).transpose()?);
    }
    let bytes = values.iter().map(|parts| parts.as_ref().map(|parts| parts.as_flattened()));
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, INTERVAL_BYTES)?))
}

fn encode_interval(interval: IntervalMonthDayNano) -> Option<[[u8; 4]; 3]> {
    if interval.nanoseconds % 1_000_000 != 0 {
        return None;
    }
    let months = u32::try_from(interval.months).ok()?;
    let days = u32::try_from(interval.days).ok()?;
    let milliseconds = u32::try_from(interval.nanoseconds / 1_000_000).ok()?;
    Some([months, days, milliseconds].map(u32::to_le_bytes))
}
