#![no_main]

threadkeep_fuzz::importer!("qwen-code");
