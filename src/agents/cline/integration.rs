//! The hook and the MCP server in Cline. A hook is a script that is named after its event.

use std::path::PathBuf;

use super::{Cline, FOLDER};
use crate::agents::integration::{CommandSpelling, ConfigEntry, ConfigFile, Content, InstalledHook, Purpose};
use crate::agents::{AgentHome, Integration, find_executable};

impl Integration for Cline {
    fn own_folder(&self) -> &'static str {
        FOLDER
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        let hook = Content::Script(Purpose::Hook, include_str!("hook.mjs"));
        let server = ConfigEntry::Server {
            table: "/mcpServers",
            spelling: CommandSpelling::ProgramAndArgs,
            defaults: Vec::new(),
        };
        let named = std::env::var_os("CLINE_MCP_SETTINGS_PATH").map(PathBuf::from).filter(|path| path.is_absolute());
        let servers = named.unwrap_or_else(|| home.locate(".cline/data/settings/cline_mcp_settings.json"));
        vec![
            // It runs the scripts of every ending, so the user's own `TaskComplete` stays as it is.
            ConfigFile::new(home.locate(".cline/hooks/TaskComplete.mjs"), hook),
            ConfigFile::new(servers, Content::Json(vec![server])),
        ]
    }

    fn obstacle(&self, _: &AgentHome, _: &InstalledHook) -> Option<String> {
        find_executable("node").is_none().then(|| "it runs the hook with `node`, which is not on the PATH".to_owned())
    }
}
