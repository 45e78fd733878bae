//! The table function `read_bifolio`, and `FROM 'file.bfo'`, which stands for a call of it.

mod arguments;
mod dictionaries;
mod filters;
mod function;
mod literals;
mod replacement;
mod sampling;
mod scan;
mod source;

pub use function::register as register_function;
pub use replacement::register as register_replacement;
