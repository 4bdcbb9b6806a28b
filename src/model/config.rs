//! A session's provider, model and approval settings, as stored: possibly incomplete or invalid.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hash::Hash;
use super::json::Json;
use super::patch::Patch;

/// How much an agent may do without asking, from strictest to loosest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Approval {
    Interactive,
    Auto,
    Yolo,
}

/// What an agent's commands may touch, from strictest to loosest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Sandbox {
    ReadOnly,
    WorkspaceWrite,
    FullAccess,
}

/// A config as it is stored. An imported one may lack a field or hold a wrong value in it;
/// `session/switch` returns the checked form.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "StoredConfig")]
pub struct Config {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Json>,
}

/// Repairs to a stored config. An absent field stays, and null clears it.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Overrides {
    #[schemars(with = "Patch<String>")]
    pub provider: Patch<Json>,
    #[schemars(with = "Patch<String>")]
    pub model: Patch<Json>,
    #[schemars(with = "Patch<Approval>")]
    pub approval: Patch<Json>,
    #[schemars(with = "Patch<String>")]
    pub base_url: Patch<Json>,
    #[schemars(with = "Patch<u64>")]
    pub max_steps: Patch<Json>,
    #[schemars(with = "Patch<Sandbox>")]
    pub sandbox: Patch<Json>,
    pub settings: Patch<Json>,
}

/// The name of a config field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ConfigField {
    Provider,
    Model,
    Approval,
    BaseUrl,
    MaxSteps,
    Sandbox,
    Settings,
}

impl ConfigField {
    pub const ALL: [Self; 7] =
        [Self::Provider, Self::Model, Self::Approval, Self::BaseUrl, Self::MaxSteps, Self::Sandbox, Self::Settings];

    pub fn name(self) -> String {
        Json::of(&self).node().to_plain_text()
    }
}

impl Overrides {
    /// The fields that it sets or clears.
    pub fn fields(&self) -> Vec<ConfigField> {
        let Self { provider, model, approval, base_url, max_steps, sandbox, settings } = self;
        let patches =
            ConfigField::ALL.into_iter().zip([provider, model, approval, base_url, max_steps, sandbox, settings]);
        patches.filter(|(_, patch)| patch.is_given()).map(|(field, _)| field).collect()
    }
}

impl Config {
    pub fn get(&self, field: ConfigField) -> Option<&Json> {
        match field {
            ConfigField::Provider => self.provider.as_ref(),
            ConfigField::Model => self.model.as_ref(),
            ConfigField::Approval => self.approval.as_ref(),
            ConfigField::BaseUrl => self.base_url.as_ref(),
            ConfigField::MaxSteps => self.max_steps.as_ref(),
            ConfigField::Sandbox => self.sandbox.as_ref(),
            ConfigField::Settings => self.settings.as_ref(),
        }
    }

    pub fn set(&mut self, field: ConfigField, value: Option<Json>) {
        let slot = match field {
            ConfigField::Provider => &mut self.provider,
            ConfigField::Model => &mut self.model,
            ConfigField::Approval => &mut self.approval,
            ConfigField::BaseUrl => &mut self.base_url,
            ConfigField::MaxSteps => &mut self.max_steps,
            ConfigField::Sandbox => &mut self.sandbox,
            ConfigField::Settings => &mut self.settings,
        };
        *slot = value;
    }

    /// Whether `field` has the same value in both, in whatever order its keys are.
    pub fn agrees_with(&self, other: &Self, field: ConfigField) -> bool {
        match (self.get(field), other.get(field)) {
            (Some(ours), Some(theirs)) => ours.node().same_value(theirs.node()),
            (ours, theirs) => ours == theirs,
        }
    }

    /// The config's hash, which is also the body hash of a record that sets it.
    pub fn hash(&self) -> Hash {
        Hash::of(Json::of(self).text().as_bytes())
    }

    pub fn provider(&self) -> Option<String> {
        self.provider.as_ref()?.node().string()
    }

    pub fn model(&self) -> Option<String> {
        self.model.as_ref()?.node().string()
    }

    /// The approval mode. A missing or unknown one is the strictest.
    pub fn approval(&self) -> Approval {
        self.approval.as_ref().and_then(|json| json.decode().ok()).unwrap_or(Approval::Interactive)
    }

    /// The approval mode for an agent that has no sandbox. It is stricter if a sandbox was what made this one safe.
    pub fn approval_without_sandbox(&self) -> Approval {
        match self.sandbox() {
            Some(Sandbox::ReadOnly) => Approval::Interactive,
            Some(Sandbox::WorkspaceWrite) => self.approval().min(Approval::Auto),
            Some(Sandbox::FullAccess) | None => self.approval(),
        }
    }

    /// The sandbox, if one is set. An unknown one is the strictest.
    pub fn sandbox(&self) -> Option<Sandbox> {
        self.sandbox.as_ref().map(|json| json.decode().unwrap_or(Sandbox::ReadOnly))
    }

    /// `provider/model`, or as much of that as is known.
    pub fn actor_identity(&self) -> Option<String> {
        self.provider().into_iter().chain(self.model()).reduce(|provider, model| format!("{provider}/{model}"))
    }

    pub fn overridden(mut self, overrides: Overrides) -> Self {
        let Overrides { provider, model, approval, base_url, max_steps, sandbox, settings } = overrides;
        provider.apply(&mut self.provider);
        model.apply(&mut self.model);
        approval.apply(&mut self.approval);
        base_url.apply(&mut self.base_url);
        max_steps.apply(&mut self.max_steps);
        sandbox.apply(&mut self.sandbox);
        settings.apply(&mut self.settings);
        self
    }
}
