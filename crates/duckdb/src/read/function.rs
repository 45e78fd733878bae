//! The callbacks of `read_bifolio`, in the order that DuckDB calls them.

use std::sync::Mutex;

use arrow_schema::{Schema, SchemaRef};
use bifolio::Filter;
use libduckdb_sys::v2 as sys;

use super::sampling::Queries;
use super::scan::{Cursor, Scan};
use super::source::Source;
use super::{arguments, filters};
use crate::api::{
    Context, ErrorSlot, Expression, Importer, Owned, call, get, lock, opaque, report, state, view,
};
use crate::error::Result;

pub const NAME: &str = "read_bifolio";

/// One call in a statement.
struct Bound {
    source: Source,
    schema: SchemaRef,
    filter: Mutex<Option<Filter>>,
}

/// The state of one thread.
#[derive(Default)]
struct Worker {
    cursor: Cursor,
    importer: Option<Importer>,
}

pub fn register(extension: sys::duckdb_v2_extension_handle, context: Context) -> Result<()> {
    let factory = context.factory()?;
    let function = Owned(get!(duckdb_v2_table_function_create(factory))?);
    call!(duckdb_v2_table_function_set_name(function.0, &view(NAME)))?;
    arguments::declare(get!(duckdb_v2_table_function_get_signature(function.0))?, context)?;
    call!(duckdb_v2_table_function_set_projection_pushdown(function.0, true))?;
    call!(duckdb_v2_table_function_set_bind_callback(function.0, Some(bind)))?;
    call!(duckdb_v2_table_function_set_filter_pushdown_callback(function.0, Some(push_filters)))?;
    call!(duckdb_v2_table_function_set_init_global_callback(function.0, Some(start_scan)))?;
    call!(duckdb_v2_table_function_set_init_local_callback(function.0, Some(start_worker)))?;
    call!(duckdb_v2_table_function_set_exec_callback(function.0, Some(fill_chunk)))?;
    call!(duckdb_v2_table_function_set_partition_data_callback(function.0, Some(tell_order)))?;
    call!(duckdb_v2_table_function_set_progress_callback(function.0, Some(tell_progress)))?;
    call!(duckdb_v2_extension_register_table_function(extension, function.0))
}

extern "C" fn bind(
    info: sys::duckdb_v2_function_bind_info_handle,
    result: sys::duckdb_v2_table_function_bind_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let context = Context(context);
        let source = arguments::open(info, context)?;
        let schema = source.schema()?;
        importer_of_all(context, &schema)?.declare_columns(result)?;
        let rows = source.num_rows()?;
        call!(duckdb_v2_table_function_bind_set_cardinality(result, rows, true))?;
        let mut bound = opaque(Bound { source, schema, filter: Mutex::default() });
        call!(duckdb_v2_function_bind_set_bind_data(info, &mut bound))
    });
}

/// DuckDB's own error doesn't name the column whose type it lacks.
fn importer_of_all(context: Context, schema: &Schema) -> Result<Importer> {
    Importer::new(context, schema, 0).or_else(|error| {
        for field in schema.fields() {
            let alone = Importer::new(context, &Schema::new([field.clone()]), 0);
            alone.map_err(|error| error.within(format!("column {:?}", field.name())))?;
        }
        Err(error)
    })
}

/// It accepts none of the filters, so DuckDB tests the rows again. The optimizer copies and compares scans
/// by their arguments alone: it would lose an accepted filter, or take two scans with different ones for
/// the same.
extern "C" fn push_filters(
    info: sys::duckdb_v2_table_function_filter_pushdown_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let bound: &Bound =
            state(get!(duckdb_v2_table_function_filter_pushdown_get_bind_data(info))?)?;
        *lock(&bound.filter) = filters::conjunction(&Expression::offered(info)?, &bound.schema);
        Ok(())
    });
}

extern "C" fn start_scan(
    info: sys::duckdb_v2_table_function_init_global_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let bound: &Bound = state(get!(duckdb_v2_table_function_init_global_get_bind_data(info))?)?;
        // The settings may have changed since a prepared statement was bound.
        Context(context).permitted_path(".")?;
        let mut columns = Vec::new();
        for index in 0..get!(duckdb_v2_table_function_init_global_get_column_count(info))? {
            let position =
                get!(duckdb_v2_table_function_init_global_get_column_index(info, index))?;
            columns.push(position as usize);
        }
        let filter = lock(&bound.filter).clone();
        let queries = Queries::new(&bound.schema, columns, filter)?;
        let scan = Scan::new(&bound.source, queries, Context(context).threads()?)?;
        let threads = scan.num_splits().max(1) as u64;
        call!(duckdb_v2_table_function_init_global_set_max_threads(info, threads))?;
        let mut scan = opaque(scan);
        call!(duckdb_v2_table_function_init_global_set_global_state(info, &mut scan))
    });
}

extern "C" fn start_worker(
    info: sys::duckdb_v2_table_function_init_local_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let mut worker = opaque(Mutex::new(Worker::default()));
        call!(duckdb_v2_table_function_init_local_set_local_state(info, &mut worker))
    });
}

/// A chunk that stays empty ends the thread's part of the scan.
extern "C" fn fill_chunk(
    info: sys::duckdb_v2_table_function_exec_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let scan: &Scan = state(get!(duckdb_v2_table_function_exec_get_global_state(info))?)?;
        let worker: &Mutex<Worker> =
            state(get!(duckdb_v2_table_function_exec_get_local_state(info))?)?;
        let output = get!(duckdb_v2_table_function_exec_get_output_chunk(info))?;
        lock(worker).fill(output, scan, Context(context))
    });
}

impl Worker {
    fn fill(
        &mut self,
        output: sys::duckdb_v2_data_chunk_handle,
        scan: &Scan,
        context: Context,
    ) -> Result<()> {
        loop {
            if let Some(importer) = &mut self.importer
                && importer.fill(output)?
            {
                return Ok(());
            }
            let Some(batch) = self.cursor.next_batch(scan)? else { return Ok(()) };
            let chunk_rows = get!(duckdb_v2_data_chunk_get_capacity(output))?;
            let importer = Importer::new(context, batch.schema_ref(), chunk_rows)?;
            self.importer.insert(importer).push(batch)?;
        }
    }
}

extern "C" fn tell_order(
    info: sys::duckdb_v2_table_function_partition_data_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let worker: &Mutex<Worker> =
            state(get!(duckdb_v2_table_function_partition_data_get_local_state(info))?)?;
        let split = lock(worker).cursor.split as u64;
        call!(duckdb_v2_table_function_partition_data_set_batch_index(info, split))
    });
}

extern "C" fn tell_progress(
    info: sys::duckdb_v2_table_function_progress_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: ErrorSlot,
) {
    report(error, || {
        let scan: &Scan = state(get!(duckdb_v2_table_function_progress_get_global_state(info))?)?;
        call!(duckdb_v2_table_function_progress_set_progress(info, scan.progress()))
    });
}
