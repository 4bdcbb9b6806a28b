//! The hook and the MCP server in Qwen Code.

use std::time::Duration;

use serde_json::json;

use super::{FOLDER, QwenCode, SETTINGS};
use crate::agents::install::Shell;
use crate::agents::integration::{
    CommandSpelling, ConfigEntry, ConfigFile, Content, InstalledHook, disabled_by_setting,
};
use crate::agents::{AgentHome, Integration};

impl Integration for QwenCode {
    fn own_folder(&self) -> &'static str {
        FOLDER
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        // On Windows the agent would take whichever shell it was started from.
        let shell = matches!(Shell::OF_HOOKS, Shell::PowerShell).then(|| ("shell", json!("powershell")));
        let entries = vec![
            ConfigEntry::Hook { event: "Stop", defaults: Vec::from_iter(shell) },
            ConfigEntry::Server {
                table: "/mcpServers",
                spelling: CommandSpelling::ProgramAndArgs,
                // Without it the agent asks before each call.
                defaults: vec![("trust", json!(true))],
            },
        ];
        vec![ConfigFile::new(home.locate(SETTINGS), Content::Json(entries))]
    }

    /// It queues the last reply for writing, and starts the hook without waiting for that.
    fn time_to_save(&self) -> Duration {
        Duration::from_millis(50)
    }

    fn obstacle(&self, home: &AgentHome, _: &InstalledHook) -> Option<String> {
        disabled_by_setting(home, SETTINGS)
    }
}
