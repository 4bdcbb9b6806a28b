//! All that Threadkeep knows about each agent. Every agent has one folder here, and implements the trait [`Agent`].
//!
//! To add an agent, start with `agent.rs` and `kit`, which has the code that agents share. The other modules work for
//! all agents:
//!
//! - Finding sessions: `home` says where they are, `discover` searches there, and `identify` tells each file's format.
//! - Noticing changes: `inventory` compares files with an earlier state, and `changes` watches them.
//! - Resuming: `home_files` writes a session's files, and `executable` finds the agent's program.
//! - `threadkeep setup`: `integration` describes what to put into an agent's settings, and `install` edits them.
//! - Erasing a secret: `leaks` finds and masks it in the agents' own files.
//!
//! Nothing here touches the store, and no code outside this module names an agent.

mod agent;
pub mod boilerplate;
mod changes;
pub mod discover;
mod executable;
mod format;
mod format_changes;
pub mod format_words;
mod home;
mod home_files;
mod identify;
pub mod install;
pub mod integration;
mod inventory;
pub mod kit;
pub mod leaks;

mod agentkit;
mod atif;
mod bobbit;
mod claude_code;
mod cleveragents;
mod cline;
mod codex;
mod copilot_cli;
mod cursor;
mod gemini_cli;
mod goose;
mod opencode;
mod pi;
mod qwen_code;
mod sessions_table;
mod vscode_chat;

pub use agent::{Agent, Confidence, Integration, Program, TranscriptFile, TranscriptKey};
pub use changes::ChangeWatcher;
pub use executable::{command_for, find_executable, installed_major_version, installed_version, is_batch_file};
pub use format::Format;
pub use format_changes::FormatSigns;
pub use home::{AgentHome, Layout, Place};
pub use home_files::{HomeFiles, StagedFiles};
pub use inventory::Inventory;

/// Every agent, in the order in which they are shown and gather their files.
pub static AGENTS: &[&dyn Agent] = &[
    &claude_code::ClaudeCode,
    &codex::Codex,
    &pi::Pi,
    &gemini_cli::GeminiCli,
    &opencode::Opencode,
    &qwen_code::QwenCode,
    &copilot_cli::CopilotCli,
    &goose::Goose,
    &cline::Cline,
    &vscode_chat::VscodeChat,
    &cursor::Cursor,
    &agentkit::Agentkit,
    // bobbit takes over transcripts that pi has gathered, so it must come after pi.
    &bobbit::Bobbit,
    &cleveragents::Cleveragents,
    &sessions_table::SessionsTable,
    &atif::Atif,
];

/// Finds an agent by its name (`claude-code`) or by its executable's (`claude`).
pub fn named(name: &str) -> Option<&'static dyn Agent> {
    AGENTS.iter().copied().find(|agent| {
        let executable = agent.program().map(|program| program.executable());
        agent.name() == name || executable == Some(name)
    })
}

/// The agents in which a session can be resumed.
pub fn programs() -> impl Iterator<Item = &'static dyn Program> {
    AGENTS.iter().filter_map(|agent| agent.program())
}

/// The tools of all agents. A session that has been carried holds the calls of several.
pub fn tools() -> Vec<kit::Tool> {
    AGENTS.iter().flat_map(|agent| agent.tools()).copied().collect()
}
