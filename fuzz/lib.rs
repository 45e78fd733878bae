//! The checks of the fuzz targets, which live with the tests so that those can replay findings.
#![allow(dead_code, missing_docs, clippy::unwrap_used, clippy::panic)]

#[path = "../tests/it/forge/mod.rs"]
mod forge;
#[path = "../tests/it/fuzzing/mod.rs"]
pub mod fuzzing;
#[path = "../tests/it/generate.rs"]
mod generate;
#[path = "../tests/it/logical.rs"]
mod logical;
#[path = "../crates/store/tests/it/mutation.rs"]
mod mutation;
#[path = "../crates/store/tests/it/fuzzing.rs"]
pub mod store;
#[path = "../tests/it/support.rs"]
mod support;
#[path = "../crates/cli/tests/commands/fuzzing.rs"]
pub mod text;
