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
    hold: Option<Ownership>,
}

impl Service {
    pub fn active(&self) -> ActiveSession {
        self.lock_active().session.clone()
    }

    /// Whether this process holds the session `id`.
    pub(super) fn holds(&self, id: &SessionId) -> bool {
        let active = self.lock_active();
        active.hold.is_some() && active.session.session_id.as_ref() == Some(id)
    }

    /// A hold lasts until another session becomes active.
    pub(super) fn activate(&self, id: SessionId, config: ValidConfig, hold: Option<Ownership>) {
        let mut active = self.lock_active();
        let earlier_hold = active.hold.take().filter(|_| active.session.session_id.as_ref() == Some(&id));
        let session = ActiveSession { session_id: Some(id), config: Some(config) };
        *active = Active { session, hold: hold.or(earlier_hold) };
    }

    /// Keeps the active config in step with a change that this process has committed to the session `id`.
    pub(in crate::service) fn follow_config(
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
