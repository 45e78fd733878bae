//! The commits that any process can make beside the streaming writer.

mod admit;
mod bulk;
mod once;
mod stage;
mod swap;
mod tokens;

pub use admit::{SHADOW, check_name, widen, widened};
pub use bulk::{StagedFiles, commit_staged, stage, stage_for};
pub use once::Once;
pub use stage::{stage_partitions, stage_readable};
pub use swap::Swap;
