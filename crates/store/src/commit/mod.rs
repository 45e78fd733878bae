//! The commits that any process can make beside the streaming writer.

mod bulk;
mod replace;
mod stage;
mod swap;
mod tables;
mod tokens;

pub use bulk::StagedFiles;
pub use replace::ReplaceOptions;
pub use swap::Swap;
pub use tables::{Defaults, TableOptions, check_name, widen};
