#![no_main]
#![allow(missing_docs)]

use std::ffi::OsString;

fn run(arguments: Vec<OsString>) -> u8 {
    bifolio_cli::run(["bifolio".into()].into_iter().chain(arguments))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| bifolio_fuzz::text::check(input, run));
