//! The one check that every config passes before it is committed or made active.
//!
//! [`Policy::check`] is for a config that a caller gives. [`Policy::restore`] is for a stored one, as in a switch. It
//! also applies the caller's overrides, and asks for consent to risky values that came from outside.

mod consent;
mod credentials;
mod host;
mod valid;
mod warning;

use std::collections::BTreeMap;

use super::attribute::Bindings;
use super::config::{Config, ConfigField, Overrides, Sandbox};
use super::error::{Error, ErrorKind, Result};
use super::problem::{FieldProblem, ProblemCode};

pub use consent::{Consents, Grant, ValueOrigin};
pub use host::{Host, Policy};
pub use valid::{ModelNeed, ValidConfig};
pub use warning::{Warning, WarningKind, follow_provider, loosenings};

/// A request to bring back a stored config.
pub struct Restore<'a> {
    pub stored: Config,
    pub overrides: Overrides,
    /// The fields to whose values the user consents now.
    pub accept: &'a [ConfigField],
    pub consents: &'a Consents,
    /// The session's config as this client last knew it.
    pub known: Option<&'a Config>,
    /// Whether the caller is given the `settings` to act on.
    pub uses_settings: bool,
    pub model_need: ModelNeed,
    pub bindings: &'a Bindings,
    pub required_bindings: &'a [String],
}

/// A config that has passed the check.
pub struct Restored {
    pub config: ValidConfig,
    pub warnings: Vec<Warning>,
    pub origins: BTreeMap<ConfigField, ValueOrigin>,
    /// What the call itself has given or accepted.
    pub consents: Consents,
}

impl Policy {
    /// Checks a config that the caller gave, which needs no consent.
    pub fn check(&self, config: &Config) -> Result<ValidConfig> {
        ValidConfig::new(config, self, ModelNeed::Required).map_err(|problems| {
            Error::fields(ErrorKind::InvalidConfig, "the config is invalid; correct these fields", problems)
        })
    }

    /// Checks a stored config, and reports every problem at once.
    pub fn restore(&self, mut restore: Restore<'_>) -> Result<Restored> {
        let mut warnings = follow_provider(&restore.stored, &mut restore.overrides);
        let overridden = restore.overrides.fields();
        let config = restore.stored.clone().overridden(restore.overrides.clone());
        let is_answered = |field: ConfigField| overridden.contains(&field) || restore.accept.contains(&field);

        let mut surprises = self.surprises(&config, &restore);
        surprises.retain(|surprise| !surprise.field.is_some_and(is_answered));
        let mut unconsented = self.unconsented(&config, restore.consents, &surprises);
        unconsented.retain(|&field, _| !is_answered(field));

        let valid = self.validate_or_refuse(&config, &restore, unconsented)?;
        warnings.extend(surprises);
        if let Some(id) = valid.provider()
            && self.provider(id).is_some_and(|provider| provider.can_resume == Some(false))
        {
            let message = format!("provider {id} cannot resume sessions, so it may not recall this one");
            warnings.push(Warning::new(WarningKind::CannotResume, message));
        }
        let origin = |grant: Grant| match grant.field {
            field if overridden.contains(&field) => (field, ValueOrigin::Override),
            field if restore.consents.given.contains(&grant) => (field, ValueOrigin::Saved),
            field => (field, ValueOrigin::Imported),
        };
        let origins = Grant::values_of(&config, &ConfigField::ALL).into_iter().map(origin).collect();
        let accepted = restore.accept.iter().filter(|field| !overridden.contains(field));
        let accepted = accepted.map(|&field| Grant::of(&config, field)).collect();
        let consents = Consents { given: Grant::values_of(&config, &overridden), accepted };
        Ok(Restored { config: valid, warnings, origins, consents })
    }

