//! Arrow's batches as DuckDB's chunks, by DuckDB's own import.

use std::ptr;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use bifolio_ffi::{export_batch, export_schema};
use libduckdb_sys::v2 as sys;

use super::call::{call, get};
use super::context::Context;
use super::owned::Owned;
use crate::error::Result;

pub struct Importer(Owned<sys::duckdb_v2_arrow_importer_handle>);

impl Importer {
    /// It makes chunks of at most that many rows.
    pub fn new(context: Context, schema: &Schema, chunk_rows: u64) -> Result<Self> {
        let mut exported = export_schema(schema)?;
        let exported = (&raw mut exported).cast();
        let handle = get!(duckdb_v2_arrow_importer_create(context.0, exported, chunk_rows))?;
        Ok(Self(Owned(handle)))
    }

    /// Declares its columns as those of a table function.
    pub fn declare_columns(
        &self,
        function: sys::duckdb_v2_table_function_bind_info_handle,
    ) -> Result<()> {
        let schema = Owned(get!(duckdb_v2_arrow_importer_get_schema(self.0.0))?);
        for index in 0..get!(duckdb_v2_schema_get_count(schema.0))? {
            let mut name = sys::duckdb_v2_str { ptr: ptr::null(), len: 0 };
            let column_type = get!(duckdb_v2_schema_get_field(schema.0, index, &mut name))?;
            call!(duckdb_v2_table_function_bind_add_result_column(function, &name, column_type))?;
        }
        Ok(())
    }

    /// Starts on another batch, once the last one is used up.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let mut exported = export_batch(batch);
        let exported = (&raw mut exported).cast();
        let (takes_ownership, ends_with_short_chunk) = (true, true);
        call!(duckdb_v2_arrow_importer_append(
            self.0.0,
            exported,
            takes_ownership,
            ends_with_short_chunk
        ))
    }

    /// Makes `output` share the batch's next rows. Returns whether there were any.
    pub fn fill(&mut self, output: sys::duckdb_v2_data_chunk_handle) -> Result<bool> {
        let chunk = Owned(get!(duckdb_v2_arrow_importer_next_chunk(self.0.0))?);
        if chunk.0.is_null() {
            return Ok(false);
        }
        for index in 0..get!(duckdb_v2_data_chunk_get_vector_count(output))? {
            let source = get!(duckdb_v2_data_chunk_get_vector(chunk.0, index))?;
            let target = get!(duckdb_v2_data_chunk_get_vector(output, index))?;
            call!(duckdb_v2_vector_reference(target, source))?;
        }
        Ok(true)
    }
}
