//! What Polars records in the field of a dictionary: the values of an `Enum`, or a `Categorical`'s family.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, make_array};
use arrow_schema::{DataType, Field};

use super::categories::{extended, names_of};
use super::dictionaries::{Dictionary, dictionaries_in};
use super::layouts::look_up;
use crate::{Error, Result};

/// Polars has had two keys for each.
const ENUM_KEYS: [&str; 2] = ["_PL_ENUM_VALUES2", "_PL_ENUM_VALUES"];
const CATEGORICAL_KEYS: [&str; 2] = ["_PL_CATEGORICAL2", "_PL_CATEGORICAL"];

pub fn is_enum(field: &Field) -> bool {
    ENUM_KEYS.iter().any(|key| field.metadata().contains_key(key))
}

/// Those of an enum. Each is stored after its length in bytes and a semicolon.
pub fn enum_values(field: &Field) -> Option<Vec<String>> {
    let mut rest = ENUM_KEYS.iter().find_map(|key| field.metadata().get(key))?.as_str();
    let mut values = Vec::new();
    while !rest.is_empty() {
        let (length, after) = rest.split_once(';')?;
        let (value, after) = after.split_at_checked(length.parse().ok()?)?;
        values.push(value.to_owned());
        rest = after;
    }
    Some(values)
}

/// Two enums become one with the values of both. With anything else, a column is an enum no more.
pub fn unite(first: &Field, second: &Field, united: &mut Field) -> Result<()> {
    for key in CATEGORICAL_KEYS {
        if first.metadata().get(key) != second.metadata().get(key) {
            united.metadata_mut().remove(key);
        }
    }
    let (Some(own), Some(other)) = (enum_values(first), enum_values(second)) else {
        united.metadata_mut().retain(|key, _| !ENUM_KEYS.contains(&key.as_str()));
        return Ok(());
    };
    let is_within_other = extended(&other, &own).is_ok_and(|all| all == other);
    let values = if is_within_other { other } else { extended(&own, &other)? };
    let text: String = values.iter().map(|value| format!("{};{value}", value.len())).collect();
    for key in ENUM_KEYS.into_iter().filter(|key| first.metadata().contains_key(key)) {
        united.metadata_mut().insert(key, &text);
    }
    Ok(())
}

/// Refuses the `converted` rows of `from` if `to` is an enum that lacks their values, or has another order.
pub fn check_entries(from: &Field, to: &Field, converted: &ArrayRef) -> Result<()> {
    let (Some(declared), DataType::Dictionary(..)) = (enum_values(to), to.data_type()) else {
        return Ok(());
    };
    let known: HashSet<&String> = declared.iter().collect();
    if let Some(mut own) = enum_values(from) {
        own.retain(|value| known.contains(value));
        extended(&declared, &own)?;
    }
    let dictionary = converted.as_any_dictionary();
    let rows = look_up(dictionary.values(), dictionary.keys()).map_err(Error::invalid)?;
    match names_of(&rows)?.into_iter().flatten().find(|value| !known.contains(value)) {
        Some(value) => Err(Error::invalid(format!("{value:?} is not in the declared Polars Enum"))),
        None => Ok(()),
    }
}

/// Refuses new values that have been given an enum's field and aren't in it. Polars would read them as nulls.
pub fn check_enums(batch: &RecordBatch) -> Result<()> {
    for Dictionary { path, field, data } in dictionaries_in(batch) {
        let checked = check_entries(field, field, &make_array(data));
        checked.map_err(|error| error.within(format!("column {path:?}")))?;
    }
    Ok(())
}
