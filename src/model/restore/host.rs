//! What the program that spawned us can run, and the one list of providers.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::config::{Approval, ConfigField, Sandbox};
use crate::model::error::{Error, Result};

/// The protocol's README lists them too, and a test holds the two together.
const BUILT_IN_PROVIDERS: &[&str] = &[
    "amazon-bedrock",
    "anthropic",
    "azure",
    "azure-openai-responses",
    "bedrock",
    "cerebras",
    "cline",
    "cohere",
    "copilot",
    "deepseek",
    "fireworks",
    "github-copilot",
    "google",
    "google-gemini-cli",
    "google-vertex",
    "groq",
    "huggingface",
    "kimi",
    "kimi-code",
    "kimi-code-anthropic",
    "kimi-coding",
    "lmstudio",
    "minimax",
    "mistral",
    "moonshotai",
    "ollama",
    "openai",
    "openai-codex",
    "openai-compatible",
    "opencode",
    "openrouter",
    "together",
    "vercel-ai-gateway",
    "vertex",
    "xai",
    "zai",
];

/// What the host can run. Every restored config is checked against it.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Host {
    /// If any are given, they replace the built-in list.
    pub providers: Option<Vec<HostProvider>>,
    pub max_approval: Option<Approval>,
    pub max_sandbox: Option<Sandbox>,
    /// Starts the name of each variable in a switch's `env`. The default is `THREADKEEP_`.
    pub env_prefix: Option<String>,
    /// The fields for which an unexpected value is `consentRequired`, and not only a warning.
    pub confirm: Option<Vec<ConfigField>>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HostProvider {
    pub id: String,
    /// If any are given, no other model is accepted.
    pub models: Option<Vec<String>>,
    /// False adds a warning to each switch to this provider.
    pub can_resume: Option<bool>,
}

/// The rules that a config is checked against.
#[derive(Debug, Clone)]
pub struct Policy {
    pub(super) providers: Vec<HostProvider>,
    pub(super) declared_by_host: bool,
    pub(super) max_approval: Approval,
    pub(super) max_sandbox: Sandbox,
    pub(super) confirm: Vec<ConfigField>,
    pub env_prefix: String,
}

impl Policy {
    /// `extra_providers` extends the built-in list, which applies only if the host declares none.
    pub fn new(host: &Host, extra_providers: &[String]) -> Result<Self> {
        let env_prefix = host.env_prefix.clone().unwrap_or_else(|| "THREADKEEP_".to_owned());
        if env_prefix.starts_with(|c: char| c.is_ascii_digit())
            || env_prefix.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        {
            return Err(Error::invalid_param(
                "host.envPrefix",
                "must be ASCII letters, digits and `_`, and no digit first",
            ));
        }
        let declared = host.providers.clone().filter(|providers| !providers.is_empty());
        let known = BUILT_IN_PROVIDERS.iter().copied().chain(extra_providers.iter().map(String::as_str));
        let known = known.map(|id| HostProvider { id: id.to_owned(), models: None, can_resume: None });
        Ok(Self {
            declared_by_host: declared.is_some(),
            providers: declared.unwrap_or_else(|| known.collect()),
            max_approval: host.max_approval.unwrap_or(Approval::Yolo),
            max_sandbox: host.max_sandbox.unwrap_or(Sandbox::FullAccess),
            confirm: host.confirm.clone().unwrap_or_default(),
            env_prefix,
        })
    }

    /// The same rules with one more known provider. A host's own list stays as it is.
    pub fn knowing(&self, provider: Option<String>) -> Self {
        let mut policy = self.clone();
        let added = provider.filter(|id| !self.declared_by_host && !id.trim().is_empty());
        policy.providers.extend(added.map(|id| HostProvider { id, models: None, can_resume: None }));
        policy
    }

    pub(super) fn provider(&self, id: &str) -> Option<&HostProvider> {
        self.providers.iter().find(|provider| provider.id == id)
    }
}
