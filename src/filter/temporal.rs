//! Dates, times and durations in filters, in the units of their columns.

use std::fmt;

use arrow_array::timezone::Tz;
use arrow_buffer::i256;
use arrow_schema::DataType;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeZone};

use crate::schema::nanoseconds_in;

const NANOS_A_SECOND: i128 = 1_000_000_000;
pub const NANOS_A_DAY: i128 = 86_400 * NANOS_A_SECOND;

/// A date, a time or a duration, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Temporal {
    /// Since 1970 on a clock with no time zone.
    Local(i128),
    /// Since 1970 in UTC.
    Instant(i128),
    Time(i128),
    Duration(i128),
}

/// A constant in a column's unit, rounded down.
pub struct Rounded {
    pub floor: i256,
    pub is_exact: bool,
}

/// `None` if the value doesn't compare with that type.
pub fn in_units(value: Temporal, data_type: &DataType) -> Option<Rounded> {
    use DataType::*;
    let nanos = match (data_type, value) {
        (Timestamp(_, Some(zone)), Temporal::Local(nanos)) => to_instant(nanos, zone)?,
        (Date32 | Date64 | Timestamp(_, None), Temporal::Local(nanos))
        | (Timestamp(_, Some(_)), Temporal::Instant(nanos))
        | (Time32(_) | Time64(_), Temporal::Time(nanos))
        | (Duration(_), Temporal::Duration(nanos)) => nanos,
        _ => return None,
    };
    let unit = i128::from(nanoseconds_in(data_type)?);
    Some(Rounded { floor: i256::from_i128(nanos.div_euclid(unit)), is_exact: nanos % unit == 0 })
}

/// Reads the forms of ISO 8601 that SQL uses.
pub fn parse(text: &str) -> Option<Temporal> {
    let with_t = text.replacen(' ', "T", 1);
    let local =
        with_t.parse().or_else(|_| NaiveDateTime::parse_from_str(&with_t, "%Y-%m-%dT%H:%M"));
    if let Ok(local) = local.or_else(|_| text.parse::<NaiveDate>().map(NaiveDateTime::from)) {
        return Some(Temporal::Local(to_nanos(local)));
    }
    let instant = text.parse::<DateTime<FixedOffset>>().or_else(|_| format!("{text}:00").parse());
    if let Ok(instant) = instant.or_else(|_| DateTime::parse_from_str(&with_t, "%Y-%m-%dT%H:%M%#z"))
    {
        return Some(Temporal::Instant(to_nanos(instant.naive_utc())));
    }
    let time = text.parse::<NaiveTime>().ok()?;
    Some(Temporal::Time((time - NaiveTime::MIN).num_nanoseconds()?.into()))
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

impl fmt::Display for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Local(nanos) => write!(f, "the date and time {} with no time zone", show(nanos)),
            Self::Instant(nanos) => write!(f, "the instant {} UTC", show(nanos)),
            Self::Time(nanos) => {
                write!(f, "the time of day {} s after midnight", nanos as f64 / 1e9)
            }
            Self::Duration(nanos) => write!(f, "the duration of {} s", nanos as f64 / 1e9),
        }
    }
}

fn show(nanos: i128) -> String {
    from_nanos(nanos).map_or_else(|| format!("{nanos} ns from 1970"), |local| local.to_string())
}
