//! JSON whose rows are objects, one after another or in an array.

mod columns;
mod cutter;
mod values;

pub use columns::{columns, survey};
pub use cutter::{Cutter, is_at_start_of};

/// Python writes NaN and Infinity bare.
fn parser(text: &str) -> jiter::Jiter<'_> {
    jiter::Jiter::new(text.as_bytes()).with_allow_inf_nan()
}
