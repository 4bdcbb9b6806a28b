//! The hook and the MCP server in opencode. One plugin and one entry serve both versions.

use std::path::PathBuf;

use serde_json::json;

use super::{Opencode, SETTINGS};
use crate::agents::integration::{CommandSpelling, ConfigEntry, ConfigFile, Content, Purpose};
use crate::agents::{AgentHome, Integration, Program, installed_major_version};
use crate::os::paths;

/// At each start, version 1 tries to install a library for plugins, and if it has any plugin it waits for that.
/// Without a network, npm's retries make that 70 seconds.
const NO_RETRIES: &str = "\
# Written by `threadkeep setup`, so that opencode starts at once without a network.
fetch-retries=0
fetch-timeout=10000
";

impl Integration for Opencode {
    fn own_folder(&self) -> &'static str {
        SETTINGS
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        let file = |name, content| ConfigFile::new(paths::usual_spelling(&config_folder(home).join(name)), content);
        let server = || {
            let defaults = vec![("type", json!("local"))];
            Content::Json(vec![ConfigEntry::Server { table: "/mcp", spelling: CommandSpelling::OneList, defaults }])
        };
        vec![
            file("plugins/threadkeep.js", Content::Script(Purpose::Hook, include_str!("hook.js"))),
            file("opencode.json", server()).only_if(|home| !has_only_jsonc(home)),
            file("opencode.jsonc", server()).only_if(has_only_jsonc),
            file(".npmrc", Content::Lines(Purpose::OfflineStart, NO_RETRIES)).only_if(lacks_plugin_library),
        ]
    }
}

fn config_folder(home: &AgentHome) -> PathBuf {
    let named = std::env::var_os("OPENCODE_CONFIG_DIR").and_then(|named| std::path::absolute(named).ok());
    named.unwrap_or_else(|| home.locate(SETTINGS))
}

fn has_only_jsonc(home: &AgentHome) -> bool {
    let folder = config_folder(home);
    folder.join("opencode.jsonc").exists() && !folder.join("opencode.json").exists()
}

fn lacks_plugin_library(home: &AgentHome) -> bool {
    !config_folder(home).join("node_modules/@opencode-ai/plugin").exists()
        && installed_major_version(Opencode.executable()).is_none_or(|major| major == 1)
}
