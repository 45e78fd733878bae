//! The tests of the public API, in one binary to keep linking quick.
#![allow(clippy::unwrap_used, clippy::panic, reason = "the helpers of tests may fail as tests do")]

mod checkpoints;
mod concat;
mod damage;
mod datasets;
mod determinism;
mod errors;
#[cfg(feature = "sql")]
mod filters;
mod forge;
mod fuzzing;
mod generate;
mod golden;
mod hostile;
mod hostile_encodings;
mod identity;
mod interrupts;
mod key_index;
mod layout;
mod logical;
mod lookups;
mod queries;
mod recovery;
mod relations;
#[cfg(feature = "object-store")]
mod remote;
mod replay;
mod round_trip;
mod schemas;
mod sizes;
mod statistics;
mod support;
