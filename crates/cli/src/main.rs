//! The `bifolio` command.
#![forbid(unsafe_code)]

use std::process::ExitCode;

/// Decoding is quick next to the first touch of fresh memory, so freed memory has to be reused.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    bifolio_cli::run(std::env::args_os()).into()
}
