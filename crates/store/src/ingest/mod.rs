//! The streaming writer: append -> queue -> log -> active block -> pending blocks -> files and a commit.
//!
//! Each stage is a type with a step that does a bounded amount of work, and holds no lock while it calls
//! the storage. Threads of the [`Writer`] run the steps, or else the simulation does.

mod epoch;
mod flush;
mod group;
mod queue;
mod receipt;
mod streams;
mod writer;

pub use flush::Scope;
pub use queue::Held;
pub use receipt::Receipt;
pub use writer::{Stats, Writer};
