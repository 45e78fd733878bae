//! Numbers as the integers that predictions across columns are made of.

use std::borrow::Cow;

use super::codecs::alp::Scale;
use super::{Float, Number, ValueType, Values, with_numbers};
use crate::kernel;

/// The power of ten that makes most of these floats integers, if there is one.
pub fn decimal_exponent(sample: &Values) -> Option<u8> {
    Scale::for_values(sample).map(Scale::exponent)
}

/// Each number as an integer: its low 64 bits, or for a float its digits at that exponent.
pub fn to_integers(values: Cow<Values>, value_type: ValueType, exponent: u8) -> Vec<i64> {
    fn convert<T: Number>(numbers: &[T], value_type: ValueType, exponent: u8) -> Vec<i64> {
        let mut out = Vec::new();
        match value_type {
            ValueType::Float(_) => {
                let power = 10u64.pow(exponent.into()) as f64;
                kernel::append_map(&mut out, numbers, move |float| round(float.to_f64() * power));
            }
            ValueType::Unsigned(_) => {
                kernel::append_map(&mut out, numbers, |value| value.low_bits() as i64)
            }
            _ => kernel::append_map(&mut out, numbers, |value| value.to_i256().as_i128() as i64),
        }
        out
    }
    match values {
        Cow::Owned(Values::I64(integers)) if !matches!(value_type, ValueType::Float(_)) => integers,
        values => with_numbers!(&*values, numbers => convert(numbers, value_type, exponent),
            _ => vec![0; values.len()],
        ),
    }
}

pub use super::codecs::alp::round;
