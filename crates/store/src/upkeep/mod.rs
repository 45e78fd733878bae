//! Compaction, vacuum and verification. Any process may run them, beside any others.

mod compact;
mod vacuum;
mod verify;

pub use compact::{Compaction, compact};
pub use vacuum::{Vacuum, vacuum};
pub use verify::{Problem, verify};
