//! The hook and the MCP server in goose, as a plugin of ours.

use super::{Goose, PLUGINS, SETTINGS};
use crate::agents::integration::{CommandSpelling, ConfigEntry, ConfigFile, Content, SERVER_NAME};
use crate::agents::{AgentHome, Integration};

impl Integration for Goose {
    fn own_folder(&self) -> &'static str {
        SETTINGS
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        let file = |name: &str, entry| {
            ConfigFile::new(home.locate(&format!("{PLUGINS}/{SERVER_NAME}/{name}")), Content::Json(vec![entry]))
        };
        let server = ConfigEntry::Server {
            table: "/mcpServers",
            spelling: CommandSpelling::ProgramAndArgs,
            defaults: Vec::new(),
        };
        vec![
            // On Windows our command is for PowerShell, and goose gives it to `sh`.
            file("hooks/hooks.json", ConfigEntry::Hook { event: "Stop", defaults: Vec::new() })
                .only_if(|_| !cfg!(windows)),
            file(".mcp.json", server),
        ]
    }

    /// It takes an object without a decision for a failure.
    fn empty_reply(&self) -> &'static str {
        ""
    }
}
