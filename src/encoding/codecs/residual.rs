//! Numbers as what is left of them after a prediction from other columns. Floats count by their digits.

use std::ops::Range;

use super::alp::{self, Scale};
use super::packed::{self, Packed};
use crate::encoding::codec::{Body, Codec, Method, Source};
use crate::encoding::ints::IntWriter;
use crate::encoding::{Number, ValueType, Values, min_max, with_numbers};
use crate::{Error, Result, kernel};

pub const CODEC: Codec = Codec {
    name: "residual",
    suits: |value_type| !matches!(value_type, ValueType::Bytes | ValueType::Float(2)),
    decode_time: |_| 0.05,
    needs_predictions: true,
    decode: |body, ranges, _, out| match (body.value_type, out) {
        (ValueType::Float(_), Values::I32(floats)) => alp::decode(body, ranges, floats),
        (ValueType::Float(_), Values::I64(floats)) => alp::decode(body, ranges, floats),
        (_, out) => with_numbers!(out, integers => decode(body, ranges, integers),
            _ => Err(Error::corrupt("residuals of strings")),
        ),
    },
    ..Codec::DEFAULT
};

pub struct Residuals {
    /// One for each value of the task.
    pub predictions: Vec<i64>,
    /// For floats: what the predictions are digits of.
    pub scale: Option<Scale>,
}

impl Method for Residuals {
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        let predictions = &self.predictions[range.clone()];
        let ints = &mut source.ints;
        match (self.scale, source.values) {
            (Some(scale), Values::I32(floats)) => {
                alp::write(&floats[range], scale, predictions, ints, out)
            }
            (Some(scale), Values::I64(floats)) => {
                alp::write(&floats[range], scale, predictions, ints, out)
            }
            (_, values) => {
                with_numbers!(values, integers => write(&integers[range], predictions, ints, out),
                    _ => false,
                )
            }
        }
    }
}

fn write<T: Number>(
    values: &[T],
    predictions: &[i64],
    ints: &mut IntWriter,
    out: &mut Vec<u8>,
) -> bool {
    let mut residuals = Vec::new();
    kernel::append_zip(&mut residuals, values, predictions, |value, predicted| {
        value.sub_wrapping(T::from_signed(predicted))
    });
    packed::write(&residuals, min_max(&residuals, T::ZERO), ints, out)
}

fn decode<T: Number>(mut body: Body, ranges: &[Range<usize>], out: &mut Vec<T>) -> Result<()> {
    let residuals = Packed::read(&mut body.input, body.len)?;
    let start = out.len();
    ranges
        .iter()
        .try_for_each(|range| residuals.decode(range.clone(), out, std::convert::identity))?;
    kernel::vectorized!(|| {
        for (value, &predicted) in out[start..].iter_mut().zip(body.predictions) {
            *value = value.add_wrapping(T::from_signed(predicted));
        }
    });
    Ok(())
}
