//! Partition values as DataFusion's, and back. They are always values in a plan, and never SQL text.

use std::ops::Bound;

use bifolio_store::{Choice, PartitionValue, Partitions};
use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::{Column, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{Expr, lit};
use datafusion::scalar::ScalarValue;

pub fn partition_value(scalar: ScalarValue) -> Result<PartitionValue> {
    let widest = match scalar.data_type() {
        _ if scalar.is_null() => return Ok(PartitionValue::Null),
        own if own.is_integer() => DataType::Int64,
        DataType::Date64 => DataType::Date32,
        DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone),
        own => own,
    };
    Ok(match scalar.cast_to(&widest)? {
        ScalarValue::Dictionary(_, value) => return partition_value(*value),
        ScalarValue::Boolean(value) => value.into(),
        ScalarValue::Int64(value) => value.into(),
        ScalarValue::Utf8(text) | ScalarValue::LargeUtf8(text) | ScalarValue::Utf8View(text) => {
            text.into()
        }
        ScalarValue::Date32(Some(days)) => PartitionValue::Date(days),
        ScalarValue::TimestampMicrosecond(Some(micros), _) => PartitionValue::Timestamp(micros),
        _ => return plan_err!("a value of type {widest} names no partition"),
    })
}

/// A time gets the column's type, so that it stays in UTC.
fn scalar(value: &PartitionValue, column: &DataType) -> Result<ScalarValue> {
    let time = |micros: i64, zone: &Option<_>| {
        ScalarValue::TimestampMicrosecond(Some(micros), zone.clone()).cast_to(column)
    };
    Ok(match (value, column) {
        (_, DataType::Dictionary(_, values)) => return scalar(value, values),
        (PartitionValue::Null, _) => ScalarValue::try_new_null(column)?,
        (PartitionValue::Boolean(value), _) => (*value).into(),
        (PartitionValue::Integer(value), _) => (*value).into(),
        (PartitionValue::Text(text), _) => text.as_str().into(),
        (PartitionValue::Date(days), DataType::Timestamp(_, zone)) => {
            time(i64::from(*days) * 86_400_000_000, zone)?
        }
        (PartitionValue::Timestamp(micros), DataType::Timestamp(_, zone)) => time(*micros, zone)?,
        (PartitionValue::Date(days), _) => ScalarValue::Date32(Some(*days)).cast_to(column)?,
        _ => return plan_err!("{value} is no value of type {column}"),
    })
}

/// True for the rows of these partitions, as a run gives them.
pub fn predicate(partitions: &Partitions, schema: &Schema) -> Result<Expr> {
    let mut columns = Vec::new();
    for (name, choices) in partitions.choices() {
        let column = Expr::Column(Column::from_name(name));
        let data_type = schema.field_with_name(name)?.data_type();
        let test = |test: fn(Expr, Expr) -> Expr, value| {
            Ok(test(column.clone(), lit(scalar(value, data_type)?)))
        };
        let end = |bound, included, excluded| match bound {
            Bound::Included(value) => test(included, value),
            Bound::Excluded(value) => test(excluded, value),
            Bound::Unbounded => Result::<_>::Ok(column.clone().is_not_null()),
        };
        let each =
            choices.iter().map(|choice| match choice {
                Choice::Value(PartitionValue::Null) => Ok(column.clone().is_null()),
                Choice::Value(value) => test(Expr::eq, value),
                Choice::Range(first, last) => Ok(end(first.as_ref(), Expr::gt_eq, Expr::gt)?
                    .and(end(last.as_ref(), Expr::lt_eq, Expr::lt)?)),
                other => plan_err!("{other} is a choice that this release can't run"),
            });
        columns.push(any(each.collect::<Result<_>>()?));
    }
    Ok(conjunction(columns).unwrap_or(lit(true)))
}

/// A balanced tree, as a long chain would be slow to plan.
pub fn any(mut terms: Vec<Expr>) -> Expr {
    if terms.len() <= 2 {
        return disjunction(terms).unwrap_or(lit(false));
    }
    let second = terms.split_off(terms.len() / 2);
    any(terms).or(any(second))
}

/// The value of a parameter in a slice: that of its partition, or the start of its period.
pub fn argument(slice: &Partitions, name: &str, schema: &Schema) -> Result<ScalarValue> {
    let value = slice.choices().find_map(|(own, choices)| match choices {
        [Choice::Value(value) | Choice::Range(Bound::Included(value), _)] if own == name => {
            Some(value)
        }
        _ => None,
    });
    let value =
        value.ok_or_else(|| plan_datafusion_err!("${name} has no single value in {slice}"))?;
    let data_type = schema.field_with_name(name)?.data_type();
    scalar(value, data_type)?.cast_to(data_type)
}
