//! DuckDB's rows as Arrow's batches, by DuckDB's own export.

use std::ptr;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_schema::{DataType, SchemaRef};
use bifolio_ffi::{Validator, import_batch, import_schema};
use libduckdb_sys::v2 as sys;

use super::call::{call, get, view};
use super::context::Context;
use super::owned::Owned;
use crate::error::Result;

pub struct Column {
    pub name: String,
    pub logical_type: Owned<sys::duckdb_v2_logical_type_handle>,
}

// SAFETY: a type is never changed.
unsafe impl Sync for Column {}

pub struct Exporter {
    handle: Owned<sys::duckdb_v2_arrow_exporter_handle>,
    /// Room for the rows that are on their way.
    chunk: Owned<sys::duckdb_v2_data_chunk_handle>,
    pub schema: SchemaRef,
}

impl Exporter {
    pub fn new(context: Context, columns: &[Column]) -> Result<Self> {
        let names = Vec::from_iter(columns.iter().map(|column| view(&column.name)));
        let types = Vec::from_iter(columns.iter().map(|column| column.logical_type.0));
        let (names, types, count) = (names.as_ptr(), types.as_ptr(), columns.len() as u64);
        let batch_for_each_chunk = 0;
        let handle = get!(duckdb_v2_arrow_exporter_create(
            context.0,
            types,
            names,
            count,
            batch_for_each_chunk
        ))?;
        let handle = Owned(handle);
        let factory = context.factory()?;
        let chunk = Owned(get!(duckdb_v2_data_chunk_create(factory, types, count))?);
        let mut schema = FFI_ArrowSchema::empty();
        call!(duckdb_v2_arrow_exporter_get_schema(handle.0, ptr::from_mut(&mut schema).cast()))?;
        Ok(Self { handle, chunk, schema: Arc::new(import_schema(&schema)?) })
    }

    pub fn batches(
        mut self,
        rows: &Owned<sys::duckdb_v2_column_data_collection_handle>,
    ) -> Result<Vec<RecordBatch>> {
        let shared =
            Owned(get!(duckdb_v2_column_data_collection_shared_scan_state_create(rows.0))?);
        let worker =
            Owned(get!(duckdb_v2_column_data_collection_worker_scan_state_create(rows.0))?);
        let mut batches = Vec::new();
        while get!(duckdb_v2_column_data_collection_scan(rows.0, shared.0, worker.0, self.chunk.0))?
        {
            batches.extend(self.export_chunk()?);
        }
        Ok(batches)
    }

    fn export_chunk(&mut self) -> Result<Option<RecordBatch>> {
        let (takes_ownership, flushes) = (false, true);
        call!(duckdb_v2_arrow_exporter_append(
            self.handle.0,
            &mut self.chunk.0,
            takes_ownership,
            flushes
        ))?;
        let mut array = FFI_ArrowArray::empty();
        call!(duckdb_v2_arrow_exporter_next_array(
            self.handle.0,
            ptr::from_mut(&mut array).cast()
        ))?;
        if array.is_released() {
            return Ok(None);
        }
        let data_type = DataType::Struct(self.schema.fields().clone());
        // SAFETY: the exporter's arrays are of its schema.
        let data = unsafe { from_ffi_and_data_type(array, data_type) }?;
        Ok(Some(import_batch(data, self.schema.clone(), &mut Validator::default())?))
    }
}
