//! Schemas to and from the C interface, with the extension types of dictionaries' entries that `arrow`
//! drops. pandas has one in the categories that `cut` makes.

use std::sync::Arc;

use arrow_schema::ffi::{FFI_ArrowSchema, Flags};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema};
use bifolio::schema::ENTRIES_PREFIX;

type Result<T> = std::result::Result<T, ArrowError>;

/// The schema that a struct of the C interface describes.
pub fn import_schema(exported: &FFI_ArrowSchema) -> Result<Schema> {
    let schema = Schema::try_from(exported)?;
    if !has_dictionary(exported) {
        return Ok(schema);
    }
    let fields = schema.fields().iter().zip(exported.children());
    let fields = fields.map(|(field, exported)| import_field(field, exported));
    Ok(Schema::new_with_metadata(fields.collect::<Result<Vec<_>>>()?, schema.metadata))
}

fn has_dictionary(exported: &FFI_ArrowSchema) -> bool {
    exported.dictionary().is_some() || exported.children().any(has_dictionary)
}

fn import_field(field: &Field, exported: &FFI_ArrowSchema) -> Result<Field> {
    let mut field = field.clone();
    if let (DataType::Dictionary(keys, _), Some(entries)) =
        (field.data_type(), exported.dictionary())
    {
        let entries = import_field(&Field::try_from(entries)?, entries)?;
        field.set_data_type(DataType::Dictionary(keys.clone(), entries.data_type().clone().into()));
        for (key, value) in entries.metadata() {
            field.metadata_mut().insert(format!("{ENTRIES_PREFIX}{key}"), value);
        }
        return Ok(field);
    }
    let mut children = Vec::new();
    for (child, exported) in children_of(field.data_type()).iter().zip(exported.children()) {
        children.push(Arc::new(import_field(child, exported)?));
    }
    field.set_data_type(with_children(field.data_type(), children));
    Ok(field)
}

/// The struct of the C interface that describes a schema.
pub fn export_schema(schema: &Schema) -> Result<FFI_ArrowSchema> {
    let has_entries =
        |field: &&Field| field.metadata().keys().any(|key| key.starts_with(ENTRIES_PREFIX));
    if !schema.flattened_fields().iter().any(has_entries) {
        return FFI_ArrowSchema::try_from(schema);
    }
    let whole = Field::new_struct("", schema.fields().clone(), false);
    export_field(&whole.with_metadata(schema.metadata().clone()))
}

#[expect(unsafe_code, reason = "arrow has no safe way to set the metadata")]
fn export_field(field: &Field) -> Result<FFI_ArrowSchema> {
    let mut metadata = field.metadata().clone();
    let mut dictionary = None;
    if let DataType::Dictionary(_, entries) = field.data_type() {
        let mut entries = Field::new("", entries.as_ref().clone(), true);
        for (key, value) in field.metadata() {
            if let Some(own_key) = key.strip_prefix(ENTRIES_PREFIX) {
                entries.metadata_mut().insert(own_key, value);
                metadata.remove(key);
            }
        }
        dictionary = Some(export_field(&entries)?);
    }
    let children = children_of(field.data_type());
    let children = children.iter().map(|child| export_field(child)).collect::<Result<_>>()?;
    let model = FFI_ArrowSchema::try_from(field)?;
    let exported = FFI_ArrowSchema::try_new(model.format(), children, dictionary)?
        .with_name(field.name())?
        .with_flags(model.flags().unwrap_or(Flags::empty()))?;
    // SAFETY: `arrow` itself has just made it.
    unsafe { exported.with_metadata(&metadata) }
}

fn children_of(data_type: &DataType) -> Vec<FieldRef> {
    use DataType::*;
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => vec![item.clone()],
        Struct(fields) => fields.to_vec(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.clone()).collect(),
        RunEndEncoded(ends, values) => vec![ends.clone(), values.clone()],
        _ => Vec::new(),
    }
}

fn with_children(data_type: &DataType, children: Vec<FieldRef>) -> DataType {
    use DataType::*;
    match (data_type, children.as_slice()) {
        (List(_), [item]) => List(item.clone()),
        (LargeList(_), [item]) => LargeList(item.clone()),
        (ListView(_), [item]) => ListView(item.clone()),
        (LargeListView(_), [item]) => LargeListView(item.clone()),
        (FixedSizeList(_, size), [item]) => FixedSizeList(item.clone(), *size),
        (Map(_, is_sorted), [entries]) => Map(entries.clone(), *is_sorted),
        (Struct(_), _) => Struct(children.into()),
        (Union(fields, mode), _) => {
            Union(fields.iter().map(|(id, _)| id).zip(children).collect(), *mode)
        }
        (RunEndEncoded(..), [ends, values]) => RunEndEncoded(ends.clone(), values.clone()),
        _ => data_type.clone(),
    }
}
