#![no_main]

threadkeep_fuzz::importer!("claude-code");
