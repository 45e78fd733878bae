//! The constants in filters, and where each falls among a column's values.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;

use arrow_buffer::i256;
use arrow_schema::DataType;

use super::temporal::{self, NANOS_A_DAY, Rounded, Temporal};
use crate::encoding::{Float, Number, ValueType, key};
use crate::{Error, Result};

/// A constant in a [`Filter`](crate::Filter). It is compared by its value, whatever the column's
/// width, scale or unit. Numbers, booleans, strings and bytes convert with `into()`.
///
/// A string also compares with a date, time or timestamp column if it is in ISO 8601 form, and
/// with a column of UUIDs if it spells one.
#[derive(Clone, Debug, PartialEq)]
pub struct Literal(pub(crate) Value);

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    /// Digits, and the power of ten to multiply them by. An integer is one that was spelled as such.
    Decimal {
        digits: i256,
        exponent: i32,
        is_integer: bool,
    },
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    Temporal(Temporal),
}

impl Literal {
    /// SQL's NULL, with which every comparison is null.
    pub const NULL: Self = Self(Value::Null);

    /// The exact number that `text` spells, such as `-12.50` or `1e9`.
    pub fn decimal(text: &str) -> Result<Self> {
        let parse = || {
            let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let digits = format!("{whole}{fraction}");
            let unsigned = digits.strip_prefix(['-', '+']).unwrap_or(&digits);
            if unsigned.is_empty() || !unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
                return None;
            }
            let kept = unsigned.trim_end_matches('0');
            let zeros = i32::try_from(unsigned.len() - kept.len()).ok()?;
            let exponent = i32::from(exponent.parse::<i16>().ok()?).checked_add(zeros)?;
            let size = i256::from_string(&format!("0{}", kept.trim_start_matches('0')))?;
            let digits = if digits.starts_with('-') { size.wrapping_neg() } else { size };
            let exponent = exponent.checked_sub(fraction.len().try_into().ok()?)?;
            Some(Value::Decimal { digits, exponent, is_integer: !text.contains(['.', 'e', 'E']) })
        };
        let invalid = || Error::invalid(format!("{text:?} is no number of up to 76 digits"));
        parse().map(Self).ok_or_else(invalid)
    }

    /// A day, counted from 1970-01-01. Against timestamps it is that day's midnight.
    pub fn date(days: i32) -> Self {
        Self::datetime(i128::from(days) * NANOS_A_DAY)
    }

    /// A date and time without a time zone, in nanoseconds from 1970-01-01 00:00. Against a column
    /// that has a time zone, it is that time there.
    pub fn datetime(nanoseconds: i128) -> Self {
        Self(Value::Temporal(Temporal::Local(nanoseconds)))
    }

    /// An instant, in nanoseconds from 1970-01-01 00:00 UTC, for a column that has a time zone.
    pub fn instant(nanoseconds: i128) -> Self {
        Self(Value::Temporal(Temporal::Instant(nanoseconds)))
    }

    /// A time of day, in nanoseconds from midnight.
    pub fn time(nanoseconds: i64) -> Self {
        Self(Value::Temporal(Temporal::Time(nanoseconds.into())))
    }

    /// A length of time, in nanoseconds.
    pub fn duration(nanoseconds: i128) -> Self {
        Self(Value::Temporal(Temporal::Duration(nanoseconds)))
    }
}

macro_rules! literal_from {
    ($($($source:ty),+ => $value:expr;)*) => {$($(
        impl From<$source> for Literal {
            fn from(value: $source) -> Self {
                Self($value(value.into()))
            }
        }
    )+)*};
}
literal_from! {
    bool => Value::Boolean;
    i8, i16, i32, i64, i128, u8, u16, u32, u64 => |n| Value::Decimal {
        digits: i256::from_i128(n), exponent: 0, is_integer: true
    };
    f32, f64 => Value::Float;
    &str, String => Value::Text;
    &[u8], Vec<u8> => Value::Bytes;
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Value::Null => write!(f, "NULL"),
            Value::Boolean(value) => write!(f, "the boolean {value}"),
            Value::Decimal { digits, exponent, .. } => {
                write!(f, "the number {}", to_f64(*digits, *exponent))
            }
            Value::Float(value) => write!(f, "the number {value}"),
            Value::Text(text) => write!(f, "the string {text:?}"),
            Value::Bytes(bytes) => write!(f, "the bytes \"{}\"", bytes.escape_ascii()),
            Value::Temporal(value) => value.fmt(f),
        }
    }
}

/// The keys that equal a literal, or the empty range where they would lie. NaN has no place.
pub type Place<K> = Option<Range<K>>;

impl Literal {
    pub(super) fn is_null(&self) -> bool {
        matches!(self.0, Value::Null)
    }

