//! A thread's provider, model, approval policy and sandbox, in both directions.

use serde::{Deserialize, Serialize};

use super::DEFAULT_PROVIDER;
use crate::agents::AgentHome;
use crate::agents::kit::{AgentSettings, LaunchConfig};
use crate::model::config::{Approval, Config, Sandbox};
use crate::model::json::{Json, Node, Object};

const DEFAULT_MODEL: &str = "gpt-6.3-astra";
const DEFAULT_CONTEXT: u64 = 272_000;
const BUILT_IN_PROVIDERS: [&str; 3] = [DEFAULT_PROVIDER, "lmstudio", "ollama"];

#[derive(Default, Serialize, Deserialize)]
pub struct Settings {
    provider: Option<String>,
    pub model: Option<String>,
    approval: Option<Approval>,
    sandbox: Option<Sandbox>,
}

impl Settings {
    pub fn provider(&self) -> &str {
        self.provider.as_deref().unwrap_or(DEFAULT_PROVIDER)
    }

    /// Takes over what a `session_meta`, a `turn_context` or applied thread settings say.
    pub fn update(&mut self, fields: &Object<'_>) {
        let text = |key| fields.get(key).string().filter(|text| !text.is_empty());
        self.provider = text("model_provider").or_else(|| text("model_provider_id")).or(self.provider.take());
        self.model = text("model").or(self.model.take());
        if fields.has("approval_policy") {
            self.approval = Some(match &*fields.tag("approval_policy") {
                "never" => Approval::Yolo,
                "on-request" | "on-failure" => Approval::Auto,
                _ => Approval::Interactive,
            });
        }
        if fields.has("sandbox_policy") {
            self.sandbox = Some(sandbox_of_policy(fields.get("sandbox_policy")));
        } else if let Some(profile) = fields.get("permission_profile").as_object() {
            self.sandbox = Some(sandbox_of_profile(&profile));
        }
    }

    pub fn config(&self) -> Config {
        Config {
            provider: Some(Json::of(self.provider())),
            model: self.model.as_ref().map(Json::of),
            approval: Some(Json::of(&self.approval.unwrap_or(Approval::Interactive))),
            sandbox: self.sandbox.as_ref().map(Json::of),
            ..Config::default()
        }
    }
}

fn sandbox_of_policy(policy: Node<'_>) -> Sandbox {
    let fields = policy.object();
    match [policy, fields.get("type"), fields.get("mode")].into_iter().find_map(Node::str).as_deref() {
        Some("danger-full-access") => Sandbox::FullAccess,
        Some("workspace-write") => Sandbox::WorkspaceWrite,
        _ => Sandbox::ReadOnly,
    }
}

fn sandbox_of_profile(profile: &Object<'_>) -> Sandbox {
    let files = profile.get("file_system").object();
    let may_write = files.get("entries").array().into_iter().any(|entry| entry.object().tag("access") == "write");
    match &*profile.tag("type") {
        "disabled" => Sandbox::FullAccess,
        "managed" if may_write || files.tag("type") == "unrestricted" => Sandbox::WorkspaceWrite,
        _ => Sandbox::ReadOnly,
    }
}

pub fn approval_policy(config: &Config) -> &'static str {
    match config.approval() {
        Approval::Interactive => "untrusted",
        Approval::Auto => "on-request",
        Approval::Yolo => "never",
    }
}

/// The sandbox to start Codex with. With full access, `on-request` hardly ever asks, so only a thread that Codex itself
/// ran that way gets both.
pub fn sandbox_mode(launch: &LaunchConfig) -> &'static str {
    let config = &launch.config;
    match config.sandbox() {
        Some(Sandbox::ReadOnly) => "read-only",
        Some(Sandbox::FullAccess) if launch.is_from_same_agent() || config.approval() != Approval::Auto => {
            "danger-full-access"
        }
        None if config.approval() == Approval::Interactive => "read-only",
        _ => "workspace-write",
    }
}

/// The provider to start a thread with. The agent locks a thread whose provider it does not know.
pub fn provider(launch: &LaunchConfig) -> &str {
    let wanted = launch.provider().filter(|provider| is_known_provider(&launch.agent_settings, provider));
    // OpenAI's models are reached through whatever the user has set up.
    let wanted = wanted.filter(|&provider| provider != DEFAULT_PROVIDER);
    wanted.or(launch.agent_settings.provider.as_deref()).unwrap_or(DEFAULT_PROVIDER)
}

pub fn is_known_provider(agent_settings: &AgentSettings, provider: &str) -> bool {
    BUILT_IN_PROVIDERS.contains(&provider) || agent_settings.lists_provider(provider)
}

pub fn read_agent_settings(home: &AgentHome) -> AgentSettings {
    let config: toml::Table = home.settings_text(".codex/config.toml").parse().unwrap_or_default();
    let text = |key, default: &str| Some(config.get(key).and_then(toml::Value::as_str).unwrap_or(default).to_owned());
    let added = config.get("model_providers").and_then(toml::Value::as_table);
    let context = config.get("model_context_window").and_then(|tokens| u64::try_from(tokens.as_integer()?).ok());
    AgentSettings {
        provider: text("model_provider", DEFAULT_PROVIDER),
        model: text("model", DEFAULT_MODEL),
        added_providers: added.into_iter().flat_map(|added| added.keys().cloned()).collect(),
        // The agent keeps a twentieth free.
        context: Some(context.unwrap_or(DEFAULT_CONTEXT) / 20 * 19),
        major_version: None,
        has_run: home.has_file(".codex/state_*.sqlite"),
    }
}
