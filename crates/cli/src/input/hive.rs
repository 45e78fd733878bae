//! Columns that are in the names of an input's folders, as in `sales/year=2024/city=San%20Jos%C3%A9/0.parquet`.

use std::path::{Component, Path};
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, RecordBatch, UInt32Array};

use arrow_schema::{DataType, Field, Fields, Schema};
use arrow_select::take::take;
use bifolio::hive::{NULL, inferred_type, key_and_value, unescaped};
use indexmap::IndexMap;

use super::typing::single_value;
use super::{Part, TextOptions};
use crate::display::Notes;
use crate::exit::Status;

/// The keys of a file's folders, from the outermost, with their values.
pub type Folders = IndexMap<String, Option<String>>;

/// `file` is a path or a URL. Of two folders with one key, the inner counts.
pub fn folders(file: &str) -> Folders {
    let is_web_address = file.starts_with("http://") || file.starts_with("https://");
    let mut names = Vec::new();
    for component in Path::new(file).parent().into_iter().flat_map(Path::components) {
        let name = component.as_os_str().to_string_lossy();
        match component {
            Component::ParentDir => drop(names.pop()),
            _ if is_web_address => names.push(unescaped(&name)),
            _ => names.push(name.into_owned()),
        }
    }
    names.iter().filter_map(|name| key_and_value(name)).collect()
}

/// Gives each part the columns of its folders, after its own. They take the `known` types.
pub fn add_columns<'a>(
    parts: Vec<Part<'a>>,
    known: &Fields,
    options: &TextOptions,
    notes: &Notes,
) -> Result<Vec<Part<'a>>> {
    let folders: Vec<_> = parts.iter().map(|part| folders(part.name)).collect();
    let mut types = IndexMap::new();
    for key in folders.iter().flat_map(Folders::keys) {
        types.entry(key).or_insert_with(|| {
            let values = folders.iter().filter_map(|folders| folders.get(key));
            given_type(key, &parts, known, options)
                .unwrap_or_else(|| inferred_type(&values.map(Option::as_deref).collect()))
        });
    }
    let mut whole = Vec::new();
    for (mut part, folders) in parts.into_iter().zip(&folders) {
        for (key, value) in folders {
            if part.has_column(key) {
                notes.add(format!("column {key:?} is read from the files, not from their folders"));
                continue;
            }
            let value = parse(part.name, key, value.as_deref(), &types[key])?;
            part = with_constant(part, key, value);
        }
        whole.push(part);
    }
    Ok(whole)
}

/// The type that the column has in an input or a table, or else by a flag.
fn given_type(
    key: &str,
    parts: &[Part],
    known: &Fields,
    options: &TextOptions,
) -> Option<DataType> {
    let schemas = parts.iter().map(|part| part.schema.fields()).chain([known]);
    let mut types = schemas.filter_map(|fields| Some(fields.find(key)?.1.data_type().clone()));
    let named = options.named_type(key).or(options.all_text.then_some(DataType::Utf8));
    types.find(|data_type| !data_type.is_null()).or(named)
}

fn parse(file: &str, key: &str, value: Option<&str>, data_type: &DataType) -> Result<ArrayRef> {
    single_value(value, key, data_type).map_err(|_| {
        let value = value.unwrap_or(NULL);
        let misfit = format!("its folder's {value:?} doesn't fit column {key:?}");
        Status::BadInput.because(format!("{file}: {misfit}, which is {data_type}"))
    })
}

/// With the one row of `value` in every row of the column `name`.
fn with_constant<'a>(part: Part<'a>, name: &str, value: ArrayRef) -> Part<'a> {
    let mut fields = part.schema.fields().to_vec();
    // Text has a column of nulls where only other inputs have it.
    let at = part.schema.index_of(name).unwrap_or(fields.len());
    put(&mut fields, at, Arc::new(Field::new(name, value.data_type().clone(), true)));
    let schema = Arc::new(Schema::new_with_metadata(fields, part.schema.metadata().clone()));
    let target = schema.clone();
    let batches = part.batches.map(move |batch| {
        let (_, mut columns, rows) = batch?.into_parts();
        put(&mut columns, at, take(&value, &UInt32Array::from_value(0, rows), None)?);
        Ok(RecordBatch::try_new(target.clone(), columns)?)
    });
    Part { schema, batches: Box::new(batches), ..part }
}

/// Replaces the item `at`, or adds one if that is the end.
fn put<T>(items: &mut Vec<T>, at: usize, item: T) {
    match items.get_mut(at) {
        Some(slot) => *slot = item,
        None => items.push(item),
    }
}
