//! DuckDB's constants as Bifolio's literals.

use arrow_schema::{DataType, TimeUnit};
use bifolio::Literal;
use libduckdb_sys::v2::DUCKDB_V2_LOGICAL_TYPE_ID::*;

use crate::api::Value;

/// The literal that compares with a column's stored values as the constant does with DuckDB's import of
/// them. There is none for a null or a NaN, or where the import changes values or their order.
pub fn literal(value: &Value, column: &DataType) -> Option<Literal> {
    use DataType::*;
    if value.is_null().ok()? {
        return None;
    }
    let nanoseconds = || value.nanoseconds().ok()?;
    Some(match (value.type_id().ok()?, column) {
        (DUCKDB_V2_LOGICAL_TYPE_ID_BOOLEAN, Boolean) => value.boolean().ok()?.into(),
        // That is an extension type, in which any number but zero is true.
        (DUCKDB_V2_LOGICAL_TYPE_ID_BOOLEAN, _) => return None,
        (_, integer) if integer.is_integer() => value.integer().ok()?.into(),
        (_, Float32 | Float64) => value.float().ok().filter(|float| !float.is_nan())?.into(),
        (DUCKDB_V2_LOGICAL_TYPE_ID_DECIMAL, Decimal32(..) | Decimal64(..) | Decimal128(..)) => {
            let (digits, scale) = value.decimal().ok()?;
            Literal::decimal(&format!("{digits}e-{scale}")).ok()?
        }
        (DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR, Utf8 | LargeUtf8 | Utf8View) => {
            value.text().ok()?.into()
        }
        (
            DUCKDB_V2_LOGICAL_TYPE_ID_BLOB,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_),
        ) => value.bytes().ok()?.into(),
        (DUCKDB_V2_LOGICAL_TYPE_ID_UUID, FixedSizeBinary(16)) => value.uuid().ok()?.to_vec().into(),
        (DUCKDB_V2_LOGICAL_TYPE_ID_DATE, Date32) => Literal::date(value.days().ok()?),
        (DUCKDB_V2_LOGICAL_TYPE_ID_TIME, Time64(TimeUnit::Nanosecond))
        | (DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ, Timestamp(TimeUnit::Nanosecond, _)) => {
            return None;
        }
        (_, Time32(_) | Time64(_)) => Literal::time(nanoseconds()?.try_into().ok()?),
        (_, Timestamp(_, None)) => Literal::datetime(nanoseconds()?),
        (_, Timestamp(_, Some(_))) => Literal::instant(nanoseconds()?),
        _ => return None,
    })
}

/// Whether the column has times without a zone that the constant's type holds exactly.
pub fn is_finer_time(constant: &Value, column: &DataType) -> bool {
    let DataType::Timestamp(unit, None) = column else { return false };
    let is_fine = matches!(
        constant.type_id(),
        Ok(DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS)
    );
    is_fine && *unit != TimeUnit::Nanosecond
}
