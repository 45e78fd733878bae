//! Rows as JSON objects.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, Float64Array, RecordBatch};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, FieldRef};

use super::times;

static ARROWS_OWN: LazyLock<EncoderOptions> =
    LazyLock::new(|| EncoderOptions::default().with_explicit_nulls(true));
static OPTIONS: LazyLock<EncoderOptions> =
    LazyLock::new(|| ARROWS_OWN.clone().with_encoder_factory(Arc::new(Corrections)));

pub fn encoder<'a>(field: &'a FieldRef, array: &'a dyn Array) -> Result<NullableEncoder<'a>> {
    make_encoder(field, array, &OPTIONS).with_context(|| format!("column {:?}", field.name()))
}

/// Each row between `before` and `after`.
pub fn rows(batch: &RecordBatch, before: &[u8], after: &[u8]) -> Result<Vec<u8>> {
    let mut columns = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let comma = if columns.is_empty() { "" } else { "," };
        let key = format!("{comma}{}:", serde_json::to_string(field.name())?);
        columns.push((key, encoder(field, array)?));
    }
    let mut out = Vec::new();
    for row in 0..batch.num_rows() {
        out.extend(before.iter().chain(b"{"));
        for (key, values) in &mut columns {
            out.extend(key.as_bytes());
            if values.is_null(row) { out.extend(b"null") } else { values.encode(row, &mut out) }
        }
        out.extend(b"}".iter().chain(after));
    }
    Ok(out)
}

/// Arrow writes NaN and infinity as null, and overlooks the nulls among a dictionary's values.
#[derive(Debug)]
struct Corrections;

impl EncoderFactory for Corrections {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        times::check(array)?;
        let encoder: Box<dyn Encoder> = match array.data_type() {
            floats if floats.is_floating() => {
                let wide = arrow_cast::cast(array, &DataType::Float64)?;
                Box::new(Floats {
                    values: wide.as_primitive::<Float64Type>().clone(),
                    finite: make_encoder(field, array, &ARROWS_OWN)?,
                })
            }
            DataType::Dictionary(..) if array.logical_null_count() > array.null_count() => {
                let dictionary = array.as_any_dictionary();
                Box::new(Entries {
                    keys: dictionary.normalized_keys(),
                    values: make_encoder(field, dictionary.values(), options)?,
                })
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.logical_nulls())))
    }
}

struct Entries<'a> {
    keys: Vec<usize>,
    values: NullableEncoder<'a>,
}

impl Encoder for Entries<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        self.values.encode(self.keys[row], out)
    }
}

struct Floats<'a> {
    values: Float64Array,
    finite: NullableEncoder<'a>,
}

impl Encoder for Floats<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.values.value(row) {
            f64::INFINITY => out.extend(b"\"Infinity\""),
            f64::NEG_INFINITY => out.extend(b"\"-Infinity\""),
            value if value.is_nan() => out.extend(b"\"NaN\""),
            _ => self.finite.encode(row, out),
        }
    }
}
