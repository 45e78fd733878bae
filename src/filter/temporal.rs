//! Dates, times and durations in filters, in the units of their columns.

use arrow_array::timezone::Tz;
use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeZone};

use super::literal::Value;

const NANOS_A_SECOND: i128 = 1_000_000_000;
pub const NANOS_A_DAY: i128 = 86_400 * NANOS_A_SECOND;

/// The value in the column's unit, rounded down, and whether that is exact.
pub fn in_units(value: &Value, data_type: &DataType) -> Option<(i256, bool)> {
    use DataType::*;
    let nanos_in = |unit: &TimeUnit| match unit {
        TimeUnit::Second => NANOS_A_SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    let (nanos, unit) = match (data_type, value) {
        (_, Value::Text(text)) => return in_units(&parse(text)?, data_type),
        (Date32, Value::Local(nanos)) => (*nanos, NANOS_A_DAY),
        (Date64, Value::Local(nanos)) => (*nanos, nanos_in(&TimeUnit::Millisecond)),
        (Timestamp(unit, Some(zone)), Value::Local(nanos)) => {
            (to_instant(*nanos, zone)?, nanos_in(unit))
        }
        (Timestamp(unit, None), Value::Local(nanos))
        | (Timestamp(unit, Some(_)), Value::Instant(nanos))
        | (Time32(unit) | Time64(unit), Value::Time(nanos))
        | (Duration(unit), Value::Duration(nanos)) => (*nanos, nanos_in(unit)),
        _ => return None,
    };
    Some((i256::from_i128(nanos.div_euclid(unit)), nanos % unit == 0))
}

/// Reads the forms of ISO 8601 that SQL uses.
pub fn parse(text: &str) -> Option<Value> {
    let with_t = text.replacen(' ', "T", 1);
    let local =
        with_t.parse().or_else(|_| NaiveDateTime::parse_from_str(&with_t, "%Y-%m-%dT%H:%M"));
    if let Ok(local) = local.or_else(|_| text.parse::<NaiveDate>().map(NaiveDateTime::from)) {
        return Some(Value::Local(to_nanos(local)));
    }
    if let Ok(instant) =
        text.parse::<DateTime<FixedOffset>>().or_else(|_| format!("{text}:00").parse())
    {
        return Some(Value::Instant(to_nanos(instant.naive_utc())));
    }
    let time = text.parse::<NaiveTime>().ok()?;
    Some(Value::Time((time - NaiveTime::MIN).num_nanoseconds()?.into()))
}

fn to_nanos(local: NaiveDateTime) -> i128 {
    let utc = local.and_utc();
    i128::from(utc.timestamp()) * NANOS_A_SECOND + i128::from(utc.timestamp_subsec_nanos())
}

fn from_nanos(nanos: i128) -> Option<NaiveDateTime> {
    let seconds = nanos.div_euclid(NANOS_A_SECOND).try_into().ok()?;
    DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_A_SECOND) as u32)
        .map(|utc| utc.naive_utc())
}

/// `None` if the zone is unknown, or its clocks show that time twice or never.
fn to_instant(local: i128, zone: &str) -> Option<i128> {
    if matches!(zone, "UTC" | "Etc/UTC") {
        return Some(local);
    }
    let zoned = zone.parse::<Tz>().ok()?.from_local_datetime(&from_nanos(local)?).single()?;
    Some(to_nanos(zoned.naive_utc()))
}

pub fn show(nanos: i128) -> String {
    from_nanos(nanos).map_or_else(|| format!("{nanos} ns from 1970"), |local| local.to_string())
}
