//! The database of Cursor's editor.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| threadkeep_fuzz::import_database("cursor", bytes));
