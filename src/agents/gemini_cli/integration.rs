//! The hook and the MCP server in Gemini CLI.

use serde_json::json;

use super::GeminiCli;
use crate::agents::integration::{CommandSpelling, ConfigEntry, ConfigFile, Content, InstalledHook};
use crate::agents::{AgentHome, Integration};

const SETTINGS: &str = ".gemini/settings.json";

impl Integration for GeminiCli {
    fn own_folder(&self) -> &'static str {
        ".gemini"
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        let server = ConfigEntry::Server {
            table: "/mcpServers",
            spelling: CommandSpelling::ProgramAndArgs,
            // Without it the tools are not offered where the agent cannot ask.
            defaults: vec![("trust", json!(true))],
        };
        let entries = vec![ConfigEntry::Hook { event: "AfterAgent", defaults: Vec::new() }, server];
        vec![ConfigFile::new(home.locate(SETTINGS), Content::Json(entries))]
    }

    fn obstacle(&self, home: &AgentHome, hook: &InstalledHook) -> Option<String> {
        let (config, fields) = (home.json_setting(SETTINGS, "/hooksConfig")?, &hook.listed.as_ref()?.fields);
        if config["enabled"] == false {
            return Some("`hooksConfig.enabled` in its settings.json turns the hook off".to_owned());
        }
        let is_disabled = config["disabled"].as_array()?.contains(fields.get("name").unwrap_or(&fields["command"]));
        is_disabled.then(|| "`hooksConfig.disabled` in its settings.json turns the hook off".to_owned())
    }

    fn advice(&self) -> Option<&'static str> {
        Some("it runs hooks and MCP servers only in folders that you have told it to trust")
    }
}
