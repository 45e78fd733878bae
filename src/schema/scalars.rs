//! Types without children: the one that holds two others, and exact conversions between them.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, TimeUnit};

use super::zones::is_same_zone;

/// The narrowest type that has every value of both.
pub fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    match (a, b) {
        _ if a == b => Some(a.clone()),
        _ if a.is_string() && b.is_string() => Some(LargeUtf8),
        (FixedSizeBinary(_), FixedSizeBinary(_)) => None,
        _ if a.is_binary() && b.is_binary() => Some(LargeBinary),
        (Timestamp(unit, zone), Timestamp(other_unit, other_zone)) => {
            let is_same =
                unit == other_unit && is_same_zone(zone.as_deref(), other_zone.as_deref());
            is_same.then(|| a.clone())
        }
        _ if a.is_decimal() || b.is_decimal() => common_decimal(a, b),
        _ => {
            let integers = [UInt8, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64];
            let mut numbers = integers.into_iter().chain([Float16, Float32, Float64]);
            numbers.find(|wide| holds(wide, a) && holds(wide, b))
        }
    }
}

fn holds(wide: &DataType, narrow: &DataType) -> bool {
    let is_number = narrow.is_integer() || narrow.is_floating();
    let is_of_kind = match wide {
        _ if wide.is_unsigned_integer() => narrow.is_unsigned_integer(),
        _ if wide.is_signed_integer() => narrow.is_integer(),
        _ => is_number,
    };
    // A float has more bits of mantissa than an integer of half its width has bits.
    wide == narrow || (is_of_kind && wide.primitive_width() > narrow.primitive_width())
}

fn common_decimal(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let digits = |data_type: &DataType| match *data_type {
        Decimal32(all, scale)
        | Decimal64(all, scale)
        | Decimal128(all, scale)
        | Decimal256(all, scale) => Some((i16::from(all) - i16::from(scale), scale)),
        _ => None,
    };
    let (whole_a, scale_a) = digits(a)?;
    let (whole_b, scale_b) = digits(b)?;
    let scale = scale_a.max(scale_b);
    let precision = u8::try_from(whole_a.max(whole_b) + i16::from(scale)).ok()?;
    let widths = [Decimal32, Decimal64, Decimal128, Decimal256].map(|make| make(precision, scale));
    let fits = |(wide, most): &(DataType, u8)| {
        precision <= *most && wide.primitive_width() >= a.primitive_width().max(b.primitive_width())
    };
    widths.into_iter().zip([9, 18, 38, 76]).find(fits).map(|(wide, _)| wide)
}

/// Whether a value of one type can also be a value of the other. Time zones are left to the caller.
pub fn are_of_one_kind(a: &DataType, b: &DataType) -> bool {
    use DataType::*;
    let both = |is_of_kind: fn(&DataType) -> bool| is_of_kind(a) && is_of_kind(b);
    both(DataType::is_string)
        || both(DataType::is_binary)
        || both(|it| it.is_integer() || it.is_floating())
        || both(|it| it.is_integer() || it.is_decimal())
        || both(|it| matches!(it, Date32 | Date64))
        || both(|it| matches!(it, Time32(_) | Time64(_)))
        || both(|it| matches!(it, Duration(_)))
        || both(|it| matches!(it, Timestamp(_, None)))
        || both(|it| matches!(it, Timestamp(_, Some(_))))
}

/// The same values in a type [of their kind](are_of_one_kind), unless any would change.
pub fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let from = array.data_type();
    if let (Some(from_unit), Some(to_unit)) = (nanoseconds_in(from), nanoseconds_in(to)) {
        return match from_unit == to_unit {
            true => relabel(array, to),
            false => rescale(array, from_unit, to_unit, to),
        };
    }
    if !from.is_numeric() {
        return convert_bytes(array, to);
    }
    let converted = cast(array, to)?;
    let holds_any = common_type(to, from).as_ref() == Some(to);
    if holds_any || cast(&converted, from)?.to_data() == array.to_data() {
        return Ok(converted);
    }
    Err(would_change())
}

/// Arrow's cast, which fails where it would otherwise give a null.
pub fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

fn would_change() -> ArrowError {
    ArrowError::CastError("a value would change".into())
}

fn convert_bytes(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    use DataType::*;
    match (array.data_type(), to) {
        // Arrow casts to a fixed size only from offsets.
        (BinaryView | FixedSizeBinary(_), FixedSizeBinary(_)) => {
            cast(&cast(array, &LargeBinary)?, to)
        }
        // It refuses a slice that lies beyond 32-bit offsets, however short. Views start from 0 again.
        (LargeUtf8, Utf8) if array.as_string::<i64>().values().len() > i32::MAX as usize => {
            convert_bytes(&cast(array, &Utf8View)?, to)
        }
        (LargeBinary, Binary) if array.as_binary::<i64>().values().len() > i32::MAX as usize => {
            convert_bytes(&cast(array, &BinaryView)?, to)
        }
        // It panics on views that are too long for them.
        (Utf8View, Utf8) => {
            check_offsets_hold(array.as_string_view().lengths())?;
            cast(array, to)
        }
        (BinaryView, Binary) => {
            check_offsets_hold(array.as_binary_view().lengths())?;
            cast(array, to)
        }
        _ => cast(array, to),
    }
}

fn check_offsets_hold(lengths: impl Iterator<Item = u32>) -> Result<(), ArrowError> {
    let bytes = lengths.map(|length| length as usize).sum();
    if bytes > i32::MAX as usize { Err(ArrowError::OffsetOverflowError(bytes)) } else { Ok(()) }
}

/// The unit of a date, a time, a timestamp or a duration.
pub fn nanoseconds_in(data_type: &DataType) -> Option<i64> {
    use DataType::*;
    match data_type {
        Date32 => Some(86_400_000_000_000),
        Date64 => Some(1_000_000),
        Time32(unit) | Time64(unit) | Timestamp(unit, _) | Duration(unit) => Some(match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        }),
        _ => None,
    }
}

/// Arrow's own casts between units round, and some overflow.
fn rescale(
    array: &ArrayRef,
    from_unit: i64,
    to_unit: i64,
    to: &DataType,
) -> Result<ArrayRef, ArrowError> {
    let integers = |data_type: &DataType| match data_type.primitive_width() {
        Some(4) => DataType::Int32,
        _ => DataType::Int64,
    };
    let exactly = |count: i64| match from_unit > to_unit {
        true => count.checked_mul(from_unit / to_unit),
        false => (count % (to_unit / from_unit) == 0).then(|| count / (to_unit / from_unit)),
    };
    let counts = cast(&relabel(array, &integers(array.data_type()))?, &DataType::Int64)?;
    let counts = counts.as_primitive::<Int64Type>();
    let scaled = counts.try_unary::<_, Int64Type, _>(|it| exactly(it).ok_or_else(would_change))?;
    relabel(&cast(&scaled, &integers(to))?, to)
}

fn relabel(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    array.to_data().into_builder().data_type(to.clone()).build().map(make_array)
}
