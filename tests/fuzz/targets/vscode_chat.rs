#![no_main]

threadkeep_fuzz::importer!("vscode-chat");
