//! What pyarrow records of a pandas frame: the columns of its index, its dtypes and its `attrs`.

use std::collections::HashMap;

use arrow_schema::{DataType, Schema};
use serde_json::{Value, json};

use super::json::Object;

pub const KEY: &str = "pandas";
pub const INDEX: &str = "index_columns";
/// Where `DataFrame.to_parquet` puts the `attrs`.
const ATTRS_KEY: &str = "PANDAS_ATTRS";

fn parse(schema: &Schema, key: &str) -> Option<Object> {
    Object::parse(schema.metadata().get(key)?)
}

fn store(schema: &mut Schema, key: &str, object: &Object) {
    let text = object.respell(schema.metadata().get(key).map_or("", String::as_str));
    schema.metadata.insert(key, text);
}

/// Makes the metadata of `united`, which is that of `first` so far, true of the rows of both.
pub fn unite(first: &Schema, second: &Schema, united: &mut Schema) {
    if let (Some(own), Some(other)) = (parse(first, ATTRS_KEY), parse(second, ATTRS_KEY)) {
        store(united, ATTRS_KEY, &uncontested(own, &other));
    }
    let own = parse(first, KEY);
    let other = parse(second, KEY);
    let mut frame = match (&own, &other) {
        (Some(own), _) => own.clone(),
        // What can't be read can't be corrected either.
        (None, _) if first.metadata().contains_key(KEY) => {
            if united.fields() != first.fields() {
                united.metadata.remove(KEY);
            }
            return;
        }
        (None, Some(other)) => {
            let mut frame = other.clone();
            frame.set(INDEX, &json!([]));
            frame
        }
        (None, None) => return,
    };
    let own = Described::new(first, own.as_ref());
    let others = Described::new(second, other.as_ref());
    let columns = unite_columns(&own, &others, united);
    if frame.get("columns") != columns {
        frame.set("columns", &columns);
    }
    unite_index(&mut frame, second, other.as_ref());
    unite_labels(&mut frame, &own, &others, united);
    if let Some(other) = other.filter(|_| frame.has("attributes")) {
        let attributes = uncontested(frame.object("attributes"), &other.object("attributes"));
        frame.set("attributes", &attributes);
    }
    store(united, KEY, &frame);
}

/// Gives `to` the entries for the columns of `from`, without its `attrs`.
pub fn copy_dtypes(from: &Schema, to: &mut Schema) {
    let Some(mut frame) = parse(from, KEY) else { return };
    let mut entries = Described::new(from, Some(&frame)).entries;
    entries.retain(|entry| name_of(entry).is_some_and(|it| from.column_with_name(it).is_some()));
    frame.set("columns", &Value::Array(entries));
    frame.remove("attributes");
    store(to, KEY, &frame);
}

/// The `attrs` to which the other frame gives no other value.
fn uncontested(mut attrs: Object, other: &Object) -> Object {
    for key in attrs.keys() {
        if other.has(&key) && other.get(&key) != attrs.get(&key) {
            attrs.remove(&key);
        }
    }
    attrs
}

/// An index that some rows lack becomes ordinary columns.
fn unite_index(frame: &mut Object, second: &Schema, other: Option<&Object>) {
    let own = index_columns(frame);
    let mut demoted = other.map(index_columns).unwrap_or_default();
    if own.iter().all(|name| second.column_with_name(name).is_some()) {
        demoted.retain(|name| !own.contains(name));
    } else {
        frame.set(INDEX, &json!([]));
        demoted.extend(own);
    }
    let mut columns = frame.get("columns");
    // A level needn't have a name, but a column does.
    for entry in columns.as_array_mut().into_iter().flatten() {
        if let Some(name) = demoted.iter().find(|name| name_of(entry) == Some(name))
            && entry["name"].is_null()
        {
            entry["name"] = name.as_str().into();
        }
    }
    if frame.get("columns") != columns {
        frame.set("columns", &columns);
    }
}

/// Gives each column's entry and level of the index its new name, and removes those that have none.
pub fn rename(schema: &mut Schema, new_name: &dyn Fn(&str) -> Option<String>) {
    let Some(original) = schema.metadata().get(KEY).cloned() else { return };
    let Some(mut frame) = Object::parse(&original) else { return };
    let list = |key| frame.get(key).as_array().cloned().unwrap_or_default();
    let mut is_renamed = false;
    let renamed_entry = |mut entry: Value| {
        let Some(old) = name_of(&entry) else { return Some(entry) };
        let new = new_name(old)?;
        if new != old {
            entry["name"] = new.as_str().into();
            entry["field_name"] = new.into();
            is_renamed = true;
        }
        Some(entry)
    };
    let renamed_level = |level: Value| match level.as_str() {
        Some(old) => new_name(old).map(Value::from),
        None => Some(level),
    };
    let columns = Value::from_iter(list("columns").into_iter().filter_map(renamed_entry));
    let levels = Value::from_iter(list(INDEX).into_iter().filter_map(renamed_level));
    frame.set("columns", &columns);
    frame.set(INDEX, &levels);
    if is_renamed {
        // The new name needn't be of the type that the others have.
        frame.set("column_indexes", &json!([]));
    }
    schema.metadata.insert(KEY, frame.respell(&original));
}

/// The levels of the index that are columns. A range is none.
fn index_columns(frame: &Object) -> Vec<String> {
    let Value::Array(levels) = frame.get(INDEX) else { return Vec::new() };
    levels.iter().filter_map(Value::as_str).map(String::from).collect()
}

