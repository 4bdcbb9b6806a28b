//! Config values that a caller has given on this machine, or that its user has accepted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::config::{Config, ConfigField};

/// Consent to one value of one field.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub field: ConfigField,
    /// Empty for consent to the field's absence.
    pub value: String,
}

/// All that this machine knows of where a session's config values came from.
#[derive(Debug, Clone, Default)]
pub struct Consents {
    /// Given by a caller.
    pub given: Vec<Grant>,
    /// From outside, and accepted by the user.
    pub accepted: Vec<Grant>,
}

/// Where a config field's value came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ValueOrigin {
    /// A client on this machine gave it earlier.
    Saved,
    /// It came with an import or a pull.
    Imported,
    /// This call's `overrides` gave it.
    Override,
}

impl Grant {
    pub fn of(config: &Config, field: ConfigField) -> Self {
        Self { field, value: config.get(field).map(|value| value.node().to_plain_text()).unwrap_or_default() }
    }

    /// Those of `fields` that have a value in `config`.
    pub fn values_of(config: &Config, fields: &[ConfigField]) -> Vec<Self> {
        fields.iter().filter(|&&field| config.get(field).is_some()).map(|&field| Self::of(config, field)).collect()
    }

    /// The values of `config` that cannot be used without consent, whatever the host asks for.
    pub fn needed_by(config: &Config) -> Vec<Self> {
        let mut grants = Self::values_of(config, &[ConfigField::Approval, ConfigField::BaseUrl, ConfigField::Sandbox]);
        grants.retain(|grant| grant.field == ConfigField::BaseUrl || ["yolo", "fullAccess"].contains(&&*grant.value));
        grants
    }
}

impl Consents {
    pub fn cover(&self, grant: &Grant) -> bool {
        self.given.contains(grant) || self.accepted.contains(grant)
    }

    /// The consents of a caller that has given these values itself.
    pub fn given(given: Vec<Grant>) -> Self {
        Self { given, accepted: Vec::new() }
    }
}
