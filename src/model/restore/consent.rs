//! Config values that a user must have chosen or accepted on this machine.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::config::Config;
use crate::model::problem::{FieldProblem, ProblemCode};

/// The name of a config field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    pub fn name(self) -> String {
        super::valid::name(&self)
    }
}

/// Consent to one value of one field.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub field: ConfigField,
    pub value: String,
}

impl Grant {
    /// The values of `config` that need consent.
    pub fn needed_by(config: &Config) -> Vec<Self> {
        let fields = [
            (ConfigField::Approval, &config.approval, Some("yolo")),
            (ConfigField::BaseUrl, &config.base_url, None),
            (ConfigField::Sandbox, &config.sandbox, Some("fullAccess")),
        ];
        let needed = fields.into_iter().filter_map(|(field, value, risky)| {
            let value = value.as_ref()?.node().string()?;
            risky.is_none_or(|risky| risky == value).then_some(Self { field, value })
        });
        needed.collect()
    }

    pub(super) fn problem(&self) -> FieldProblem {
        let message = format!("{:?} needs the user's consent", self.value);
        FieldProblem {
            value: Some(self.value.clone()),
            ..FieldProblem::new(self.field.name(), ProblemCode::NeedsConsent, message)
        }
    }
}
