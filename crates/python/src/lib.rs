//! The native part of the `bifolio` Python package. `bifolio/_native.pyi` has its types.

mod allocator;
mod arguments;
mod batch_function;
mod dataset;
mod engines;
mod epoch;
mod errors;
mod exclusive;
mod file;
mod file_object;
mod filter;
mod fork;
mod handle;
mod interrupt;
mod partitions;
mod place;
mod preload;
mod pyarrow;
mod readable;
mod reader;
mod receipt;
mod recover;
mod repair;
mod reports;
mod scan;
mod selection;
mod source;
mod store;
mod store_arguments;
mod table;
mod writer;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::dataset::Dataset;
    #[pymodule_export]
    use crate::engines::{ipc_metadata, plain};
    #[pymodule_export]
    use crate::epoch::Epoch;
    #[pymodule_export]
    use crate::file::File;
    #[pymodule_export]
    use crate::readable::Readable;
    #[pymodule_export]
    use crate::receipt::Receipt;
    #[pymodule_export]
    use crate::recover::recover;
    #[pymodule_export]
    use crate::repair::repair;
    #[pymodule_export]
    use crate::reports::{Damage, IoStats};
    #[pymodule_export]
    use crate::store::Store;
    #[pymodule_export]
    use crate::table::Table;
    #[pymodule_export]
    use crate::writer::Writer;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::allocator::create_reserve();
        crate::preload::preload(module.py())?;
        crate::fork::watch(module.py())
    }
}
