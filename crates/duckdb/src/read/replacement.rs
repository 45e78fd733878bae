//! Turns the name of a table that ends with `.bfo` into a call of `read_bifolio`.

use libduckdb_sys::v2 as sys;

use super::function::NAME;
use crate::api::{Context, ErrorSlot, Owned, Value, call, get, report, text_of, view};
use crate::error::Result;

pub fn register(extension: sys::duckdb_v2_extension_handle, context: Context) -> Result<()> {
    let factory = context.factory()?;
    let scan = Owned(get!(duckdb_v2_replacement_scan_create(factory))?);
    call!(duckdb_v2_replacement_scan_set_callback(scan.0, Some(replace)))?;
    call!(duckdb_v2_extension_register_replacement_scan(extension, scan.0))
}

extern "C" fn replace(
    info: sys::duckdb_v2_replacement_scan_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let path = path_of(info)?;
        let parts = path.rsplit_once('.').filter(|parts| parts.1.eq_ignore_ascii_case("bfo"));
        let Some((without_extension, _)) = parts else { return Ok(()) };
        let function = Owned(get!(duckdb_v2_qname_create(&view(NAME), 1))?);
        call!(duckdb_v2_replacement_scan_set_function_name(info, function.0))?;
        let factory = Context(context).factory()?;
        let argument = Value::new(get!(duckdb_v2_value_create_varchar(factory, &view(&path)))?);
        call!(duckdb_v2_replacement_scan_add_argument(info, argument.handle()))?;
        // As with DuckDB's own formats, the columns of 'data/trips.bfo' can be called trips.day.
        let alias = without_extension.rsplit(['/', '\\']).next().unwrap_or_default();
        call!(duckdb_v2_replacement_scan_set_alias(info, &view(alias)))
    });
}

/// Without quotes, `trips.bfo` comes as a schema and a table.
fn path_of(info: sys::duckdb_v2_replacement_scan_info_handle) -> Result<String> {
    let name = Owned(get!(duckdb_v2_replacement_scan_get_name(info))?);
    let count = get!(duckdb_v2_qname_get_part_count(name.0))?;
    let part = |index| get!(duckdb_v2_qname_get_part(name.0, index)).map(text_of);
    Ok((0..count).map(part).collect::<Result<Vec<_>>>()?.join("."))
}
