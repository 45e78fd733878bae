//! Times that have no spelling, for which Arrow would print a message in the place of the value.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType};

/// Fails if `array` has one. Those that can be spelled are a range, so its ends are enough to try.
pub fn check(array: &dyn Array) -> Result<(), ArrowError> {
    let data_type = array.data_type();
    if !data_type.is_temporal() || matches!(data_type, DataType::Interval(_)) {
        return Ok(());
    }
    let counts = arrow_cast::cast(array, &DataType::Int64)?;
    let counts = counts.as_primitive::<Int64Type>();
    let rows = || counts.iter().zip(0..).filter_map(|(count, row)| Some((count?, row)));
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
    for (count, row) in rows().min().into_iter().chain(rows().max()) {
        if !formatter.value(row).try_to_string().is_ok_and(|text| text != "<invalid>") {
            let problem = format!("{count} is too far out to be written as a {data_type}");
            return Err(ArrowError::CastError(problem));
        }
    }
    Ok(())
}
