//! Extension types, which Arrow keeps in a field's metadata.

use std::fmt;

use arrow_schema::{DataType, Field};

use super::json::means_the_same;

/// The entries of a dictionary have no field in `arrow`. So the metadata of their extension type is
/// in the dictionary's field, with this before each key.
pub const ENTRIES_PREFIX: &str = "bifolio:entries:";

#[derive(Clone, Copy)]
pub struct Extension<'a> {
    pub name: &'a str,
    parameters: &'a str,
}

impl<'a> Extension<'a> {
    pub fn of(field: &'a Field) -> Option<Self> {
        let name = field.extension_type_name()?;
        let parameters = field.extension_type_metadata().unwrap_or_default();
        let is_empty = means_the_same(parameters, "{}");
        Some(Self { name, parameters: if is_empty { "" } else { parameters } })
    }

    pub fn has_parameters(&self) -> bool {
        !self.parameters.is_empty()
    }
}

impl PartialEq for Extension<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && means_the_same(self.parameters, other.parameters)
    }
}

/// Shows a field's type, with its extension.
pub struct FullType<'a>(pub &'a Field);

impl fmt::Display for FullType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let storage = self.0.data_type();
        match Extension::of(self.0) {
            Some(Extension { name, parameters }) => write!(f, "{name}{parameters} ({storage})"),
            None => write!(f, "{storage}"),
        }
    }
}

/// A field for the entries of a dictionary, which are of `data_type`.
pub fn entries_field(dictionary: &Field, data_type: &DataType) -> Field {
    let mut entries = Field::new("", data_type.clone(), true);
    for (key, value) in dictionary.metadata() {
        if let Some(key) = key.strip_prefix(ENTRIES_PREFIX) {
            entries.metadata_mut().insert(key, value);
        }
    }
    entries
}

/// The fields for the entries of two dictionaries. Most Arrow libraries drop the extension type of
/// entries, so one that has none takes the other's.
pub fn with_common_extension(mut first: Field, mut second: Field) -> [Field; 2] {
    if first.metadata().is_empty() {
        first.set_metadata(second.metadata().clone());
    } else if second.metadata().is_empty() {
        second.set_metadata(first.metadata().clone());
    }
    [first, second]
}

/// Whether the values of a field, or the entries of its dictionary, are UUIDs.
pub fn is_uuid(field: &Field) -> bool {
    let names_uuid = |field: &Field| field.extension_type_name() == Some("arrow.uuid");
    match field.data_type() {
        DataType::Dictionary(_, entries) => names_uuid(&entries_field(field, entries)),
        _ => names_uuid(field),
    }
}
