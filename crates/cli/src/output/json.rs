//! Rows as JSON objects.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, Float64Array, MapArray, RecordBatch, UnionArray};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, FieldRef};

use super::times;

static ARROWS_OWN: LazyLock<EncoderOptions> =
    LazyLock::new(|| EncoderOptions::default().with_explicit_nulls(true));
static OPTIONS: LazyLock<EncoderOptions> =
    LazyLock::new(|| ARROWS_OWN.clone().with_encoder_factory(Arc::new(Corrections)));

pub fn encoder<'a>(field: &'a FieldRef, array: &'a dyn Array) -> Result<NullableEncoder<'a>> {
    times::check_column(field, array)?;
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
            encode_nullable(values, row, &mut out);
        }
        out.extend(b"}".iter().chain(after));
    }
    Ok(out)
}

fn encode_nullable(values: &mut NullableEncoder, row: usize, out: &mut Vec<u8>) {
    if values.is_null(row) { out.extend(b"null") } else { values.encode(row, out) }
}

fn encode_string(text: &str, out: &mut Vec<u8>) {
    out.extend(serde_json::Value::from(text).to_string().as_bytes());
}

/// Arrow writes NaN and infinity as null, and overlooks the nulls among a dictionary's values. It takes no
/// union, and no map whose keys aren't text.
#[derive(Debug)]
struct Corrections;

impl EncoderFactory for Corrections {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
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
            DataType::Map(..) => {
                let map = array.as_map();
                let keys = make_encoder(field, map.keys(), options)?;
                Box::new(Maps { map, keys, values: make_encoder(field, map.values(), options)? })
            }
            DataType::Union(fields, _) => {
                let union = array.as_union();
                let mut variants = HashMap::new();
                for (id, variant) in fields.iter() {
                    let values = make_encoder(variant, union.child(id), options)?;
                    variants.insert(id, (variant.name().as_str(), values));
                }
                Box::new(Unions { union, variants })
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

/// An object. A key that is no string becomes one, of its JSON.
struct Maps<'a> {
    map: &'a MapArray,
    keys: NullableEncoder<'a>,
    values: NullableEncoder<'a>,
}

impl Encoder for Maps<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let offsets = self.map.value_offsets();
        let entries = offsets[row] as usize..offsets[row + 1] as usize;
        out.push(b'{');
        for entry in entries.clone() {
            out.extend((entry > entries.start).then_some(b','));
            let start = out.len();
            encode_nullable(&mut self.keys, entry, out);
            if !out[start..].starts_with(b"\"") {
                let key = out.split_off(start);
                encode_string(&String::from_utf8_lossy(&key), out);
            }
            out.push(b':');
            encode_nullable(&mut self.values, entry, out);
        }
        out.push(b'}');
    }
}

/// An object whose one key is the name of the variant.
struct Unions<'a> {
    union: &'a UnionArray,
    variants: HashMap<i8, (&'a str, NullableEncoder<'a>)>,
}

impl Encoder for Unions<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        if let Some((name, values)) = self.variants.get_mut(&self.union.type_id(row)) {
            encode_string(name, out);
            out.push(b':');
            encode_nullable(values, self.union.value_offset(row), out);
        }
        out.push(b'}');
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
