//! Rows as JSON objects.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, MapArray, RecordBatch, UnionArray};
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
        let encoder = match array.data_type() {
            DataType::Dictionary(..) if array.logical_null_count() > array.null_count() => {
                let dictionary = array.as_any_dictionary();
                let keys = dictionary.normalized_keys();
                let mut values = make_encoder(field, dictionary.values(), options)?;
                from_fn(move |row, out| values.encode(keys[row], out))
            }
            DataType::Map(..) => maps(field, array.as_map())?,
            DataType::Union(..) => unions(array.as_union())?,
            other if other.is_floating() => floats(field, array)?,
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.logical_nulls())))
    }
}

type Made<'a> = Result<Box<dyn Encoder + 'a>, ArrowError>;

fn from_fn<'a>(encode: impl FnMut(usize, &mut Vec<u8>) + 'a) -> Box<dyn Encoder + 'a> {
    struct FromFn<F>(F);
    impl<F: FnMut(usize, &mut Vec<u8>)> Encoder for FromFn<F> {
        fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
            self.0(row, out)
        }
    }
    Box::new(FromFn(encode))
}

/// An object. A key that is no string becomes one, of its JSON.
fn maps<'a>(field: &'a FieldRef, map: &'a MapArray) -> Made<'a> {
    let mut keys = make_encoder(field, map.keys(), &OPTIONS)?;
    let mut values = make_encoder(field, map.values(), &OPTIONS)?;
    let offsets = map.value_offsets();
    Ok(from_fn(move |row, out| {
        let entries = offsets[row] as usize..offsets[row + 1] as usize;
        out.push(b'{');
        for entry in entries.clone() {
            out.extend((entry > entries.start).then_some(b','));
            let start = out.len();
            encode_nullable(&mut keys, entry, out);
            if !out[start..].starts_with(b"\"") {
                let key = out.split_off(start);
                encode_string(&String::from_utf8_lossy(&key), out);
            }
            out.push(b':');
            encode_nullable(&mut values, entry, out);
        }
        out.push(b'}');
    }))
}

/// An object whose one key is the name of the variant.
fn unions(union: &UnionArray) -> Made<'_> {
    let mut variants = HashMap::new();
    for (id, variant) in union.fields().iter() {
        variants.insert(id, (variant.name(), make_encoder(variant, union.child(id), &OPTIONS)?));
    }
    Ok(from_fn(move |row, out| {
        out.push(b'{');
        if let Some((name, values)) = variants.get_mut(&union.type_id(row)) {
            encode_string(name, out);
            out.push(b':');
            encode_nullable(values, union.value_offset(row), out);
        }
        out.push(b'}');
    }))
}

fn floats<'a>(field: &'a FieldRef, array: &'a dyn Array) -> Made<'a> {
    let wide = arrow_cast::cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
    let mut finite = make_encoder(field, array, &ARROWS_OWN)?;
    Ok(from_fn(move |row, out| match wide.value(row) {
        f64::INFINITY => out.extend(b"\"Infinity\""),
        f64::NEG_INFINITY => out.extend(b"\"-Infinity\""),
        value if value.is_nan() => out.extend(b"\"NaN\""),
        _ => finite.encode(row, out),
    }))
}
