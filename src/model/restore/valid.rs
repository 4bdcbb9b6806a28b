//! A config that has passed the check. There is no other way to make one.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::Policy;
use super::credentials::{credential_in, is_credential};
use crate::model::config::{Approval, Config, ConfigField, Sandbox};
use crate::model::json::Json;
use crate::model::problem::{FieldProblem, ProblemCode};

/// A complete and valid config.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Config", deny_unknown_fields)]
pub struct ValidConfig {
    // Both are there, unless it was checked with `ModelNeed::Optional`. Such a config never reaches the wire.
    #[schemars(with = "String")]
    provider: Option<String>,
    #[schemars(with = "String")]
    model: Option<String>,
    approval: Approval,
    /// An http or https URL without credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_steps: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sandbox: Option<Sandbox>,
    /// An object of the host's own settings, kept exactly. Keys and tokens are refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<Json>,
}

/// Whether a config has to name a provider and a model.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModelNeed {
    Required,
    /// It is for an agent, which has a default of its own.
    Optional,
}

impl ValidConfig {
    pub(super) fn new(config: &Config, policy: &Policy, need: ModelNeed) -> Result<Self, Vec<FieldProblem>> {
        use ConfigField as Field;

        let mut found = Findings::default();
        let provider = found.as_needed(need, Field::Provider, &config.provider, |json| provider(json, policy));
        let model = found.as_needed(need, Field::Model, &config.model, |json| model(json, provider.as_deref(), policy));
        let approval = found.required(Field::Approval, &config.approval, |json| {
            within(json, policy.max_approval, "interactive, auto or yolo")
        });
        let base_url = found.optional(Field::BaseUrl, &config.base_url, base_url);
        let max_steps = found.optional(Field::MaxSteps, &config.max_steps, |json| {
            json.node().u64().ok_or_else(|| invalid(format!("{json} is not an integer of 0 or more")))
        });
        let sandbox = found.optional(Field::Sandbox, &config.sandbox, |json| {
            within(json, policy.max_sandbox, "readOnly, workspaceWrite or fullAccess")
        });
        let settings = found.optional(Field::Settings, &config.settings, settings);
        match approval {
            Some(approval) if found.0.is_empty() => {
                Ok(Self { provider, model, approval, base_url, max_steps, sandbox, settings })
            }
            _ => Err(found.0),
        }
    }

    pub fn provider(&self) -> Option<&str> {
        self.provider.as_deref()
    }

    pub fn is_complete(&self) -> bool {
        self.provider.is_some() && self.model.is_some()
    }

    pub fn to_stored(&self) -> Config {
        Config {
            provider: self.provider.as_ref().map(Json::of),
            model: self.model.as_ref().map(Json::of),
            approval: Some(Json::of(&self.approval)),
            base_url: self.base_url.as_ref().map(Json::of),
            max_steps: self.max_steps.as_ref().map(Json::of),
            sandbox: self.sandbox.as_ref().map(Json::of),
            settings: self.settings.clone(),
        }
    }
}

/// The wire name of an enum's variant.
pub(super) fn name(variant: &impl Serialize) -> String {
    Json::of(variant).node().string().unwrap_or_default()
}

/// What is wrong with a value.
type Fault = (ProblemCode, String);

fn invalid(message: impl Display) -> Fault {
    (ProblemCode::Invalid, message.to_string())
}

#[derive(Default)]
struct Findings(Vec<FieldProblem>);

impl Findings {
    fn required<T>(
        &mut self,
        field: ConfigField,
        value: &Option<Json>,
        check: impl FnOnce(&Json) -> Result<T, Fault>,
    ) -> Option<T> {
        if value.is_none() {
            self.0.push(FieldProblem::new(field.name(), ProblemCode::Missing, "is missing"));
        }
        self.optional(field, value, check)
    }

    fn as_needed<T>(
        &mut self,
        need: ModelNeed,
        field: ConfigField,
        value: &Option<Json>,
        check: impl FnOnce(&Json) -> Result<T, Fault>,
    ) -> Option<T> {
        match need {
            ModelNeed::Required => self.required(field, value, check),
            ModelNeed::Optional => self.optional(field, value, check),
        }
    }

