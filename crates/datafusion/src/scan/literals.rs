//! DataFusion's constants as Bifolio's.

use bifolio::Literal;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::scalar::ScalarValue;

/// An item or a key to look for. DataFusion has its own idea of which floats are the same.
pub fn member(value: &ScalarValue, among: &DataType) -> Option<Literal> {
    literal(value, among).filter(|_| !value.is_null() && !among.is_floating())
}

/// `None` unless it has the type of the column, as DataFusion sees to, and is ordered alike in both.
pub fn literal(value: &ScalarValue, column: &DataType) -> Option<Literal> {
    use ScalarValue::*;
    let nanos = |count: i64, unit: &TimeUnit| {
        let in_unit = [1_000_000_000, 1_000_000, 1_000, 1][*unit as usize];
        i128::from(count) * in_unit
    };
    let number = || match value.cast_to(&DataType::Int64) {
        Ok(Int64(number)) => number,
        _ => None,
    };
    Some(match (value, column) {
        (Dictionary(_, value), _) => return literal(value, column),
        _ if value.data_type() != *column || column.is_nested() => return None,
        _ if value.is_null() => Literal::NULL,
        (Boolean(Some(value)), _) => (*value).into(),
        (UInt64(Some(value)), _) => (*value).into(),
        (Float32(Some(value)), _) if !value.is_nan() => (*value).into(),
        (Float64(Some(value)), _) if !value.is_nan() => (*value).into(),
        (Utf8(Some(text)) | LargeUtf8(Some(text)) | Utf8View(Some(text)), _) => {
            text.as_str().into()
        }
        (Binary(Some(bytes)) | LargeBinary(Some(bytes)) | BinaryView(Some(bytes)), _) => {
            bytes.as_slice().into()
        }
        (Decimal32(Some(digits), _, scale), _) => decimal(digits, *scale)?,
        (Decimal64(Some(digits), _, scale), _) => decimal(digits, *scale)?,
        (Decimal128(Some(digits), _, scale), _) => decimal(digits, *scale)?,
        (Decimal256(Some(digits), _, scale), _) => decimal(digits, *scale)?,
        (Date32(Some(days)), _) => Literal::date(*days),
        (_, DataType::Date64) => Literal::datetime(nanos(number()?, &TimeUnit::Millisecond)),
        (_, DataType::Timestamp(unit, None)) => Literal::datetime(nanos(number()?, unit)),
        (_, DataType::Timestamp(unit, Some(_))) => Literal::instant(nanos(number()?, unit)),
        (_, DataType::Duration(unit)) => Literal::duration(nanos(number()?, unit)),
        (_, DataType::Time32(unit) | DataType::Time64(unit)) => {
            Literal::time(nanos(number()?, unit).try_into().ok()?)
        }
        _ if column.is_integer() => number()?.into(),
        _ => return None,
    })
}

fn decimal(digits: impl std::fmt::Display, scale: i8) -> Option<Literal> {
    Literal::decimal(&format!("{digits}e{}", -i16::from(scale))).ok()
}
