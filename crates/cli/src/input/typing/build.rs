//! A column's cells as an Arrow array of a given type.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::builder::StringBuilder;
use arrow_array::types::*;
use arrow_array::{ArrayRef, BooleanArray, PrimitiveArray, new_null_array};
use arrow_buffer::NullBufferBuilder;
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};

use super::tally::Example;
use super::{Cell, Cells, Style, Value};

/// Rows that don't fit the types that they are being read as.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misfit(pub String);

impl Misfit {
    pub fn of(cells: &impl Cells, row: usize, path: &str, data_type: &DataType) -> Self {
        let cell = Example::of(cells, row);
        Self(format!("{} doesn't fit the column, which is {data_type}", cell.at(path)))
    }
}

/// The first row that doesn't fit.
type Built<T> = Result<T, usize>;

/// Fails with a [`Misfit`] rather than change a value.
pub fn build(
    cells: &impl Cells,
    path: &str,
    data_type: &DataType,
    style: Style,
) -> Result<ArrayRef> {
    let misfit = |row| Misfit::of(cells, row, path, data_type);
    let parsed = parse(cells, data_type, style).map_err(misfit)?;
    if parsed.data_type() == data_type {
        return Ok(parsed);
    }
    // Only another file or a table asks for a type that text isn't parsed to.
    let array = cast(&parsed, data_type)?;
    let back = match data_type {
        // 0.1 is another number in each width, but it is printed the same.
        DataType::Float32 => cast(&cast(&array, &DataType::Utf8)?, parsed.data_type())?,
        _ => cast(&array, parsed.data_type())?,
    };
    if back.as_ref() != parsed.as_ref() {
        let changed = (0..cells.len()).find(|&row| *back.slice(row, 1) != *parsed.slice(row, 1));
        ensure!(changed.is_none(), misfit(changed.unwrap_or_default()));
    }
    Ok(array)
}

/// To `data_type`, or to the widest of its family.
fn parse(cells: &impl Cells, data_type: &DataType, style: Style) -> Built<ArrayRef> {
    use DataType::*;
    let number = |cell: Cell| cell.number(style);
    let moment = |cell: Cell| cell.moment(style);
    let decimals = |scale| -> Built<ArrayRef> {
        let decimals = array::<Decimal256Type>(cells, |cell| cell.decimal(style, scale))?;
        Ok(Arc::new(decimals.with_data_type(Decimal256(Decimal256Type::MAX_PRECISION, scale))))
    };
    Ok(match data_type {
        Dictionary(_, values) => parse(cells, values, style)?,
        // Text doesn't say whether it is the bytes themselves, hexadecimal or Base64.
        _ if data_type.is_null() || data_type.is_nested() || data_type.is_binary() => {
            match (0..cells.len()).find(|&row| cells.get(row).is_some()) {
                Some(row) => return Err(row),
                None => new_null_array(data_type, cells.len()),
            }
        }
        Boolean => {
            let flags =
                array::<UInt8Type>(cells, |cell| cell.word(style)?.boolean().map(u8::from))?;
            Arc::new(BooleanArray::from_unary(&flags, |flag| flag == 1))
        }
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            decimals(*scale)?
        }
        UInt64 => decimals(0)?,
        _ if data_type.is_integer() => Arc::new(array::<Int64Type>(cells, |cell| {
            number(cell).and_then(|value| value.integer().or_else(|| value.whole_float()))
        })?),
        _ if data_type.is_numeric() => {
            Arc::new(array::<Float64Type>(cells, |cell| number(cell)?.float())?)
        }
        Date32 | Date64 => Arc::new(array::<Date32Type>(cells, |cell| moment(cell)?.date())?),
        Timestamp(TimeUnit::Nanosecond, zone) => {
            let read = |cell: Cell| moment(cell)?.timestamp(1, zone.is_some());
            Arc::new(array::<TimestampNanosecondType>(cells, read)?.with_timezone_opt(zone.clone()))
        }
        Timestamp(_, zone) => {
            let read = |cell: Cell| moment(cell)?.timestamp(1000, zone.is_some());
            Arc::new(
                array::<TimestampMicrosecondType>(cells, read)?.with_timezone_opt(zone.clone()),
            )
        }
        Time64(TimeUnit::Nanosecond) => {
            Arc::new(array::<Time64NanosecondType>(cells, |cell| moment(cell)?.time(1))?)
        }
        Time32(_) | Time64(_) => {
            Arc::new(array::<Time64MicrosecondType>(cells, |cell| moment(cell)?.time(1000))?)
        }
        _ => {
            let mut strings = StringBuilder::with_capacity(cells.len(), 0);
            (0..cells.len()).for_each(|row| strings.append_option(cells.get(row).map(|c| c.text)));
            Arc::new(strings.finish())
        }
    })
}

fn array<T: ArrowPrimitiveType>(
    cells: &impl Cells,
    read: impl Fn(Cell) -> Option<T::Native>,
) -> Built<PrimitiveArray<T>> {
    let mut values = Vec::with_capacity(cells.len());
    let mut nulls = NullBufferBuilder::new(cells.len());
    for row in 0..cells.len() {
        let cell = cells.get(row);
        let value = cell.and_then(&read);
        if value.is_none()
            && cell.is_some_and(|cell| cell.word(Style::default()) != Some(Value::Missing))
        {
            return Err(row);
        }
        nulls.append(value.is_some());
        values.push(value.unwrap_or_default());
    }
    Ok(PrimitiveArray::new(values.into(), nulls.finish()))
}
