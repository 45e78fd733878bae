//! The arguments of `read_bifolio`, and the source that they name.

use std::ptr;

use bifolio::{Dataset, Location, ReaderOptions};
use bifolio_store::{Store, StoreOptions, Version};
use libduckdb_sys::v2::{self as sys, DUCKDB_V2_FUNCTION_PARAMETER_KIND as Kind};

use super::source::Source;
use crate::api::{Context, Owned, Value, call, get, view};
use crate::error::{Error, Result};

/// Their names and types. Each is null unless it is given.
const OPTIONAL: [(&str, &str); 4] = [
    ("table_name", "VARCHAR"),
    ("version", "BIGINT"),
    ("tag", "VARCHAR"),
    ("storage_options", "MAP(VARCHAR, VARCHAR)"),
];

pub fn declare(
    signature: sys::duckdb_v2_function_signature_handle,
    context: Context,
) -> Result<()> {
    let add = |name, parameter_type, default, kind| {
        call!(duckdb_v2_function_signature_add_parameter(
            signature,
            &view(name),
            parameter_type,
            default,
            kind
        ))
    };
    let factory = context.factory()?;
    let any = sys::DUCKDB_V2_LOGICAL_TYPE_ID::DUCKDB_V2_LOGICAL_TYPE_ID_ANY;
    let any = Owned(get!(duckdb_v2_factory_create_type_from_id(
        factory,
        any,
        ptr::null(),
        ptr::null(),
        0
    ))?);
    add("path", any.0, ptr::null_mut(), Kind::DUCKDB_V2_FUNCTION_PARAMETER_KIND_POSITIONAL_ONLY)?;
    for (name, type_name) in OPTIONAL {
        let parameter_type = context.logical_type(type_name)?;
        let null = Value::new(get!(duckdb_v2_value_create_null(factory, parameter_type.0))?);
        add(
            name,
            parameter_type.0,
            null.handle(),
            Kind::DUCKDB_V2_FUNCTION_PARAMETER_KIND_NAMED_ONLY,
        )?;
    }
    Ok(())
}

pub fn open(call: sys::duckdb_v2_function_bind_info_handle, context: Context) -> Result<Source> {
    let argument = |index| get!(duckdb_v2_function_bind_get_arg_value(call, index)).map(Value::new);
    let optional = |name| {
        let mut index = 0;
        let is_found = get!(duckdb_v2_function_bind_get_arg_index(call, &view(name), &mut index))?;
        if is_found { argument(index)?.unless_null() } else { Ok(None) }
    };
    let locations = locations(&argument(0)?, optional("storage_options")?, context)?;
    let version = match (optional("version")?, optional("tag")?) {
        (Some(_), Some(_)) => return Err(Error::invalid("give a version or a tag, not both")),
        (Some(number), None) => Some(Version::from(version_of(&number)?)),
        (None, Some(tag)) => Some(tag.text()?.as_str().into()),
        (None, None) => None,
    };
    // DuckDB's threads read a split each, and rows are best decoded where they are used.
    let reading = ReaderOptions::default().threads(1);

    let Some(table) = optional("table_name")? else {
        if version.is_some() {
            return Err(Error::invalid("a version or a tag is for a store: give table_name too"));
        }
        return Ok(Source::Files(Dataset::open_all(locations, reading)?));
    };
    let [location] = locations.as_slice() else {
        return Err(Error::invalid("a table is in one store: give one path"));
    };
    let options = StoreOptions::default().read_only(true).reading(reading);
    let store = Store::open(location.clone(), options)?;
    Ok(Source::Table(match version {
        Some(version) => store.table_as_of(&table.text()?, version)?,
        None => store.table(&table.text()?)?,
    }))
}

fn version_of(value: &Value) -> Result<u64> {
    value.integer()?.try_into().map_err(|_| Error::invalid("version can't be negative"))
}

fn locations(paths: &Value, storage: Option<Value>, context: Context) -> Result<Vec<Location>> {
    let paths = paths.texts().ok().filter(|paths| !paths.is_empty());
    let paths =
        paths.ok_or_else(|| Error::invalid("read_bifolio needs a path, or a list of paths"))?;
    let paths =
        paths.iter().map(|path| context.permitted_path(path)).collect::<Result<Vec<_>>>()?;
    let mut options = Vec::new();
    if let Some(storage) = storage {
        for [key, value] in storage.children()?.as_chunks().0 {
            let key = key.text()?;
            let value = value.text().map_err(|it| it.within(format!("storage option {key}")))?;
            options.push((key, value));
        }
    }
    Ok(Location::parse_all(paths.iter().map(String::as_str), &options)?)
}
