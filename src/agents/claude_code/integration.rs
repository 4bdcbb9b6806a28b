//! The hook and the MCP server in Claude Code.

use serde_json::json;

use super::ClaudeCode;
use crate::agents::install::Shell;
use crate::agents::integration::{
    CommandSpelling, ConfigEntry, ConfigFile, Content, InstalledHook, disabled_by_setting,
};
use crate::agents::{AgentHome, Integration};

const FOLDER: &str = ".claude";
const SETTINGS: &str = ".claude/settings.json";

impl Integration for ClaudeCode {
    fn own_folder(&self) -> &'static str {
        FOLDER
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        let defaults = match Shell::OF_HOOKS {
            Shell::Posix => Vec::new(),
            // Without it the agent takes Git Bash, if that is installed.
            Shell::PowerShell => vec![("shell", json!("powershell"))],
        };
        let settings = vec![
            ConfigEntry::Hook { event: "Stop", defaults },
            // Without it the agent asks before each call, and refuses the call where it cannot ask.
            ConfigEntry::Permission { list: "/permissions/allow", item: "mcp__threadkeep" },
        ];
        let server = ConfigEntry::Server {
            table: "/mcpServers",
            spelling: CommandSpelling::ProgramAndArgs,
            defaults: vec![("type", json!("stdio"))],
        };
        // This file lies beside the agent's folder, unless the variable has moved that.
        let state = if home.is_moved(FOLDER) { ".claude/.claude.json" } else { ".claude.json" };
        vec![
            ConfigFile::new(home.locate(SETTINGS), Content::Json(settings)),
            ConfigFile::new(home.locate(state), Content::Json(vec![server])),
        ]
    }

    fn obstacle(&self, home: &AgentHome, _: &InstalledHook) -> Option<String> {
        disabled_by_setting(home, SETTINGS)
    }
}
