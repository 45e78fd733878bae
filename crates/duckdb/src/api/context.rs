//! The connection that a callback runs for.

use std::ffi::c_void;
use std::ptr;

use libduckdb_sys::v2 as sys;

use super::call::{ErrorSlot, call, get, text_of, view};
use super::owned::Owned;
use super::value::Value;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub struct Context(pub sys::duckdb_v2_context_handle);

impl Context {
    pub fn factory(self) -> Result<sys::duckdb_v2_factory_handle> {
        get!(duckdb_v2_context_get_factory(self.0))
    }

    fn setting(self, name: &str) -> Result<Value> {
        let config = get!(duckdb_v2_context_get_config(self.0))?;
        let mut value = ptr::null_mut();
        get!(duckdb_v2_config_get_option_value(config, &view(name), &mut value))?;
        Ok(Value::new(value))
    }

    pub fn threads(self) -> Result<usize> {
        Ok(self.setting("threads")?.integer()?.try_into().unwrap_or(1))
    }

    /// A type as SQL spells it.
    pub fn logical_type(self, name: &str) -> Result<Owned<sys::duckdb_v2_logical_type_handle>> {
        let factory = self.factory()?;
        get!(duckdb_v2_factory_create_type_from_text(factory, &view(name))).map(Owned)
    }

    /// The path with its `~` expanded, unless DuckDB's settings forbid it. Bifolio does its own I/O, which
    /// would otherwise get round them.
    pub fn permitted_path(self, path: &str) -> Result<String> {
        if !self.setting("enable_external_access")?.boolean()? {
            return Err(Error::forbidden(
                "Bifolio opens nothing while enable_external_access is off",
            ));
        }
        let files = get!(duckdb_v2_context_get_file_system(self.0))?;
        let is_url = path.contains("://");
        // This fails if the local file system is disabled, which the setting itself doesn't show. A URL
        // may lead there too.
        get!(duckdb_v2_file_system_path_exists(files, &view(if is_url { "." } else { path })))?;
        if is_url {
            return Ok(path.into());
        }
        let mut expanded = String::new();
        let target = (&raw mut expanded).cast();
        call!(duckdb_v2_file_system_path_expand(files, &view(path), Some(keep_text), target))?;
        Ok(expanded)
    }
}

unsafe extern "C" fn keep_text(text: *const sys::duckdb_v2_str, target: *mut c_void, _: ErrorSlot) {
    // SAFETY: DuckDB passes its text, and the string that it was given with this function.
    unsafe { *target.cast::<String>() = text_of(*text) };
}
