//! Tests that drive the real binary over stdio, each in a scratch home.

mod acp;
mod agentkit;
mod agents;
mod append;
mod backfill;
mod bobbit;
mod bundle;
mod changed_files;
mod claude_code;
mod cleveragents;
#[cfg(unix)]
mod cli;
mod codex;
mod cost;
mod editions;
mod faults;
mod gemini_cli;
mod hidden_history;
mod history;
mod import_faults;
mod layers;
mod limits;
mod live_turn;
mod model;
mod opencode;
mod opencode_2;
mod pi;
mod picker;
mod prompts;
mod protocol;
mod provider_data;
mod recorded;
mod redact;
mod reimport;
#[cfg(unix)]
mod released;
mod removal;
mod replay;
mod replay_rules;
mod reported;
mod reread;
mod resume;
mod search;
mod sessions;
mod sessions_table;
mod share;
mod source;
mod source_window;
mod store;
#[cfg_attr(not(unix), expect(dead_code, reason = "some of it serves tests that need Unix"))]
mod support;
mod switch;
mod switch_changes;
mod transport;
mod upkeep;
mod window;
