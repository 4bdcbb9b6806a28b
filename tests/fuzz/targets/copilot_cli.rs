#![no_main]

threadkeep_fuzz::importer!("copilot-cli");
