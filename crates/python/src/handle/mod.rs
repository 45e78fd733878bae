//! What is open, in a form that follows its user into other processes.

mod dataset;
mod file;
mod settings;
mod table;

pub use dataset::DatasetHandle;
pub use file::{FileHandle, FileSource};
pub use settings::Settings;
pub use table::{Origin, TableHandle};
