//! The native part of the `bifolio` Python package. `bifolio/_native.pyi` documents it.

mod arguments;
mod errors;
mod file;
mod pyarrow;
mod store;
mod table;
mod writer;

/// Decoding is quick next to the first touch of fresh memory, so freed memory has to be reused.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::file::{Damage, File, IoStats};
    #[pymodule_export]
    use crate::store::{Receipt, Store};
    #[pymodule_export]
    use crate::table::Table;
    #[pymodule_export]
    use crate::writer::Writer;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
