//! Tests that drive the real binary over stdio, each in a scratch home.

mod agentkit;
mod agents;
mod append;
mod bobbit;
mod bundle;
mod claude_code;
mod cleveragents;
mod codex;
mod gemini_cli;
mod import_faults;
mod layers;
mod opencode;
mod pi;
mod protocol;
mod recorded;
mod redact;
mod reimport;
mod replay;
mod replay_rules;
mod sessions;
mod share;
mod store;
mod support;
mod switch;
mod transport;
mod window;