    /// `None` if it doesn't compare with strings.
    pub(super) fn as_bytes(&self) -> Option<&[u8]> {
        match &self.0 {
            Value::Text(text) => Some(text.as_bytes()),
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// `None` if it doesn't compare with strings.
    pub(super) fn among_strings(&self) -> Option<Place<Vec<u8>>> {
        let bytes = self.as_bytes()?;
        Some(Some(bytes.to_vec()..[bytes, &[0]].concat()))
    }

    /// `None` if it doesn't compare with that type.
    pub(super) fn among_keys(
        &self,
        data_type: &DataType,
        value_type: ValueType,
    ) -> Option<Place<i256>> {
        use DataType::*;
        let Rounded { floor, is_exact } = match (data_type, &self.0) {
            (Float16, _) => return self.among_floats::<i16>(),
            (Float32, _) => return self.among_floats::<i32>(),
            (Float64, _) => return self.among_floats::<i64>(),
            (_, Value::Float(nan)) if nan.is_nan() && data_type.is_numeric() => return Some(None),
            (Boolean, Value::Boolean(value)) => Self::from(u8::from(*value)).scaled(0)?,
            (
                Decimal32(_, scale)
                | Decimal64(_, scale)
                | Decimal128(_, scale)
                | Decimal256(_, scale),
                _,
            ) => self.spelled().as_ref().unwrap_or(self).scaled((*scale).into())?,
            _ if data_type.is_integer() => self.scaled(0)?,
            (_, Value::Text(text)) => temporal::in_units(temporal::parse(text)?, data_type)?,
            (_, Value::Temporal(value)) => temporal::in_units(*value, data_type)?,
            _ => return None,
        };
        let shift = match value_type {
            ValueType::Unsigned(width) => i256::from_i128(1 << (8 * width - 1)),
            _ => i256::ZERO,
        };
        let key = floor.checked_sub(shift).unwrap_or(i256::MIN);
        let next = key.checked_add(i256::ONE).unwrap_or(key);
        Some(Some(if is_exact { key..next } else { next..next }))
    }

    /// A float as the shortest decimal that gives it, which is what whoever typed it meant.
    fn spelled(&self) -> Option<Self> {
        let Value::Float(float) = self.0 else { return None };
        Self::decimal(&format!("{float:e}")).ok()
    }

    /// The number times `10^scale`, saturated.
    pub(super) fn scaled(&self, scale: i32) -> Option<Rounded> {
        let exact = |floor| Rounded { floor, is_exact: true };
        let beyond = |negative| {
            let floor = if negative { i256::MIN } else { i256::MAX };
            Some(Rounded { floor, is_exact: false })
        };
        let (digits, exponent) = match self.0 {
            Value::Decimal { digits, exponent, .. } => (digits, exponent.saturating_add(scale)),
            Value::Float(float) if float.is_infinite() => return beyond(float < 0.0),
            Value::Float(float) if float.fract() != 0.0 || float.abs() > 1e38 => {
                return self.spelled()?.scaled(scale);
            }
            Value::Float(float) => (i256::from_i128(float as i128), scale),
            _ => return None,
        };
        if digits == i256::ZERO || exponent == 0 {
            return Some(exact(digits));
        }
        let power = i256::from_i128(10).checked_pow(exponent.unsigned_abs());
        if exponent > 0 {
            let product = power.and_then(|power| digits.checked_mul(power));
            product.map(exact).or(beyond(digits.is_negative()))
        } else {
            let (whole, rest) = power.map_or((i256::ZERO, digits), |p| (digits / p, digits % p));
            let floor = if rest.is_negative() { whole - i256::ONE } else { whole };
            Some(Rounded { floor, is_exact: rest == i256::ZERO })
        }
    }

    fn among_floats<T: Number>(&self) -> Option<Place<i256>> {
        // The nearest double, and how the literal compares with it. Only integers are held to
        // that: any other number means the double that it is parsed as.
        let (nearest, tie) = match self.0 {
            Value::Float(nan) if nan.is_nan() => return Some(None),
            Value::Float(float) => (float, Ordering::Equal),
            Value::Decimal { digits, exponent, is_integer } => {
                let nearest = to_f64(digits, exponent);
                let integer = self.scaled(0).filter(|_| is_integer).and_then(|n| n.floor.to_i128());
                let tie = integer.map_or(Ordering::Equal, |n| n.cmp(&(nearest as i128)));
                (nearest, tie)
            }
            _ => return None,
        };
        let key =
            |float: f64| key::<T>(ValueType::Float(size_of::<T>()))(T::from_f64(float)).to_i256();
        let rounded = T::from_f64(nearest).to_f64();
        let first = key(if rounded == 0.0 { -0.0 } else { rounded });
        let after = key(if rounded == 0.0 { 0.0 } else { rounded }) + i256::ONE;
        Some(Some(match nearest.partial_cmp(&rounded)?.then(tie) {
            Ordering::Less => first..first,
            Ordering::Equal => first..after,
            Ordering::Greater => after..after,
        }))
    }
}

pub fn to_f64(digits: i256, exponent: i32) -> f64 {
    format!("{digits}e{exponent}").parse().unwrap_or(f64::NAN)
}
