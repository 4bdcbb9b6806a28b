//! What a frontend should tell its user about a config, though the call succeeded.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;

use super::valid::name;
use crate::model::config::{Config, ConfigField, Overrides, Sandbox};
use crate::model::patch::Patch;

/// Something that a frontend should show, though the call succeeded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Warning {
    pub kind: WarningKind,
    /// The config field that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<ConfigField>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WarningKind {
    /// Approval is looser than when this client last used the session, or than in the session that was active.
    ApprovalLoosened,
    /// The same, for the sandbox.
    SandboxLoosened,
    /// `field` has another value than when this client last used the session.
    ConfigChanged,
    /// The `settings` came with an import or a pull, and nobody has accepted them.
    SettingsImported,
    /// The host has a `maxSandbox`, and the config has no sandbox.
    SandboxMissing,
    /// The provider was changed, so the old one's `baseUrl` was removed.
    BaseUrlDropped,
    /// The provider was changed, and the old one's model stayed.
    ModelKept,
    /// The session's folder is not on this machine.
    FolderMissing,
    /// The host declared that the session's provider cannot resume.
    CannotResume,
    /// Another process holds the session.
    Busy,
    /// An image or a file has neither `data` nor `uri`, so no model will get it.
    MediaMissing,
}

impl Warning {
    pub fn new(kind: WarningKind, message: impl Display) -> Self {
        Self { kind, field: None, message: message.to_string() }
    }

    pub(super) fn about(field: ConfigField, kind: WarningKind, message: impl Display) -> Self {
        Self { field: Some(field), ..Self::new(kind, message) }
    }
}

/// The ways in which `next` allows more than `previous`.
pub fn loosenings(previous: &Config, next: &Config) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let (before, after) = (previous.approval(), next.approval());
    if after > before {
        let message = format!("approval is now {}, looser than {} before", name(&after), name(&before));
        warnings.push(Warning::about(ConfigField::Approval, WarningKind::ApprovalLoosened, message));
    }
    if let (Some(before), Some(after)) = (previous.sandbox(), next.sandbox())
        && after > before
    {
        let message = format!("the sandbox is now {}, looser than {} before", name(&after), name(&before));
        warnings.push(Warning::about(ConfigField::Sandbox, WarningKind::SandboxLoosened, message));
    }
    warnings
}

/// How a session's config has changed since a client knew it as `known`, in `fields` or by allowing more.
pub(super) fn changes(known: &Config, config: &Config, fields: &[ConfigField]) -> Vec<Warning> {
    let mut warnings = loosenings(known, config);
    let message = match (known.sandbox(), config.sandbox()) {
        (Some(before @ (Sandbox::ReadOnly | Sandbox::WorkspaceWrite)), None) => {
            Some(format!("there is now no sandbox, where it was {} before", name(&before)))
        }
        (None, Some(Sandbox::FullAccess)) => {
            Some("the sandbox is now fullAccess, where none was set before".to_owned())
        }
        _ => None,
    };
    warnings.extend(message.map(|it| Warning::about(ConfigField::Sandbox, WarningKind::SandboxLoosened, it)));
    for &field in fields.iter().filter(|&&field| !known.agrees_with(config, field)) {
        let shown = |config: &Config| config.get(field).map_or("none".to_owned(), |value| value.node().to_plain_text());
        let message = match field {
            ConfigField::Settings => "the settings have changed since this client last used the session".to_owned(),
            _ => format!("{} is now {}, and was {} before", field.name(), shown(config), shown(known)),
        };
        warnings.push(Warning::about(field, WarningKind::ConfigChanged, message));
    }
    warnings
}

/// A provider, its model and its endpoint belong together. If `overrides` change the provider of `config`, this makes
/// them clear its `baseUrl` too, so that no host sends one provider's key to another's gateway.
pub fn follow_provider(config: &Config, overrides: &mut Overrides) -> Vec<Warning> {
    let Patch::Set(provider) = &overrides.provider else { return Vec::new() };
    let (provider, mut warnings) = (provider.node().to_plain_text(), Vec::new());
    if config.provider().as_ref() == Some(&provider) {
        return warnings;
    }
    if config.base_url.is_some() && !overrides.base_url.is_given() {
        overrides.base_url = Patch::Clear;
        let message = format!("the old baseUrl was dropped, since the provider is now {provider}");
        warnings.push(Warning::about(ConfigField::BaseUrl, WarningKind::BaseUrlDropped, message));
    }
    if !overrides.model.is_given()
        && let (Some(old), Some(model)) = (config.provider(), config.model())
    {
        let message = format!("the model is still {model}, which was chosen for {old} and not for {provider}");
        warnings.push(Warning::about(ConfigField::Model, WarningKind::ModelKept, message));
    }
    warnings
}
