//! The values that name partitions.

use std::fmt;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDate};

/// Names a partition along one column. Booleans, integers, strings and times convert with `into()`.
///
/// A string is parsed for a column of another type. A date or a time stands for each period that it
/// touches, so `"2024-01"` is 31 days, and a store names a period by its start.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum PartitionValue {
    /// The partition of the rows that have a null in the column.
    Null,
    /// A boolean.
    Boolean(bool),
    /// An integer, which may spell a period, as 20240131 does.
    Integer(i64),
    /// A string.
    Text(String),
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds since 1970-01-01 00:00 UTC.
    Timestamp(i64),
}

/// Strings are quoted, so that none passes for null.
impl fmt::Display for PartitionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Text(ref text) => write!(f, "{text:?}"),
            Self::Date(days) => match NaiveDate::from_epoch_days(days) {
                Some(date) => date.fmt(f),
                None => write!(f, "{days} days from 1970"),
            },
            Self::Timestamp(micros) => match DateTime::from_timestamp_micros(micros) {
                Some(time) => write!(f, "{time:?}"),
                None => write!(f, "{micros} microseconds from 1970"),
            },
        }
    }
}

macro_rules! value_from {
    ($($($source:ty),+ => $variant:ident;)*) => {$($(
        impl From<$source> for PartitionValue {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)*};
}
value_from! {
    bool => Boolean;
    i32, i64, u32 => Integer;
    &str, String => Text;
}

impl From<SystemTime> for PartitionValue {
    fn from(time: SystemTime) -> Self {
        Self::Timestamp(to_micros(time))
    }
}

impl<T: Into<Self>> From<Option<T>> for PartitionValue {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub fn to_micros(time: SystemTime) -> i64 {
    let micros = |span: Duration| i64::try_from(span.as_micros()).unwrap_or(i64::MAX);
    time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|back| -micros(back.duration()), micros)
}

pub fn from_micros(micros: i64) -> SystemTime {
    let epoch = SystemTime::UNIX_EPOCH;
    let span = Duration::from_micros(micros.unsigned_abs());
    if micros < 0 { epoch.checked_sub(span) } else { epoch.checked_add(span) }.unwrap_or(epoch)
}
