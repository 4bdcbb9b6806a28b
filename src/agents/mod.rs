//! All that Threadkeep knows of each agent, in one folder for each, behind the trait [`Agent`].
//!
//! `discover` searches a path and asks every agent about each file. `kit` has the tools that agents share.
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
mod leaks_in_database;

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

pub use agent::{Agent, Confidence, Program, TranscriptFile, TranscriptKey};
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
    // It takes over transcripts that pi has gathered, so it has to follow pi.
    &bobbit::Bobbit,
    &cleveragents::Cleveragents,
    &sessions_table::SessionsTable,
    &atif::Atif,
];

/// The agent that has this name, or whose executable has.
pub fn named(name: &str) -> Option<&'static dyn Agent> {
    let has_name =
        |agent: &&dyn Agent| agent.name() == name || agent.program().is_some_and(|it| it.executable() == name);
    AGENTS.iter().copied().find(has_name)
}

/// The agents in which a session can be resumed.
pub fn programs() -> impl Iterator<Item = &'static dyn Program> {
    AGENTS.iter().filter_map(|agent| agent.program())
}

/// The tools of all agents. A session that has been carried holds the calls of several.
pub fn tools() -> Vec<kit::Tool> {
    AGENTS.iter().flat_map(|agent| agent.tools()).copied().collect()
}
