//! Handles that their receiver has to destroy.

use libduckdb_sys::v2 as sys;

pub trait Handle: Copy {
    const DESTROY: unsafe extern "C" fn(*mut Self) -> sys::DUCKDB_V2_ERROR;
}

pub struct Owned<H: Handle>(pub H);

// SAFETY: DuckDB's objects belong to no thread.
unsafe impl<H: Handle> Send for Owned<H> {}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: it is the handle's only owner.
        unsafe { H::DESTROY(&raw mut self.0) };
    }
}

macro_rules! handles {
    ($($handle:ident => $destroy:ident,)*) => {$(
        impl Handle for sys::$handle {
            const DESTROY: unsafe extern "C" fn(*mut Self) -> sys::DUCKDB_V2_ERROR = sys::$destroy;
        }
    )*};
}

handles! {
    duckdb_v2_arrow_exporter_handle => duckdb_v2_arrow_exporter_destroy,
    duckdb_v2_arrow_importer_handle => duckdb_v2_arrow_importer_destroy,
    duckdb_v2_column_data_collection_handle => duckdb_v2_column_data_collection_destroy,
    duckdb_v2_column_data_collection_shared_scan_state_handle => duckdb_v2_column_data_collection_shared_scan_state_destroy,
    duckdb_v2_column_data_collection_worker_scan_state_handle => duckdb_v2_column_data_collection_worker_scan_state_destroy,
    duckdb_v2_copy_function_handle => duckdb_v2_copy_function_destroy,
    duckdb_v2_data_chunk_handle => duckdb_v2_data_chunk_destroy,
    duckdb_v2_logical_type_handle => duckdb_v2_logical_type_destroy,
    duckdb_v2_qname_handle => duckdb_v2_qname_destroy,
    duckdb_v2_replacement_scan_handle => duckdb_v2_replacement_scan_destroy,
    duckdb_v2_schema_handle => duckdb_v2_schema_destroy,
    duckdb_v2_table_function_handle => duckdb_v2_table_function_destroy,
    duckdb_v2_value_handle => duckdb_v2_value_destroy,
}
