//! `session/switch` and `session/active`.
//!
//! A switch checks, then commits, and only then becomes active. Nothing can fail after the commit.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{MutexGuard, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::config::Overrides;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::restore::{ConfigField, Restore, ValidConfig, Warning, WarningKind};
use crate::model::session::Session;
use crate::model::time::Time;
use crate::service::conversation::window::{self, WindowPage};
use crate::service::sessions::patch::set_config;
use crate::service::{Service, expect_head};
use crate::store::{Reader, StoredSession};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SwitchParams {
    pub session_id: SessionId,
    /// Repairs to the stored config. They are checked too, and recorded in the log.
    pub overrides: Option<Overrides>,
    /// The fields to whose values the user consents.
    pub accept: Option<Vec<ConfigField>>,
    /// Refuse with `missingBinding` unless the session has these bindings.
    pub require_bindings: Option<Vec<String>>,
    /// Check and answer, but change nothing.
    pub dry_run: Option<bool>,
    /// Refuse with `conflict` unless this is the session's head.
    pub expected_head: Option<Hash>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SwitchResult {
    pub session: Session,
    pub config: ValidConfig,
    /// The session's id and bindings, as variables for the agent's process.
    pub env: BTreeMap<String, String>,
    pub warnings: Vec<Warning>,
    /// The window's first page.
    pub window: WindowPage,
}

/// The session that this process last switched to. Both fields are null before the first switch.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActiveSession {
    pub session_id: Option<SessionId>,
    pub config: Option<ValidConfig>,
}

impl Service {
    pub fn switch(&self, params: SwitchParams) -> Result<SwitchResult> {
        if params.dry_run == Some(true) {
            return self.store().read(|reader| {
                let (session, config) = self.check_switch(reader, params)?;
                self.describe_switch(reader, session, config)
            });
        }
        let switched = self.store().write(|writer| {
            let (mut session, config) = self.check_switch(writer, params)?;
            set_config(writer, &session.id, &mut session.log, Some(&config), &Time::now())?;
            writer.mark_used(&session.id, &session.log)?;
            writer.set_last_session(&self.client, &self.workspace, &session.id)?;
            self.describe_switch(writer, session, config)
        })?;
        let session_id = Some(switched.session.session_id.clone());
        *self.lock_active() = ActiveSession { session_id, config: Some(switched.config.clone()) };
        Ok(switched)
    }

    pub fn active(&self) -> ActiveSession {
        self.lock_active().clone()
    }

    /// Keeps the active config in step with one that this process has committed.
    pub(in crate::service) fn follow_config(&self, session: &SessionId, config: Option<ValidConfig>) {
        let mut active = self.lock_active();
        if active.session_id.as_ref() == Some(session) {
            active.config = config;
        }
    }

    /// Leaves no session active, if the active one is among `gone`.
    pub(in crate::service) fn deactivate(&self, gone: &[SessionId]) {
        let mut active = self.lock_active();
        if active.session_id.as_ref().is_some_and(|id| gone.contains(id)) {
            *active = ActiveSession::default();
        }
    }

    pub(in crate::service) fn check_switch(
        &self,
        reader: &Reader<'_>,
        params: SwitchParams,
    ) -> Result<(StoredSession, ValidConfig)> {
        let session = reader.live_session(&params.session_id)?;
        expect_head(&session, params.expected_head)?;
        let config = self.policy.restore(Restore {
            stored: session.log.state.config.clone().unwrap_or_default(),
            overrides: params.overrides.unwrap_or_default(),
            accept: &params.accept.unwrap_or_default(),
            granted: &reader.consents(&session.id)?,
            bindings: &reader.profile(&session.id)?.bindings,
            required_bindings: &params.require_bindings.unwrap_or_default(),
        })?;
        Ok((session, config))
    }

    fn describe_switch(
        &self,
        reader: &Reader<'_>,
        session: StoredSession,
        config: ValidConfig,
    ) -> Result<SwitchResult> {
        let window = window::first_page(reader, &session)?;
        let session = reader.describe(session)?;
        let mut warnings =
            self.policy.warnings(self.active().config.as_ref().map(ValidConfig::to_stored).as_ref(), &config);
        if let Some(folder) = session.cwd.as_ref().filter(|folder| !Path::new(folder).is_dir()) {
            let message = format!("the session's folder {folder} is not there");
            warnings.push(Warning { kind: WarningKind::FolderMissing, message });
        }
        let env = session.bindings.env(&session.session_id, &self.env_prefix);
        Ok(SwitchResult { session, config, env, warnings, window })
    }

    fn lock_active(&self) -> MutexGuard<'_, ActiveSession> {
        self.active.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
