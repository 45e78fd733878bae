//! The functions that read.

use std::ffi::c_char;
use std::{ptr, slice};

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use bifolio::{Dataset, Query};
use bifolio_ffi::{catch_panic, export_schema};

use crate::arguments::{borrowed, null_argument, optional_text, output, text, texts};
use crate::error::{BifolioStatus, Result, status_of};
use crate::options;
use crate::output::stream;

/// An open file or dataset. Any number of threads may use one at once.
pub struct BifolioReader(Dataset);

/// Opens a file, a folder or a glob, by its path or its URL. Close the reader with `bifolio_close`.
/// On failure, `*out` is set to NULL.
///
/// # Safety
///
/// `options` is NULL, or a list of "key=value" strings that ends with NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bifolio_open(
    path: *const c_char,
    options: *const *const c_char,
    out: *mut *mut BifolioReader,
) -> BifolioStatus {
    status_of(|| {
        // SAFETY: the caller's promise.
        let out = unsafe { output(out) }?.write(ptr::null_mut());
        // SAFETY: the caller's promise.
        let (path, options) = unsafe { (text("path", path)?, texts("options", options)?) };
        let (location, options) = options::for_reading(path, &options.unwrap_or_default())?;
        let dataset = Dataset::open(location, options)?;
        // A single file fails here if it is damaged. Of many, a filter may leave most unopened.
        if dataset.files().len() == 1 {
            dataset.num_rows()?;
        }
        *out = Box::into_raw(Box::new(BifolioReader(dataset)));
        Ok(())
    })
}

/// Frees a reader. Its streams, schemas and arrays stay valid until they are released.
///
/// # Safety
///
/// `reader` is NULL, or is open and not in use on another thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bifolio_close(reader: *mut BifolioReader) {
    if !reader.is_null() {
        // SAFETY: `bifolio_open` made it from a box.
        let reader = unsafe { Box::from_raw(reader) };
        _ = catch_panic(|| drop(reader));
    }
}

/// Gives the schema, as a struct of the columns. The caller releases it.
///
/// # Safety
///
/// `reader` is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bifolio_schema(
    reader: *const BifolioReader,
    out: *mut FFI_ArrowSchema,
) -> BifolioStatus {
    status_of(|| {
        // SAFETY: the caller's promise.
        let (reader, out) = unsafe { (borrowed("reader", reader)?, output(out)?) };
        let schema = reader.0.schema()?;
        out.write(export_schema(&schema)?);
        Ok(())
    })
}

/// Gives the number of rows.
///
/// # Safety
///
/// `reader` is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bifolio_num_rows(
    reader: *const BifolioReader,
    out: *mut u64,
) -> BifolioStatus {
    status_of(|| {
        // SAFETY: the caller's promise.
        let (reader, out) = unsafe { (borrowed("reader", reader)?, output(out)?) };
        out.write(reader.0.num_rows()?);
        Ok(())
    })
}

/// Starts to read the rows for which `filter` is true, in order. The filter is the text of a SQL WHERE
/// clause, or NULL for all rows. The options are `limit` and `batch_size`, in rows. The caller releases the
/// stream.
///
/// # Safety
///
/// `reader` is open. `columns` is a list of names that ends with NULL, or is NULL for all columns.
/// `options` is as for `bifolio_open`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bifolio_scan(
    reader: *const BifolioReader,
    columns: *const *const c_char,
    filter: *const c_char,
    options: *const *const c_char,
    out: *mut FFI_ArrowArrayStream,
) -> BifolioStatus {
    status_of(|| {
        // SAFETY: the caller's promise.
        let (reader, out) = unsafe { (borrowed("reader", reader)?, output(out)?) };
        // SAFETY: the caller's promise.
        let mut query = unsafe { query_of(columns, options) }?;
        // SAFETY: the caller's promise.
        if let Some(filter) = unsafe { optional_text("filter", filter) }? {
            query = query.filter(filter.parse()?);
        }
        out.write(stream(reader.0.scan(query)?));
        Ok(())
    })
}

/// Reads rows by their numbers, which start at 0, in the given order and with any repeats. The caller
/// releases the stream.
///
/// # Safety
///
/// `reader` is open, `columns` and `options` are as for `bifolio_scan`, and `rows` has `count` numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bifolio_take(
    reader: *const BifolioReader,
    columns: *const *const c_char,
    rows: *const u64,
    count: usize,
    options: *const *const c_char,
    out: *mut FFI_ArrowArrayStream,
) -> BifolioStatus {
    status_of(|| {
        // SAFETY: the caller's promise.
        let (reader, out) = unsafe { (borrowed("reader", reader)?, output(out)?) };
        // SAFETY: the caller's promise.
        let query = unsafe { query_of(columns, options) }?;
        let rows = match count {
            0 => &[],
            _ if rows.is_null() => return Err(null_argument("rows")),
            // SAFETY: the caller's promise.
            _ => unsafe { slice::from_raw_parts(rows, count) },
        };
        out.write(stream(reader.0.scan(query.take(rows.iter().copied()))?));
        Ok(())
    })
}

/// # Safety
///
/// Each is a list of strings that ends with NULL, or is NULL.
unsafe fn query_of(columns: *const *const c_char, options: *const *const c_char) -> Result<Query> {
    // SAFETY: the caller's promise.
    let (columns, options) = unsafe { (texts("columns", columns)?, texts("options", options)?) };
    let query = columns.map_or_else(Query::new, |columns| Query::new().columns(columns));
    options::for_query(query, &options.unwrap_or_default())
}
