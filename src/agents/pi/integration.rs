//! The hook and the MCP server in pi. The hook is an extension, and so are the server's tools before version 1.

use serde_json::json;

use super::Pi;
use crate::agents::integration::{CommandSpelling, ConfigEntry, ConfigFile, Content, Purpose};
use crate::agents::{AgentHome, Integration, Program, installed_major_version};

impl Integration for Pi {
    fn own_folder(&self) -> &'static str {
        ".pi/agent"
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        let server = ConfigEntry::Server {
            table: "/mcpServers",
            spelling: CommandSpelling::ProgramAndArgs,
            // By default the model reaches a server's tools only through scripts.
            defaults: vec![("exposure", json!("direct"))],
        };
        let hook = Content::Script(Purpose::Hook, include_str!("hook.js"));
        let client = Content::Script(Purpose::Server, include_str!("mcp_client.js"));
        vec![
            ConfigFile::new(home.locate(".pi/agent/extensions/threadkeep.ts"), hook),
            ConfigFile::new(home.locate(".pi/agent/mcp.json"), Content::Json(vec![server])).only_if(|_| has_mcp()),
            ConfigFile::new(home.locate(".pi/agent/extensions/threadkeep-mcp.ts"), client).only_if(|_| !has_mcp()),
        ]
    }
}

fn has_mcp() -> bool {
    installed_major_version(Pi.executable()) != Some(0)
}
