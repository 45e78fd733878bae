//! Renames and drops columns, in the metadata that describes them too.

use std::collections::BTreeMap;

use arrow_schema::{FieldRef, Fields, Schema};

use super::{features, pandas};

/// For some columns, the name that each has instead, or `None` if it is left out.
pub type NewNames = BTreeMap<String, Option<String>>;

/// The name that a column has now, or `None` if it is left out.
pub fn new_name(names: &NewNames, old: &str) -> Option<String> {
    names.get(old).cloned().unwrap_or_else(|| Some(old.into()))
}

/// The schema with other names for some columns, or without them. What pandas and Hugging Face have recorded
/// of a column follows it.
pub fn rename(schema: &Schema, names: &NewNames) -> Schema {
    let new_name = |old: &str| new_name(names, old);
    let renamed =
        |field: &FieldRef| Some(field.as_ref().clone().with_name(new_name(field.name())?));
    let fields = Fields::from_iter(schema.fields().iter().filter_map(renamed));
    let mut schema = Schema::new_with_metadata(fields, schema.metadata().clone());
    pandas::rename(&mut schema, &new_name);
    features::rename(&mut schema, &new_name);
    schema
}
