//! The bundle reader, on bytes as they come.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| threadkeep_fuzz::read_bundle(bytes));