    /// Finds what the user may not expect of `config`. Each is a warning, unless the host wants its field confirmed.
    fn surprises(&self, config: &Config, restore: &Restore<'_>) -> Vec<Warning> {
        use ConfigField::{BaseUrl, MaxSteps, Model, Provider, Settings};

        let mut watched = vec![Provider, BaseUrl];
        watched.extend([Model, MaxSteps].into_iter().filter(|field| self.confirm.contains(field)));
        if restore.uses_settings {
            watched.push(Settings);
        }
        let mut surprises = restore.known.map(|known| warning::changes(known, config, &watched)).unwrap_or_default();
        let lacks_consent = |field| !restore.consents.cover(&Grant::of(config, field));

        // Settings from outside are warned of only the first time, unless the host confirms them. Other hosts have no
        // way to accept them, and would be warned for ever.
        let is_known = restore.known.is_some_and(|known| known.agrees_with(config, Settings));
        let has_settings = config.settings.as_ref().is_some_and(|settings| settings.text() != "{}");
        if restore.uses_settings
            && has_settings
            && lacks_consent(Settings)
            && (!is_known || self.confirm.contains(&Settings))
        {
            surprises.retain(|surprise| surprise.field != Some(Settings));
            let message = "the settings came with an import, a pull or an upgrade, and nobody here has accepted them";
            surprises.push(Warning::about(Settings, WarningKind::SettingsImported, message));
        }
        if self.max_sandbox < Sandbox::FullAccess && config.sandbox.is_none() && lacks_consent(ConfigField::Sandbox) {
            let message =
                format!("the config has no sandbox, and the host allows {} at most", valid::name(&self.max_sandbox));
            surprises.push(Warning::about(ConfigField::Sandbox, WarningKind::SandboxMissing, message));
        }
        surprises
    }

    /// The fields that need consent, each with the reason.
    fn unconsented(
        &self,
        config: &Config,
        consents: &Consents,
        surprises: &[Warning],
    ) -> BTreeMap<ConfigField, String> {
        let confirmed = surprises.iter().filter_map(|surprise| {
            let field = surprise.field.filter(|field| self.confirm.contains(field))?;
            Some((field, surprise.message.clone()))
        });
        let risky = Grant::needed_by(config).into_iter().filter(|grant| !consents.cover(grant));
        confirmed
            .chain(risky.map(|grant| (grant.field, format!("{:?} needs the user's consent", grant.value))))
            .collect()
    }

    /// Returns the valid config, or one error that lists every problem. The error's kind is that of the gravest.
    fn validate_or_refuse(
        &self,
        config: &Config,
        restore: &Restore<'_>,
        unconsented: BTreeMap<ConfigField, String>,
    ) -> Result<ValidConfig> {
        let (valid, mut problems) = match ValidConfig::new(config, self, restore.model_need) {
            Ok(valid) => (Some(valid), Vec::new()),
            Err(problems) => (None, problems),
        };
        let is_imported = Grant::needed_by(config).iter().any(|grant| !restore.consents.cover(grant));
        let unconsented: Vec<_> = (unconsented.into_iter())
            // Consent is of no use for a value that has to change.
            .filter(|(field, _)| problems.iter().all(|problem| problem.field != field.name()))
            .map(|(field, reason)| FieldProblem {
                value: config.get(field).map(|value| value.node().to_plain_text()),
                ..FieldProblem::new(field.name(), ProblemCode::NeedsConsent, reason)
            })
            .collect();
        let unbound: Vec<_> = (restore.required_bindings.iter())
            .filter(|name| !restore.bindings.has(name))
            .map(|name| {
                FieldProblem::new(
                    format!("bindings.{name}"),
                    ProblemCode::Missing,
                    "is required, and the session lacks it",
                )
            })
            .collect();

        let (kind, advice) = match valid {
            None => (ErrorKind::InvalidConfig, "the config cannot be restored; repair it with `overrides`"),
            Some(_) if !unbound.is_empty() => {
                (ErrorKind::MissingBinding, "a binding is missing; set it with session/patch")
            }
            Some(_) if !unconsented.is_empty() && !is_imported => {
                (ErrorKind::ConsentRequired, "the host wants these fields confirmed; `accept` or override them")
            }
            Some(_) if !unconsented.is_empty() => {
                (ErrorKind::ConsentRequired, "the config came from outside; `accept` or override these fields")
            }
            Some(valid) => return Ok(valid),
        };
        problems.extend(unbound.into_iter().chain(unconsented));
        Err(Error::fields(kind, advice, problems))
    }
}
