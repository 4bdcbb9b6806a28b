//! opencode's database, starting from the tables of version 2.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| threadkeep_fuzz::import_database("opencode", bytes));
