//! Columns in the names of folders, as in `sales/year=2024/city=San%20Jos%C3%A9/0.bfo`.
//!
//! ```
//! use bifolio::arrow_schema::DataType;
//! use bifolio::hive::{key_and_value, inferred_type};
//!
//! assert_eq!(key_and_value("city=San%20Jos%C3%A9"), Some(("city".into(), Some("San José".into()))));
//! assert_eq!(inferred_type(&vec!["7", "12"].into()), DataType::Int64);
//! assert_eq!(inferred_type(&vec!["007", "12"].into()), DataType::Utf8);
//! ```

use arrow_array::{Array, ArrayRef, StringArray, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{Error, Result};

/// What a folder has in place of a null.
pub const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// File systems take 255 bytes, and a bucket 1,024 for the whole key.
const MAX_NAME_BYTES: usize = 200;

/// The column and the value that a folder's name stands for, if it has that form.
pub fn key_and_value(folder: &str) -> Option<(String, Option<String>)> {
    let (key, value) = folder.split_once('=').filter(|(key, _)| !key.is_empty())?;
    Some((unescaped(key), (value != NULL).then(|| unescaped(value))))
}

/// A name whose escapes make no text had none.
pub fn unescaped(name: &str) -> String {
    percent_decode_str(name).decode_utf8().map_or_else(|_| name.into(), Into::into)
}

/// The first type that gives every value back as it is spelled, so that `007` stays text.
pub fn inferred_type(values: &StringArray) -> DataType {
    use DataType::*;
    if values.null_count() == values.len() {
        return Null;
    }
    let is_exact = |data_type: &DataType| !Typed::parse(values, data_type).is_exact.has_false();
    [Int64, Float64, Boolean, Date32].into_iter().find(is_exact).unwrap_or(Utf8)
}

/// The values of folders, in some type.
pub(super) struct Typed {
    pub values: ArrayRef,
    /// Whether each is spelled just as its folder has it. If not, the folder says nothing certain of it.
    pub is_exact: BooleanBuffer,
}

impl Typed {
    pub fn parse(texts: &StringArray, data_type: &DataType) -> Self {
        let data_type = match data_type {
            DataType::Dictionary(_, entries) => entries,
            DataType::RunEndEncoded(_, values) => values.data_type(),
            other => other,
        };
        let values = cast(texts, data_type).ok().filter(|_| !data_type.is_nested());
        let values = values.unwrap_or_else(|| new_null_array(&DataType::Null, texts.len()));
        let spelled = spell(&values).unwrap_or_else(|_| StringArray::new_null(texts.len()));
        Self {
            values,
            is_exact: texts.iter().zip(&spelled).map(|(text, back)| text == back).collect(),
        }
    }
}

/// Each value as text.
pub(super) fn spell(values: &dyn Array) -> Result<StringArray> {
    let formatter =
        ArrayFormatter::try_new(values, &FormatOptions::new()).map_err(Error::invalid)?;
    let nulls = values.logical_nulls();
    let is_valid = |row: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    Ok((0..values.len())
        .map(|row| is_valid(row).then(|| formatter.value(row).to_string()))
        .collect())
}

/// The folder for the rows whose `key` is a value of that type, which is spelled as `text`.
///
/// A value that is too long or has no exact spelling gets a name without `=`, which claims nothing.
pub(super) fn folder_name(key: &str, text: Option<&str>, data_type: &DataType) -> String {
    let value = text.map_or(NULL.into(), escaped);
    let name = format!("{}={value}", escaped(key));
    let typed = Typed::parse(&vec![text].into(), data_type);
    let is_exact = typed.is_exact.value(0) && is_spelled_alike_if_widened(&typed.values);
    if is_exact && !key.is_empty() && name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let hash = twox_hash::XxHash3_64::oneshot(name.as_bytes());
    format!("{:.40}-{hash:016x}", name.replace(['=', '%'], "-"))
}

/// A narrow float is read as a double beside shards that have those, and its `0.1` is then another number.
fn is_spelled_alike_if_widened(values: &ArrayRef) -> bool {
    let widened = || cast(values, &DataType::Float64).ok();
    !values.data_type().is_floating()
        || widened().and_then(|wide| spell(&wide).ok()) == spell(values).ok()
}

fn escaped(text: &str) -> String {
    // At the start, these would hide a folder or pass for a null. Windows drops a dot at the end.
    let escape = |c: char| format!("%{:02X}", c as u32);
    let mut name = utf8_percent_encode(text, ESCAPED).to_string();
    if let Some(first @ ('.' | '_')) = name.chars().next() {
        name.replace_range(..1, &escape(first));
    }
    if name.ends_with('.') {
        name.replace_range(name.len() - 1.., &escape('.'));
    }
    name
}
