//! Where the agents on this machine keep their sessions, which their own environment variables can change.

use std::path::{Path, PathBuf};

use super::Format;
use crate::model::error::{Error, Result};

pub struct Agent {
    pub format: Format,
    /// The name of that format.
    pub name: &'static str,
    /// The name of its executable.
    pub program: &'static str,
    variable: &'static str,
    /// The folder below a home that the variable moves. If it is empty, the variable names another home.
    moves: &'static str,
    /// The folders or the database that hold its sessions, below a home.
    places: &'static [&'static str],
    /// For an agent that takes sessions in with a command of its own: the folder that an export puts them
    /// in, and a tidier one for a home that is in use.
    inbox: Option<(&'static str, &'static str)>,
}

pub static AGENTS: [Agent; 5] = [
    Agent {
        format: Format::ClaudeCode,
        name: "claude-code",
        program: "claude",
        variable: "CLAUDE_CONFIG_DIR",
        moves: ".claude",
        places: &[".claude/projects"],
        inbox: None,
    },
    Agent {
        format: Format::Codex,
        name: "codex",
        program: "codex",
        variable: "CODEX_HOME",
        moves: ".codex",
        places: &[".codex/sessions", ".codex/archived_sessions"],
        inbox: None,
    },
    Agent {
        format: Format::Pi,
        name: "pi",
        program: "pi",
        variable: "PI_CODING_AGENT_DIR",
        moves: ".pi/agent",
        places: &[".pi/agent/sessions"],
        inbox: None,
    },
    Agent {
        format: Format::GeminiCli,
        name: "gemini-cli",
        program: "gemini",
        variable: "GEMINI_CLI_HOME",
        moves: "",
        places: &[".gemini/tmp"],
        inbox: None,
    },
    Agent {
        format: Format::Opencode,
        name: "opencode",
        program: "opencode",
        variable: "XDG_DATA_HOME",
        moves: ".local/share",
        places: &[".local/share/opencode/opencode.db"],
        inbox: Some(("export", ".local/share/opencode/from-threadkeep")),
    },
];

impl Agent {
    /// The agent whose format or executable has this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        AGENTS.iter().find(|agent| agent.program == name || agent.name == name)
    }

    pub fn has_inbox(&self) -> bool {
        self.inbox.is_some()
    }

    /// The agent's home, as this process's environment has it.
    pub fn home(&self) -> Result<AgentHome> {
        let user = std::env::home_dir().ok_or_else(|| Error::not_found("there is no home folder; set HOME"))?;
        let named = std::env::var_os(self.variable).filter(|value| !value.is_empty()).map(PathBuf::from);
        let named = named.map(|path| path.strip_prefix("~").map_or(path.clone(), |below| user.join(below)));
        let named = named.map(std::path::absolute).transpose();
        let mut home = AgentHome::at(user);
        match named.map_err(|error| Error::not_found(format!("{}: {error}", self.variable)))? {
            Some(root) if self.moves.is_empty() => home.root = root,
            folder => home.moved.extend(folder.map(|folder| (self.moves, folder))),
        }
        let inbox = self.inbox.map(|(plain, tidy)| (plain, home.locate(tidy)));
        home.moved.extend(inbox);
        Ok(home)
    }

    /// Where its sessions are, if it has any.
    pub fn places(&self) -> Result<Vec<PathBuf>> {
        let home = self.home()?;
        Ok(self.places.iter().map(|place| home.locate(place)).collect())
    }
}

/// A home folder, parts of which may lie elsewhere.
#[derive(Clone)]
pub struct AgentHome {
    root: PathBuf,
    moved: Vec<(&'static str, PathBuf)>,
}

impl AgentHome {
    pub fn at(root: PathBuf) -> Self {
        Self { root, moved: Vec::new() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn locate(&self, below_home: &str) -> PathBuf {
        let moved =
            self.moved.iter().find_map(|(from, to)| Some(to.join(Path::new(below_home).strip_prefix(from).ok()?)));
        moved.unwrap_or_else(|| self.root.join(below_home))
    }
}
