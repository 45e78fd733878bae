//! Keeps a panic from reaching a caller in C, where it would end the process.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work`, and gives the message of its panic if it has one.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
        format!("an internal error in Bifolio: {}", message.unwrap_or("it has no message"))
    })
}
