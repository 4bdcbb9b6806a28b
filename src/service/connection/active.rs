//! `session/active`: the session that this process has switched to.

use std::sync::MutexGuard;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::id::SessionId;
use crate::model::restore::ValidConfig;
use crate::service::recording::ownership::Ownership;
use crate::service::{Service, lock};

/// The session that this process last switched to. Both fields are null before the first switch.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActiveSession {
    pub session_id: Option<SessionId>,
    pub config: Option<ValidConfig>,
}

#[derive(Default)]
pub struct Active {
    session: ActiveSession,
    /// Present if the switch was exclusive.
    ownership: Option<Ownership>,
}

impl Service {
    pub fn active(&self) -> ActiveSession {
        self.lock_active().session.clone()
    }

    /// Whether this process owns the session `id`, through an exclusive switch.
    pub(super) fn owns(&self, id: &SessionId) -> bool {
        let active = self.lock_active();
        active.ownership.is_some() && active.session.session_id.as_ref() == Some(id)
    }

    /// Makes `id` the active session. If we owned it already, we keep that ownership until another session becomes
    /// active.
    pub(super) fn activate(&self, id: SessionId, config: ValidConfig, ownership: Option<Ownership>) {
        let mut active = self.lock_active();
        let is_same_session = active.session.session_id.as_ref() == Some(&id);
        let earlier_ownership = if is_same_session { active.ownership.take() } else { None };
        let session = ActiveSession { session_id: Some(id), config: Some(config) };
        *active = Active { session, ownership: ownership.or(earlier_ownership) };
    }

    /// Keeps the active config in step with a change that this process has committed to the session `id`.
    pub(in crate::service) fn update_active_config(
        &self,
        id: &SessionId,
        change: impl FnOnce(Option<ValidConfig>) -> Option<ValidConfig>,
    ) {
        let active = &mut self.lock_active().session;
        if active.session_id.as_ref() == Some(id) {
            active.config = change(active.config.take());
        }
    }

    /// Leaves no session active, if the active one is among `gone`.
    pub(in crate::service) fn deactivate(&self, gone: &[SessionId]) {
        let mut active = self.lock_active();
        if active.session.session_id.as_ref().is_some_and(|id| gone.contains(id)) {
            *active = Active::default();
        }
    }

    fn lock_active(&self) -> MutexGuard<'_, Active> {
        lock(&self.active)
    }
}
