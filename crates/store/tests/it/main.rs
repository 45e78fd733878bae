//! The tests of the store's public API, with its real threads, in one binary to keep linking quick.
#![allow(clippy::unwrap_used, clippy::panic, reason = "the helpers of tests may fail as tests do")]

mod availability;
mod coalescing;
mod columns;
mod damage;
mod edits;
mod formats;
mod fuzzing;
mod golden;
mod golden_census;
mod golden_edits;
mod golden_upgraded;
mod limits;
mod memory;
mod mutation;
mod ownership;
mod partitions;
mod repairs;
mod scenarios;
mod schemas;
mod support;
mod upkeep;
mod versions;

// The file format's own generators, for arrays of every type.
#[allow(dead_code)]
#[path = "../../../../tests/it/generate.rs"]
mod generate;
#[path = "../../../../tests/it/logical.rs"]
mod logical;
