//! The hook and the MCP server in Codex, which runs a hook only once the user has trusted it.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Codex;
use crate::agents::integration::{CommandSpelling, ConfigEntry, ConfigFile, Content, InstalledHook, ListedHook};
use crate::agents::{AgentHome, Integration};
use crate::os::paths;

const CONFIG: &str = ".codex/config.toml";
const DEFAULT_TIMEOUT_SECONDS: u64 = 600;

impl Integration for Codex {
    fn own_folder(&self) -> &'static str {
        ".codex"
    }

    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile> {
        // A server gets almost no environment, and without this variable it would miss the user's config.toml.
        let config_home = std::env::var("XDG_CONFIG_HOME").ok().filter(|folder| !folder.is_empty());
        let defaults = Vec::from_iter(config_home.map(|folder| ("env", json!({"XDG_CONFIG_HOME": folder}))));
        let server = ConfigEntry::Server { table: "/mcp_servers", spelling: CommandSpelling::ProgramAndArgs, defaults };
        let hook = ConfigEntry::Hook { event: "Stop", defaults: Vec::new() };
        vec![
            ConfigFile::new(home.locate(".codex/hooks.json"), Content::Json(vec![hook])),
            ConfigFile::new(home.locate(CONFIG), Content::Toml(vec![server])),
        ]
    }

    fn obstacle(&self, home: &AgentHome, hook: &InstalledHook) -> Option<String> {
        let config: Value =
            toml::from_str(home.settings_text(CONFIG).trim_start_matches('\u{feff}')).unwrap_or_default();
        let listed = hook.listed.as_ref()?;
        // The agent resolves the links in a folder that CODEX_HOME names.
        let resolved = hook.path.parent().and_then(|folder| paths::real(folder).ok());
        let spellings = [Some(hook.path.clone()), resolved.map(|folder| folder.join("hooks.json"))];
        let mut keys =
            spellings.iter().flatten().map(|path| format!("{}:stop:{}:{}", path.display(), listed.group, listed.index));
        let state = keys.find_map(|key| config["hooks"]["state"].get(key)).unwrap_or(&Value::Null);
        let obstacle = if config["features"]["hooks"] == false {
            "`features.hooks` in its config.toml turns the hook off"
        } else if state["enabled"] == false {
            "the hook is turned off: start Codex, type /hooks, and turn it on"
        } else if state["trusted_hash"] != hash_to_trust(listed) {
            "the hook is not trusted yet: start Codex, type /hooks, and trust it"
        } else {
            return None;
        };
        Some(obstacle.to_owned())
    }
}

/// What the agent records when the user trusts a hook. We only compare with it, and never write it.
fn hash_to_trust(hook: &ListedHook) -> String {
    let mut fields = json!({"async": false, "timeout": DEFAULT_TIMEOUT_SECONDS});
    for (name, value) in hook.fields.as_object().into_iter().flatten() {
        fields[name] = value.clone();
    }
    let mut identity = json!({"event_name": "stop", "hooks": [fields]});
    identity.sort_all_objects();
    let digits: String = Sha256::digest(identity.to_string()).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digits}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_that_of_the_agent() {
        let hook = ListedHook { group: 0, index: 0, fields: json!({"type": "command", "command": "echo hi"}) };
        assert_eq!(hash_to_trust(&hook), "sha256:f2aa169c7a1cf9b7cc9b61ce5ecec0315e0f7d13ac35935b1aa74440f9a839f8");
    }
}