    fn optional<T>(
        &mut self,
        field: ConfigField,
        value: &Option<Json>,
        check: impl FnOnce(&Json) -> Result<T, Fault>,
    ) -> Option<T> {
        match check(value.as_ref()?) {
            Ok(checked) => Some(checked),
            Err((code, message)) => {
                self.0.push(FieldProblem::new(field.name(), code, message));
                None
            }
        }
    }
}

fn provider(json: &Json, policy: &Policy) -> Result<String, Fault> {
    json.node().string().filter(|id| policy.provider(id).is_some()).ok_or_else(|| {
        let ids: Vec<_> = policy.providers.iter().map(|provider| provider.id.clone()).collect();
        let guess = guess(json, &ids);
        if policy.declared_by_host {
            (ProblemCode::NotOffered, format!("{json}{guess} is not among the host's providers ({})", ids.join(", ")))
        } else {
            let message = format!("{json}{guess} is not a known provider; `providers` in config.toml adds one");
            (ProblemCode::UnknownProvider, message)
        }
    })
}

/// Names the nearest of `known`, if `given` looks like a typing mistake for it.
fn guess(given: &Json, known: &[String]) -> String {
    const LEAST_LIKENESS: f64 = 0.7;
    const LONGEST_NAME: usize = 100;

    let given = given.node().string().filter(|name| name.len() <= LONGEST_NAME).unwrap_or_default().to_lowercase();
    let rated = known.iter().map(|name| (strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase()), name));
    let nearest = rated.filter(|(likeness, _)| *likeness >= LEAST_LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, name)| format!(" (did you mean {name:?}?)")).unwrap_or_default()
}

fn model(json: &Json, provider: Option<&str>, policy: &Policy) -> Result<String, Fault> {
    let model = json.node().string().filter(|model| !model.trim().is_empty());
    let model = model.ok_or_else(|| invalid(format!("{json} is not the name of a model")))?;
    match provider.and_then(|id| policy.provider(id)?.models.as_ref()) {
        Some(models) if !models.is_empty() && !models.contains(&model) => Err((
            ProblemCode::NotOffered,
            format!("{json} is not among the host's models for this provider ({})", models.join(", ")),
        )),
        _ => Ok(model),
    }
}

fn within<T: DeserializeOwned + Serialize + Ord>(json: &Json, maximum: T, known: &str) -> Result<T, Fault> {
    match json.decode() {
        Ok(level) if json.node().str().is_some() && level <= maximum => Ok(level),
        Ok(level) if level > maximum => {
            Err((ProblemCode::AboveMaximum, format!("{json} is looser than the host's maximum, {}", name(&maximum))))
        }
        _ => Err(invalid(format!("{json} is not one of {known}"))),
    }
}

/// The messages leave the URL out, since it may hold a password.
fn base_url(json: &Json) -> Result<String, Fault> {
    let not_http = || invalid("is not an http or https URL");
    let text = json.node().string().ok_or_else(not_http)?;
    let url = Url::parse(&text).map_err(|_| not_http())?;
    // The parser forgives spaces and missing slashes; the host's HTTP client may read those differently.
    let spelled_plainly = text.contains("://") && !text.contains(|c: char| c.is_whitespace() || c == '\\');
    if !matches!(url.scheme(), "http" | "https") || !spelled_plainly {
        return Err(not_http());
    }
    let secret_in_query = url.query_pairs().any(|(key, value)| key == "key" || is_credential(&key, &value));
    if !url.username().is_empty() || url.password().is_some() || secret_in_query {
        return Err((ProblemCode::HoldsCredential, "holds credentials, which are never stored".to_owned()));
    }
    Ok(text)
}

fn settings(json: &Json) -> Result<Json, Fault> {
    json.node().as_object().ok_or_else(|| invalid("is not an object"))?;
    match credential_in(json.node()) {
        Some(key) => {
            Err((ProblemCode::HoldsCredential, format!("`{key}` looks like a credential, and those are never stored")))
        }
        None => Ok(json.clone()),
    }
}
