#![no_main]

threadkeep_fuzz::importer!("cline");
