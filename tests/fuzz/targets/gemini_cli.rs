#![no_main]

threadkeep_fuzz::importer!("gemini-cli");
