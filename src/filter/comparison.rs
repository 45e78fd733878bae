//! Compares one column with another.

use std::cmp::Ordering;

use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::DataType;

use super::literal::to_f64;
use crate::column::LeafShape;
use crate::encoding::{Float, Number, ValueType, Values, with_numbers};
use crate::schema::nanoseconds_in;
use crate::{Error, Result};

/// How [`Filter::compare`](crate::Filter::compare) compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    Ne,
    /// `<`
    Lt,
    /// `<=`
    Le,
    /// `>`
    Gt,
    /// `>=`
    Ge,
}

impl Comparison {
    /// A NaN has no order.
    fn accepts(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Eq => order.is_some_and(Ordering::is_eq),
            Self::Ne => order.is_none_or(Ordering::is_ne),
            Self::Lt => order.is_some_and(Ordering::is_lt),
            Self::Le => order.is_some_and(Ordering::is_le),
            Self::Gt => order.is_some_and(Ordering::is_gt),
            Self::Ge => order.is_some_and(Ordering::is_ge),
        }
    }

    fn accepts_each<T: Ord>(self, left: &[T], right: &[T]) -> BooleanBuffer {
        let equal = || BooleanBuffer::collect_bool(left.len(), |at| left[at] == right[at]);
        let less = |a: &[T], b: &[T]| BooleanBuffer::collect_bool(a.len(), |at| a[at] < b[at]);
        match self {
            Self::Eq => equal(),
            Self::Ne => !&equal(),
            Self::Lt => less(left, right),
            Self::Le => !&less(right, left),
            Self::Gt => less(right, left),
            Self::Ge => !&less(left, right),
        }
    }
}

/// A comparison of the values of two leaves.
#[derive(Debug)]
pub struct Comparer {
    comparison: Comparison,
    sides: [Side; 2],
}

#[derive(Debug)]
struct Side {
    value_type: ValueType,
    /// How many of a unit that both sides share make one of this side's.
    factor: i256,
    /// The digits after a decimal's point.
    scale: i32,
}

/// What can be compared with what.
#[derive(PartialEq)]
enum Family {
    Number,
    Boolean,
    Bytes,
    Local,
    Instant,
    Time,
    Duration,
}

fn family(data_type: &DataType) -> Option<Family> {
    use DataType::*;
    Some(match data_type {
        _ if data_type.is_numeric() => Family::Number,
        _ if data_type.is_string() || data_type.is_binary() => Family::Bytes,
        Boolean => Family::Boolean,
        Date32 | Date64 | Timestamp(_, None) => Family::Local,
        Timestamp(_, Some(_)) => Family::Instant,
        Time32(_) | Time64(_) => Family::Time,
        Duration(_) => Family::Duration,
        _ => return None,
    })
}

fn scale_of(data_type: &DataType) -> i32 {
    use DataType::*;
    match *data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            scale.into()
        }
        _ => 0,
    }
}

impl Comparer {
    pub fn new(comparison: Comparison, leaves: [&LeafShape; 2]) -> Result<Self> {
        let [left, right] = leaves.map(|leaf| &leaf.data_type);
        let mismatch = || Error::invalid(format!("{left} can't be compared with {right}"));
        if family(left).is_none() || family(left) != family(right) {
            return Err(mismatch());
        }
        let finest = scale_of(left).max(scale_of(right));
        let side = |leaf: &LeafShape| {
            let scale = scale_of(&leaf.data_type);
            let factor = match nanoseconds_in(&leaf.data_type) {
                Some(nanoseconds) => i256::from_i128(nanoseconds.into()),
                None => {
                    i256::from_i128(10).checked_pow(finest.abs_diff(scale)).ok_or_else(mismatch)?
                }
            };
            Ok::<_, Error>(Side { value_type: leaf.value_type, factor, scale })
        };
        let mut sides = [side(leaves[0])?, side(leaves[1])?];
        if sides[0].factor == sides[1].factor {
            sides.iter_mut().for_each(|side| side.factor = i256::ONE);
        }
        Ok(Self { comparison, sides })
    }

    /// Whether it holds at each place, if both sides have as many signed integers of one width and unit.
    pub fn holds_at_each(&self, [left, right]: [&Values; 2]) -> Option<BooleanBuffer> {
        let is_plain = |side: &Side| {
            matches!(side.value_type, ValueType::Signed(_)) && side.factor == i256::ONE
        };
        if !self.sides.iter().all(is_plain) || left.len() != right.len() {
            return None;
        }
        with_numbers!((left, right), (a, b) => Some(self.comparison.accepts_each(a, b)), _ => None)
    }

    /// Whether it holds of the values at a place in each. If either side has floats, both count as doubles.
    pub fn holds(&self, values: [&Values; 2], places: [usize; 2]) -> bool {
        let [left, right] = &self.sides;
        let has_floats =
            self.sides.iter().any(|side| matches!(side.value_type, ValueType::Float(_)));
        self.comparison.accepts(match values {
            [Values::Bytes(own), Values::Bytes(other)] => {
                Some(own.get(places[0]).cmp(other.get(places[1])))
            }
            [own, other] if has_floats => {
                left.double(own, places[0]).partial_cmp(&right.double(other, places[1]))
            }
            [own, other] => Some(left.scaled(own, places[0]).cmp(&right.scaled(other, places[1]))),
        })
    }
}

impl Side {
    fn integer(&self, values: &Values, at: usize) -> i256 {
        with_numbers!(values, numbers => match self.value_type {
                ValueType::Unsigned(_) => i256::from_i128(numbers[at].low_bits().into()),
                _ => numbers[at].to_i256(),
            },
            _ => i256::ZERO,
        )
    }

    /// Only one side has a factor that can overflow, so saturating keeps the order.
    fn scaled(&self, values: &Values, at: usize) -> i256 {
        let integer = self.integer(values, at);
        if self.factor == i256::ONE {
            return integer;
        }
        integer.checked_mul(self.factor).unwrap_or(if integer.is_negative() {
            i256::MIN
        } else {
            i256::MAX
        })
    }

    fn double(&self, values: &Values, at: usize) -> f64 {
        if let ValueType::Float(_) = self.value_type {
            return with_numbers!(values, numbers => Float::to_f64(numbers[at]), _ => f64::NAN);
        }
        let integer = self.integer(values, at);
        match integer.to_i128() {
            Some(narrow) if self.scale == 0 => narrow as f64,
            // Both are then exact as doubles, so the quotient is rounded only once.
            Some(narrow) if narrow.unsigned_abs() <= 1 << 53 && (0..=22).contains(&self.scale) => {
                narrow as f64 / 10i128.pow(self.scale as u32) as f64
            }
            _ => to_f64(integer, -self.scale),
        }
    }
}
