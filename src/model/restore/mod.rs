//! The one check that every config passes before it is committed or made active.

mod consent;
mod host;
mod valid;

use schemars::JsonSchema;
use serde::Serialize;

use super::attribute::Bindings;
use super::config::{Config, Overrides};
use super::error::{Error, ErrorKind, Result};
use super::problem::{FieldProblem, ProblemCode};

pub use consent::{ConfigField, Grant};
pub use host::{Host, Policy};
pub use valid::ValidConfig;

/// A request to bring back a stored config.
pub struct Restore<'a> {
    pub stored: Config,
    pub overrides: Overrides,
    /// The fields to whose values the user consents now.
    pub accept: &'a [ConfigField],
    /// What the user consented to earlier, for this session.
    pub granted: &'a [Grant],
    pub bindings: &'a Bindings,
    pub required_bindings: &'a [String],
}

/// Something that a frontend should show, though the call succeeded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WarningKind {
    /// Approval is looser than in the session that was active.
    ApprovalLoosened,
    /// The sandbox is looser than in the session that was active.
    SandboxLoosened,
    /// The session's folder is not on this machine.
    FolderMissing,
    /// The host declared that the session's provider cannot resume.
    CannotResume,
}

impl Policy {
    /// Checks a config that the caller gave, which needs no consent.
    pub fn check(&self, config: &Config) -> Result<ValidConfig> {
        ValidConfig::new(config, self).map_err(|problems| {
            Error::fields(ErrorKind::InvalidConfig, "the config is invalid; correct these fields", problems)
        })
    }

    /// Checks a stored config, and reports every problem at once.
    pub fn restore(&self, restore: Restore<'_>) -> Result<ValidConfig> {
        let own = Grant::needed_by(&Config::default().overridden(restore.overrides.clone()));
        let config = restore.stored.overridden(restore.overrides);
        let (valid, mut problems) = match ValidConfig::new(&config, self) {
            Ok(valid) => (Some(valid), Vec::new()),
            Err(problems) => (None, problems),
        };

        let unconsented: Vec<_> = Grant::needed_by(&config)
            .iter()
            .filter(|grant| !own.contains(grant) && !restore.granted.contains(grant))
            .filter(|grant| !restore.accept.contains(&grant.field))
            // Consent is of no use for a value that has to change.
            .filter(|grant| problems.iter().all(|problem| problem.field != grant.field.name()))
            .map(Grant::problem)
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
            Some(_) if !unconsented.is_empty() => {
                (ErrorKind::ConsentRequired, "the config came from outside; `accept` or override these fields")
            }
            Some(valid) => return Ok(valid),
        };
        problems.extend(unbound.into_iter().chain(unconsented));
        Err(Error::fields(kind, advice, problems))
    }

    /// What to tell a user who goes from `previous` to `next`.
    pub fn warnings(&self, previous: Option<&Config>, next: &ValidConfig) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let mut warn = |kind, message| warnings.push(Warning { kind, message });
        if let Some(previous) = previous {
            let (before, after) = (previous.approval(), next.approval());
            if after > before {
                let (before, after) = (valid::name(&before), valid::name(&after));
                warn(WarningKind::ApprovalLoosened, format!("approval is now {after}, looser than {before} before"));
            }
            if let (Some(before), Some(after)) = (previous.sandbox(), next.sandbox())
                && after > before
            {
                let (before, after) = (valid::name(&before), valid::name(&after));
                warn(WarningKind::SandboxLoosened, format!("the sandbox is now {after}, looser than {before} before"));
            }
        }
        if self.provider(next.provider()).is_some_and(|provider| provider.can_resume == Some(false)) {
            let message = format!("provider {} cannot resume sessions, so it may not recall this one", next.provider());
            warn(WarningKind::CannotResume, message);
        }
        warnings
    }
}
