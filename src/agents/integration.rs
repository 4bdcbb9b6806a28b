//! Describes what `threadkeep setup` puts into each agent's settings. The module `install` does the editing.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::AgentHome;

/// The name of our MCP server in every agent.
pub const SERVER_NAME: &str = "threadkeep";

/// What a hook prints to tell most agents that they should simply go on.
pub const EMPTY_REPLY: &str = "{}\n";

/// An `Integration::obstacle` for agents whose `settings` file can have `"disableAllHooks": true`.
pub fn disabled_by_setting(home: &AgentHome, settings: &str) -> Option<String> {
    let is_disabled = home.json_setting(settings, "/disableAllHooks")? == true;
    is_disabled.then(|| "`disableAllHooks` in its settings.json turns the hook off".to_owned())
}

/// One of an agent's files that setup changes or creates.
pub struct ConfigFile {
    pub path: PathBuf,
    pub content: Content,
    /// Whether this machine needs it. If not, setup takes out what it has put there before.
    pub is_needed: fn(&AgentHome) -> bool,
}

impl ConfigFile {
    pub fn new(path: PathBuf, content: Content) -> Self {
        Self { path, content, is_needed: |_| true }
    }

    pub fn only_if(self, is_needed: fn(&AgentHome) -> bool) -> Self {
        Self { is_needed, ..self }
    }
}

/// What setup puts into a file.
pub enum Content {
    /// Entries among the user's own, in JSON with or without comments.
    Json(Vec<ConfigEntry>),
    Toml(Vec<ConfigEntry>),
    /// A plugin of ours, in JavaScript. Its line `const COMMAND = [];` is given the command.
    Script(Purpose, &'static str),
    /// Lines at the end of a text file.
    Lines(Purpose, &'static str),
}

/// One thing that setup adds to a settings file. `table` and `list` are JSON pointers, such as `/permissions/allow`.
pub enum ConfigEntry {
    /// A hook at `hooks.EVENT[].hooks[].command`, as Claude Code and several others have it. `defaults` are further
    /// fields, which setup writes only when it first adds the hook.
    Hook { event: &'static str, defaults: Vec<(&'static str, Value)> },
    /// Our MCP server, as a member of `table`. Setup writes `defaults` only once, so the user's changes to them stay.
    Server { table: &'static str, spelling: CommandSpelling, defaults: Vec<(&'static str, Value)> },
    /// An item of `list` that lets the model call the server's tools.
    Permission { list: &'static str, item: &'static str },
}

/// How an agent's settings give the command of an MCP server.
#[derive(Clone, Copy)]
pub enum CommandSpelling {
    /// `command` is the program, and `args` is a list.
    ProgramAndArgs,
    /// `command` is a list of all words.
    OneList,
}

/// Why setup changes a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    Hook,
    Server,
    Permission,
    /// It keeps the hook from delaying the agent's start where there is no network.
    OfflineStart,
}

impl Content {
    pub fn purposes(&self) -> Vec<Purpose> {
        let of_entry = |entry: &ConfigEntry| match entry {
            ConfigEntry::Hook { .. } => Purpose::Hook,
            ConfigEntry::Server { .. } => Purpose::Server,
            ConfigEntry::Permission { .. } => Purpose::Permission,
        };
        match self {
            Self::Json(entries) | Self::Toml(entries) => entries.iter().map(of_entry).collect(),
            Self::Script(purpose, _) | Self::Lines(purpose, _) => vec![*purpose],
        }
    }
}

/// How an agent starts Threadkeep. The paths are absolute, as the agent has another folder and environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Invocation {
    pub program: String,
    pub database: String,
    pub settings: Option<String>,
}

impl Invocation {
    pub fn of_hook(&self, agent: &str) -> Vec<String> {
        self.words(&["hook", agent])
    }

    pub fn of_server(&self) -> Vec<String> {
        self.words(&["mcp"])
    }

    fn words(&self, subcommand: &[&str]) -> Vec<String> {
        let settings = self.settings.iter().flat_map(|settings| ["--config", settings.as_str()]);
        let words = [&[self.program.as_str()], subcommand, &["--db", self.database.as_str()]].concat();
        words.into_iter().chain(settings).map(str::to_owned).collect()
    }

    /// Finds `<program> <subcommand> --db <database> [--config <settings>]` among `words`. The program may have any
    /// name, and the user may have put other words around it.
    pub fn find(words: &[String], subcommand: &[&str]) -> Option<Self> {
        let is_subcommand_at = |index: usize| words[index..].iter().take(subcommand.len()).eq(subcommand.iter());
        let start = (1..words.len()).find(|&index| is_subcommand_at(index))?;
        let [flag, database, rest @ ..] = &words[start + subcommand.len()..] else { return None };
        let settings = match rest {
            [flag, settings, ..] if flag == "--config" => Some(settings.clone()),
            _ => None,
        };
        (flag == "--db").then(|| Self { program: words[start - 1].clone(), database: database.clone(), settings })
    }
}

/// Our hook as an agent's file has it.
pub struct InstalledHook {
    pub path: PathBuf,
    pub invocation: Invocation,
    /// Where a settings file lists the hook. `None` if the hook is a script.
    pub listed: Option<ListedHook>,
}

/// One of the hooks that a settings file lists for an event.
pub struct ListedHook {
    pub group: usize,
    pub index: usize,
    pub fields: Value,
}

impl ListedHook {
    pub fn command(&self) -> &str {
        self.fields["command"].as_str().unwrap_or_default()
    }
}
