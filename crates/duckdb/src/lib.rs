//! A DuckDB extension that reads and writes Bifolio files. `scripts/build-duckdb` makes it loadable.

mod api;
mod error;
mod read;
mod write;

use libduckdb_sys::v2 as sys;

use crate::api::{Context, report};

// Decoding is quick next to the first touch of fresh memory, so freed memory has to be reused.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Registers the extension's functions. DuckDB calls it on `LOAD`.
///
/// # Safety
///
/// `input` comes from the version of DuckDB that the bindings are for, which the file's footer sees to.
#[expect(unsafe_code, reason = "DuckDB finds it by its name")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bifolio_init_c_api_v2(input: *mut sys::duckdb_v2_extension_input) {
    // SAFETY: the caller's promise.
    let input = unsafe { &*input };
    // SAFETY: the caller's promise.
    let is_ready =
        unsafe { sys::duckdb_rs_extension_api_v2_init(input, env!("CARGO_PKG_VERSION")) };
    // Without its functions there is no way to report anything, and DuckDB knows why they are missing.
    if is_ready != Ok(true) {
        return;
    }
    report(input.err, || {
        let context = Context(input.context);
        read::register_function(input.extension, context)?;
        read::register_replacement(input.extension, context)?;
        write::register(input.extension, context)
    });
}
