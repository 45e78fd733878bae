//! Compaction, vacuum and verification. Any process may run them, beside any others.

mod background;
mod compact;
mod needed;
mod rewrite;
mod vacuum;
mod verify;

pub use background::Compactor;
pub use compact::{Compaction, Effort, compact};
pub use needed::Needed;
pub use rewrite::Rewriter;
pub use vacuum::{Vacuum, vacuum};
pub use verify::{Problem, verify};
