//! The hook and the MCP server in GitHub Copilot CLI.

use std::time::Duration;

use serde_json::json;

use super::{CopilotCli, FOLDER, SETTINGS};
use crate::agents::integration::{
    CommandSpelling, ConfigEntry, ConfigFile, Content, InstalledHook, disabled_by_setting,
};
use crate::agents::{AgentHome, Integration};

impl Integration for CopilotCli {
    fn own_folder(&self) -> &'static str {
        FOLDER
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        // Under its other name, `agentStop`, the hook would get its input with other keys.
        let hook = ConfigEntry::Hook { event: "Stop", defaults: Vec::new() };
        let server = ConfigEntry::Server {
            table: "/mcpServers",
            spelling: CommandSpelling::ProgramAndArgs,
            defaults: vec![("type", json!("local")), ("tools", json!(["*"]))],
        };
        vec![
            ConfigFile::new(home.locate(SETTINGS), Content::Json(vec![hook])),
            ConfigFile::new(home.locate(".copilot/mcp-config.json"), Content::Json(vec![server])),
        ]
    }

    /// It collects events for a tenth of a second before it writes them.
    fn time_to_save(&self) -> Duration {
        Duration::from_millis(200)
    }

    fn obstacle(&self, home: &AgentHome, _: &InstalledHook) -> Option<String> {
        disabled_by_setting(home, SETTINGS)
    }
}
