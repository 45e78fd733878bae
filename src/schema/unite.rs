//! The schema that holds the rows of two others without loss.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};

use super::convert::{have_same_names, have_same_variants, places_by_name};
use super::extension::{ENTRIES_PREFIX, Extension, FullType, entries_field, with_common_extension};
use super::layouts::list_item;
use super::scalars::common_type;
use super::{features, pandas, polars, range_index};
use crate::{Error, Result};

/// The schema for the rows of `first` followed by those of `second`, or an error that names a column
/// for which there is none.
///
/// Columns and the fields of structs are matched by name, and those of `first` come first. One that
/// either lacks is nullable. Metadata that gives values their meaning is made true of all the rows, and
/// any other is that of `first`. Uniting the result with `second` again changes nothing.
pub fn unite(first: &Schema, second: &Schema) -> Result<Schema> {
    let fields = unite_fields(first.fields(), second.fields(), "")?;
    let mut united = Schema::new_with_metadata(fields, first.metadata().clone());
    pandas::unite(first, second, &mut united);
    features::unite(first, second, &mut united)?;
    range_index::unite(first, second, &mut united)?;
    Ok(united)
}

fn unite_fields(first: &Fields, second: &Fields, prefix: &str) -> Result<Fields> {
    let unite = |a: &FieldRef, b: &FieldRef| unite_field(a, b, &format!("{prefix}{}", a.name()));
    if have_same_names(first, second) {
        return first.iter().zip(second).map(|(a, b)| unite(a, b)).collect();
    }
    let nullable = |field: &FieldRef| field.as_ref().clone().with_nullable(true);
    let in_first = places_by_name(first)?;
    let in_second = places_by_name(second)?;
    let mut fields = Vec::new();
    for field in first {
        fields.push(match in_second.get(field.name().as_str()) {
            Some(&at) => unite(field, &second[at])?,
            None => nullable(field),
        });
    }
    let added = second.iter().filter(|field| !in_first.contains_key(field.name().as_str()));
    fields.extend(added.map(nullable));
    Ok(fields.into())
}

fn unite_field(first: &Field, second: &Field, path: &str) -> Result<Field> {
    use DataType::*;
    let conflict = || {
        let [first, second] = [first, second].map(FullType);
        Error::invalid(format!("column {path:?} is {first}, and can't also be {second}"))
    };
    let mut united = match (first.data_type(), second.data_type()) {
        (Null, Null) => first.clone(),
        (_, Null) => return Ok(first.clone().with_nullable(true)),
        (Null, _) => return Ok(second.clone().with_name(first.name()).with_nullable(true)),
        _ if Extension::of(first) != Extension::of(second) => return Err(conflict()),
        (Dictionary(keys, a), Dictionary(other_keys, b)) => {
            let [a, b] = with_common_extension(entries_field(first, a), entries_field(second, b));
            let keys = common_type(keys, other_keys).filter(DataType::is_integer);
            let is_ordered = [first, second].iter().all(|it| it.dict_is_ordered() == Some(true));
            let entries = unite_field(&a, &b, path)?;
            dictionary(first, keys.ok_or_else(conflict)?, &entries).with_dict_is_ordered(is_ordered)
        }
        (RunEndEncoded(ends, a), RunEndEncoded(other_ends, b)) => {
            let ends = unite_field(ends, other_ends, path)?;
            let values = unite_field(a, b, path)?;
            first.clone().with_data_type(RunEndEncoded(ends.into(), values.into()))
        }
        (Dictionary(..) | RunEndEncoded(..), _) | (_, Dictionary(..) | RunEndEncoded(..)) => {
            unite_field(&decoded(first), &decoded(second), path)?
        }
        (a, b) => first.clone().with_data_type(unite_type(a, b, path)?.ok_or_else(conflict)?),
    };
    // Only an extension's own definition could tell which other storage it may have.
    let may_widen = Extension::of(first).is_none_or(|extension| extension.name == "arrow.json");
    if !may_widen && !united.data_type().equals_datatype(first.data_type()) {
        return Err(conflict());
    }
    united.set_nullable(united.is_nullable() || second.is_nullable());
    polars::unite(first, second, &mut united)
        .map_err(|it| it.within(format!("column {path:?}")))?;
    Ok(united)
}

