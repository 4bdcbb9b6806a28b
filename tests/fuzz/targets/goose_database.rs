//! goose's database.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| threadkeep_fuzz::import_database("goose", bytes));
