//! Times that have no spelling, for which Arrow would print a message in the place of the value.

use anyhow::Context;
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use chrono::DateTime;

use crate::leaves::child_arrays;

/// Fails if the column has one, at any depth.
pub fn check_column(field: &Field, array: &dyn Array) -> anyhow::Result<()> {
    check(array).with_context(|| format!("column {:?}", field.name()))
}

/// Those that can be spelled are a range, so its ends are enough to try.
fn check(array: &dyn Array) -> Result<(), ArrowError> {
    let data_type = array.data_type();
    if !data_type.is_temporal() || matches!(data_type, DataType::Interval(_)) {
        return child_arrays(array).iter().try_for_each(|child| check(child));
    }
    let counts = arrow_cast::cast(array, &DataType::Int64)?;
    let counts = counts.as_primitive::<Int64Type>();
    let rows = || counts.iter().zip(0..).filter_map(|(count, row)| Some((count?, row)));
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
    for (count, row) in rows().min().into_iter().chain(rows().max()) {
        let is_spelled = || formatter.value(row).try_to_string().is_ok_and(|it| it != "<invalid>");
        if !has_local_time(count, data_type) || !is_spelled() {
            let problem = format!("{count} is too far out to be written as a {data_type}");
            return Err(ArrowError::CastError(problem));
        }
    }
    Ok(())
}

/// Chrono panics if a zone's offset takes a time past the end of its calendar.
fn has_local_time(count: i64, data_type: &DataType) -> bool {
    const DAY: i64 = 86_400;
    let seconds = match data_type {
        DataType::Timestamp(TimeUnit::Second, Some(_)) => count,
        DataType::Timestamp(TimeUnit::Millisecond, Some(_)) => count / 1_000,
        DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => count / 1_000_000,
        _ => return true,
    };
    DateTime::from_timestamp(seconds.saturating_add(DAY * seconds.signum()), 0).is_some()
}
