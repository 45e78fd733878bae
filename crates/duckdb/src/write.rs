//! `COPY ... TO 'file.bfo'`. DuckDB's threads turn rows into batches, and then write those in order.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use bifolio::{FileWriter, Location, WriterOptions};
use libduckdb_sys::v2 as sys;

use crate::api::{
    Column, Context, ErrorSlot, Exporter, Owned, Value, call, get, lock, opaque, report, state,
    text_of, view,
};
use crate::error::{Error, Result};

const EXTENSION: &str = "bfo";

struct Statement {
    columns: Vec<Column>,
    options: WriterOptions,
}

/// It is empty once the file is finished.
type Output = Mutex<Option<FileWriter>>;

pub fn register(extension: sys::duckdb_v2_extension_handle, context: Context) -> Result<()> {
    let factory = context.factory()?;
    // Without `FORMAT`, DuckDB looks for a format that is named as the path's extension.
    for name in ["bifolio", EXTENSION] {
        let function = Owned(get!(duckdb_v2_copy_function_create(factory))?);
        call!(duckdb_v2_copy_function_set_name(function.0, &view(name)))?;
        call!(duckdb_v2_copy_function_set_file_extension(function.0, &view(EXTENSION)))?;
        call!(duckdb_v2_copy_to_set_bind_callback(function.0, Some(bind)))?;
        call!(duckdb_v2_copy_to_set_init_callback(function.0, Some(create_file)))?;
        call!(duckdb_v2_copy_to_set_batch_callback(function.0, Some(export_rows)))?;
        call!(duckdb_v2_copy_to_set_flush_callback(function.0, Some(write_batches)))?;
        call!(duckdb_v2_copy_to_set_finalize_callback(function.0, Some(finish_file)))?;
        call!(duckdb_v2_extension_register_copy_function(extension, function.0))?;
    }
    Ok(())
}

extern "C" fn bind(
    info: sys::duckdb_v2_copy_to_bind_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let mut columns = Vec::new();
        for index in 0..get!(duckdb_v2_copy_to_bind_get_column_count(info))? {
            let name = text_of(get!(duckdb_v2_copy_to_bind_get_column_name(info, index))?);
            let logical_type = Owned(get!(duckdb_v2_copy_to_bind_get_column_type(info, index))?);
            columns.push(Column { name, logical_type });
        }
        let mut options = WriterOptions::default().threads(Context(context).threads()?);
        for index in 0..get!(duckdb_v2_copy_to_bind_get_option_count(info))? {
            let name = text_of(get!(duckdb_v2_copy_to_bind_get_option_name(info, index))?);
            let value = Value::new(get!(duckdb_v2_copy_to_bind_get_option_value(info, index))?);
            options = with_option(options, &name, &value)
                .map_err(|it| it.within(format!("option {name}")))?;
        }
        let mut statement = opaque(Statement { columns, options });
        call!(duckdb_v2_copy_to_bind_set_bind_data(info, &mut statement))
    });
}

fn with_option(options: WriterOptions, name: &str, value: &Value) -> Result<WriterOptions> {
    Ok(match name.to_lowercase().as_str() {
        "profile" => options.profile(value.text()?.parse()?),
        "compatibility" => {
            let release = value.text().or_else(|_| value.integer().map(|it| it.to_string()))?;
            options.compatibility(release.parse()?)
        }
        "index" => options.index(value.texts()?),
        _ => return Err(Error::invalid("Bifolio has only PROFILE, COMPATIBILITY and INDEX")),
    })
}

extern "C" fn create_file(
    info: sys::duckdb_v2_copy_to_init_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let context = Context(context);
        let statement: &Statement = state(get!(duckdb_v2_copy_to_init_get_bind_data(info))?)?;
        let path = text_of(get!(duckdb_v2_copy_to_init_get_file_path(info))?);
        let location = Location::parse(&context.permitted_path(&path)?, &[])?;
        let schema = Exporter::new(context, &statement.columns)?.schema;
        let writer = FileWriter::create(location, schema, statement.options.clone())?;
        let mut output = opaque(Output::new(Some(writer)));
        call!(duckdb_v2_copy_to_init_set_init_data(info, &mut output))
    });
}

extern "C" fn export_rows(
    info: sys::duckdb_v2_copy_to_batch_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let statement: &Statement = state(get!(duckdb_v2_copy_to_batch_get_bind_data(info))?)?;
        let rows = Owned(get!(duckdb_v2_copy_to_batch_take_input(info))?);
        let exporter = Exporter::new(Context(context), &statement.columns)?;
        let mut batches = opaque(exporter.batches(&rows)?);
        call!(duckdb_v2_copy_to_batch_set_batch_data(info, &mut batches))
    });
}

extern "C" fn write_batches(
    info: sys::duckdb_v2_copy_to_flush_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let output: &Output = state(get!(duckdb_v2_copy_to_flush_get_init_data(info))?)?;
        let batches: &Vec<RecordBatch> =
            state(get!(duckdb_v2_copy_to_flush_get_batch_data(info))?)?;
        let mut output = lock(output);
        let writer = output.as_mut().ok_or_else(already_finished)?;
        Ok(batches.iter().try_for_each(|batch| writer.write(batch))?)
    });
}

extern "C" fn finish_file(
    info: sys::duckdb_v2_copy_to_finalize_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let output: &Output = state(get!(duckdb_v2_copy_to_finalize_get_init_data(info))?)?;
        let writer = lock(output).take().ok_or_else(already_finished)?;
        writer.finish()?;
        Ok(())
    });
}

fn already_finished() -> Error {
    Error::invalid("the file is already finished")
}
