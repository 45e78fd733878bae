//! The features of a Hugging Face dataset, which name the numbers in a column of class labels.

use arrow_schema::{Field, Schema};
use serde_json::Value;

use super::json::Object;
use crate::{Error, Result};

const KEY: &str = "huggingface";

fn parse(schema: &Schema) -> Option<Object> {
    Object::parse(schema.metadata().get(KEY)?)
}

fn features_in(dataset: Option<&Object>) -> Object {
    dataset.map(|dataset| dataset.object("info").object("features")).unwrap_or_default()
}

/// Gives each column of `united` the feature of either side that is true of the rows of both.
pub fn unite(first: &Schema, second: &Schema, united: &mut Schema) -> Result<()> {
    let datasets = [first, second].map(parse);
    let Some(mut dataset) = datasets.iter().flatten().next().cloned() else { return Ok(()) };
    let [own, other] = datasets.each_ref().map(|it| features_in(it.as_ref()));
    let mut features = own.clone();
    for field in united.fields() {
        let name = field.name();
        let has_type =
            |side: &Schema| side.field_with_name(name).is_ok_and(|it| is_like(it, field));
        let is_true = |side: &Schema, feature: &Object, rival: &Object| {
            feature.has(name) && subsumes(&feature.get(name), &rival.get(name)) && has_type(side)
        };
        if is_true(first, &own, &other) {
            continue;
        }
        if is_true(second, &other, &own) {
            features.copy_from(&other, name);
        } else if has_meaning(&own.get(name)) || has_meaning(&other.get(name)) {
            return Err(Error::invalid(format!(
                "column {name:?} has the Hugging Face feature {}, and can't also be {} as {}",
                own.get(name),
                other.get(name),
                field.data_type()
            )));
        } else {
            // The library then goes by the Arrow type.
            features.remove(name);
        }
    }
    let mut info = dataset.object("info");
    info.set("features", &features);
    dataset.set("info", &info);
    let text = dataset.respell(first.metadata().get(KEY).map_or("", String::as_str));
    united.metadata.insert(KEY, text);
    Ok(())
}

/// Gives each column's feature its new name, and removes those that have none.
pub fn rename(schema: &mut Schema, new_name: &dyn Fn(&str) -> Option<String>) {
    let Some(mut dataset) = parse(schema) else { return };
    let mut info = dataset.object("info");
    info.set("features", &features_in(Some(&dataset)).with_keys(new_name));
    dataset.set("info", &info);
    schema.metadata.insert(KEY, dataset.to_string());
}

fn is_like(a: &Field, b: &Field) -> bool {
    a.data_type().equals_datatype(b.data_type())
}

fn kind_of(feature: &Value) -> Option<&str> {
    feature.get("_type")?.as_str()
}

/// Whether a feature says more than an Arrow type can, at any depth.
fn has_meaning(feature: &Value) -> bool {
    let is_plain = |kind| matches!(kind, "Value" | "Sequence" | "List" | "LargeList");
    match feature {
        _ if kind_of(feature).is_some_and(|kind| !is_plain(kind)) => true,
        Value::Object(members) => members.values().any(has_meaning),
        Value::Array(items) => items.iter().any(has_meaning),
        _ => false,
    }
}

/// Whether the values of `other` mean the same under `feature`.
fn subsumes(feature: &Value, other: &Value) -> bool {
    if other.is_null() || other["dtype"] == "null" || !(has_meaning(feature) || has_meaning(other))
    {
        return true;
    }
    if let (Some(item), Some(other_item)) = (item_of(feature), item_of(other)) {
        return subsumes(item, other_item);
    }
    match (kind_of(feature), kind_of(other), other) {
        (Some("ClassLabel"), Some("ClassLabel"), _) => {
            let names = feature["names"].as_array().zip(other["names"].as_array());
            names.is_none_or(|(names, other_names)| names.starts_with(other_names))
        }
        // Releases of the library differ in the options that they record.
        (Some(kind), Some(other_kind), Value::Object(options)) => {
            let agrees = |(key, option)| feature.get(key).is_none_or(|own| own == option);
            kind == other_kind && options.iter().all(agrees)
        }
        (None, None, Value::Object(fields)) => {
            fields.iter().all(|(name, field)| subsumes(&feature[name], field))
        }
        _ => false,
    }
}

/// The feature of a list's items, in any of the ways to spell a list.
fn item_of(feature: &Value) -> Option<&Value> {
    match kind_of(feature) {
        Some("Sequence" | "List" | "LargeList") => feature.get("feature"),
        _ => feature.get(0),
    }
}
