#![no_main]
#![allow(missing_docs)]

libfuzzer_sys::fuzz_target!(|input: &[u8]| bifolio_fuzz::fuzzing::recovery::check(input));