/// pyarrow casts every column's name to the type that it has recorded for all of them, such as `int64`.
fn unite_labels(frame: &mut Object, first: &Described, second: &Described, united: &Schema) {
    let describes_all = |side: &Described| {
        let is_known = |name: &String| side.types.contains_key(name.as_str());
        side.labels.is_some() && united.fields().iter().all(|field| is_known(field.name()))
    };
    let fits = match (&first.labels, &second.labels) {
        (Some(own), Some(other)) if own == other => true,
        (Some(_), _) => describes_all(first),
        (None, _) => describes_all(second),
    };
    let is_text = |labels: &Vec<Value>| match labels.as_slice() {
        [one] => matches!(one.as_str(), Some("unicode" | "string")),
        levels => levels.is_empty(),
    };
    if !fits && !first.labels.as_ref().or(second.labels.as_ref()).is_none_or(is_text) {
        frame.set("column_indexes", &json!([]));
    }
}

/// A schema's columns by name.
struct Described<'a> {
    types: HashMap<&'a str, &'a DataType>,
    entries: Vec<Value>,
    /// The type of each level of the columns' names, if it is a frame's schema.
    labels: Option<Vec<Value>>,
}

impl<'a> Described<'a> {
    fn new(schema: &'a Schema, frame: Option<&Object>) -> Self {
        let list = |frame: &Object, key| frame.get(key).as_array().cloned().unwrap_or_default();
        let labels = |frame: &Object| {
            let levels = list(frame, "column_indexes");
            levels.iter().map(|level| level["pandas_type"].clone()).collect()
        };
        let types = schema.fields().iter().map(|field| (field.name().as_str(), field.data_type()));
        Self {
            types: types.collect(),
            entries: frame.map(|frame| list(frame, "columns")).unwrap_or_default(),
            labels: frame.map(labels),
        }
    }

    /// Whether the column is of `data_type`, so that its entry can be true of that.
    fn has(&self, name: &str, data_type: &DataType) -> bool {
        self.types.get(name) == Some(&data_type)
    }
}

fn name_of(entry: &Value) -> Option<&str> {
    entry.get("field_name").unwrap_or(&entry["name"]).as_str()
}

fn by_name(entries: &[Value]) -> HashMap<Option<&str>, &Value> {
    entries.iter().map(|entry| (name_of(entry), entry)).collect()
}

fn unite_columns(first: &Described, second: &Described, united: &Schema) -> Value {
    let united = Described::new(united, None);
    let in_first = by_name(&first.entries);
    let in_second = by_name(&second.entries);
    let is_added = |entry: &&Value| {
        let is_column = name_of(entry).is_some_and(|name| second.types.contains_key(name));
        is_column && !in_first.contains_key(&name_of(entry))
    };
    let unite = |entry: &Value| {
        let name = name_of(entry);
        let Some((&name, &data_type)) = name.and_then(|name| united.types.get_key_value(name))
        else {
            return entry.clone();
        };
        let sides = [(first, in_first.get(&Some(name))), (second, in_second.get(&Some(name)))];
        let true_entry =
            sides.iter().find_map(|(side, it)| it.filter(|_| side.has(name, data_type)));
        let mut entry = true_entry.map_or_else(|| untyped(entry), |&it| it.clone());
        let dtypes = sides.map(|(_, it)| it.and_then(|it| it["numpy_type"].as_str()).unwrap_or(""));
        describe_number(&mut entry, data_type, dtypes);
        entry
    };
    first.entries.iter().chain(second.entries.iter().filter(is_added)).map(unite).collect()
}

/// An entry that leaves the dtype to the column's Arrow type.
fn untyped(entry: &Value) -> Value {
    let mut entry = entry.clone();
    entry["pandas_type"] = "object".into();
    entry["numpy_type"] = "object".into();
    entry["metadata"] = Value::Null;
    entry
}

/// Gives a column of numbers the dtype of their width. It is one with nulls if either frame's was, as
/// pandas would else turn integers into floats.
fn describe_number(entry: &mut Value, data_type: &DataType, dtypes: [&str; 2]) {
    let (numpy, masked) = match data_type {
        DataType::Boolean => ("bool".to_owned(), "boolean".to_owned()),
        _ if data_type.is_integer() || data_type.is_floating() => {
            (data_type.to_string().to_lowercase(), data_type.to_string())
        }
        _ => return,
    };
    let is_masked = |dtype: &str| {
        dtype == "boolean" || ["Int", "UInt", "Float"].iter().any(|kind| dtype.starts_with(kind))
    };
    let is_arrow = |dtype: &str| dtype.ends_with("[pyarrow]");
    let is_current = |dtype: &str| is_arrow(dtype) && entry["numpy_type"] == dtype;
    let dtype = match dtypes.into_iter().find(|dtype| is_masked(dtype) || is_arrow(dtype)) {
        Some(dtype) if is_current(dtype) => return,
        Some(dtype) if is_masked(dtype) && *data_type != DataType::Float16 => masked,
        Some(_) => format!("{numpy}[pyarrow]"),
        None if entry["pandas_type"] == "object" => numpy.clone(),
        None => return,
    };
    entry["numpy_type"] = dtype.into();
    entry["pandas_type"] = numpy.into();
}