fn dictionary(like: &Field, keys: DataType, entries: &Field) -> Field {
    let data_type = DataType::Dictionary(keys.into(), entries.data_type().clone().into());
    let mut field = like.clone().with_data_type(data_type);
    for (key, value) in entries.metadata() {
        field.metadata_mut().insert(format!("{ENTRIES_PREFIX}{key}"), value);
    }
    field
}

/// The field for the values that a dictionary or runs stand for. Any other stays.
fn decoded(field: &Field) -> Field {
    let values = match field.data_type() {
        DataType::Dictionary(_, entries) => entries_field(field, entries),
        DataType::RunEndEncoded(_, values) => values.as_ref().clone(),
        _ => return field.clone(),
    };
    let mut metadata = field.metadata().clone();
    metadata.retain(|key, _| !key.starts_with(ENTRIES_PREFIX));
    metadata.extend(values.metadata());
    // A value can be null whatever the outer field says.
    values.with_name(field.name()).with_nullable(true).with_metadata(metadata)
}

/// `None` if the types themselves conflict, and an error if their children do.
fn unite_type(first: &DataType, second: &DataType, path: &str) -> Result<Option<DataType>> {
    use DataType::*;
    let child = |a: &FieldRef, b: &FieldRef| unite_field(a, b, path).map(Arc::new);
    Ok(Some(match (first, second) {
        (Struct(a), Struct(b)) => Struct(unite_fields(a, b, &format!("{path}."))?),
        (List(a), List(b)) => List(child(a, b)?),
        (ListView(a), ListView(b)) => ListView(child(a, b)?),
        (LargeListView(a), LargeListView(b)) => LargeListView(child(a, b)?),
        (FixedSizeList(_, size), FixedSizeList(_, other)) if size != other => return Ok(None),
        (FixedSizeList(a, size), FixedSizeList(b, _)) => FixedSizeList(child(a, b)?, *size),
        _ if let (Some(a), Some(b)) = (list_item(first), list_item(second)) => {
            LargeList(child(a, b)?)
        }
        (Map(entries, is_sorted), Map(other_entries, is_also_sorted)) => {
            let (Struct(a), Struct(b)) = (entries.data_type(), other_entries.data_type()) else {
                return Ok(None);
            };
            let ([key, value], [other_key, other_value]) = (&a[..], &b[..]) else {
                return Ok(None);
            };
            let key = unite_field(key, other_key, path)?.with_nullable(false);
            let pair = Struct(vec![key.into(), child(value, other_value)?].into());
            let entries = entries.as_ref().clone().with_data_type(pair);
            Map(entries.into(), *is_sorted && *is_also_sorted)
        }
        (Union(a, mode), Union(b, other_mode))
            if mode == other_mode && have_same_variants(a, b) =>
        {
            let variants = a.iter().zip(b.iter()).map(|((id, a), (_, b))| Ok((id, child(a, b)?)));
            Union(variants.collect::<Result<_>>()?, *mode)
        }
        _ => return Ok(common_type(first, second)),
    }))
}

/// The schema of a table whose rows get `new` columns, with what pandas has recorded of those.
pub fn with_columns(table: &Schema, new: &Schema) -> Schema {
    let fields = Fields::from_iter(table.fields().iter().chain(new.fields()).cloned());
    let mut described = Schema::new(fields.clone());
    pandas::copy_dtypes(new, &mut described);
    let mut wider = Schema::new_with_metadata(fields, table.metadata().clone());
    pandas::unite(table, &described, &mut wider);
    wider
}
