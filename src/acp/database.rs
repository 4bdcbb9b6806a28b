//! Opens the database for the proxy. The conversation has to go on even if the database cannot be opened.

use std::sync::OnceLock;

use super::mapping::turn;
use crate::model::error::{ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::recording::Batch;
use crate::service::Service;
use crate::service::connection::initialize::{InitializeParams, ProgramInfo};
use crate::service::connection::locations::Locations;
use crate::service::recording::ownership::Ownership;

pub struct Database {
    locations: Locations,
    service: OnceLock<Service>,
}

impl Database {
    pub fn new(locations: Locations) -> Self {
        Self { locations, service: OnceLock::new() }
    }

    /// Opens the database on first use. After a failure, the next call tries again.
    pub fn service(&self) -> Result<&Service> {
        if let Some(service) = self.service.get() {
            return Ok(service);
        }
        let client_info = ProgramInfo { name: "acp".to_owned(), version: None };
        let opened = Service::open(&self.locations, InitializeParams { client_info, workspace: None, host: None })?;
        opened.sync_in_background();
        Ok(self.service.get_or_init(|| opened))
    }

    pub fn finish(&self) {
        if let Some(service) = self.service.get() {
            service.finish_background_sync();
        }
    }

    pub fn has_session(&self, id: &SessionId) -> bool {
        self.service().and_then(|service| service.has_session(id)).unwrap_or(false)
    }

    /// Locks a session, so that no other proxy records into it. It fails only if another process holds the lock.
    ///
    /// After any other error it returns `None`, since a disk without locks must not stop the conversation.
    pub fn lock_session(&self, id: &SessionId) -> Result<Option<Ownership>> {
        match self.service().and_then(|service| service.take_ownership(id)) {
            Ok(ownership) => Ok(Some(ownership)),
            Err(error) if error.kind == ErrorKind::Busy => Err(error),
            Err(error) => {
                tracing::warn!(%error, "the session has no lock");
                Ok(None)
            }
        }
    }

    /// Closes the open turns of all sessions whose proxy has died.
    pub fn mark_crashed_turns(&self) {
        let Ok(service) = self.service() else { return };
        for (id, _ownership) in service.abandoned() {
            self.mark_crashed_turn(&id);
        }
    }

    /// Closes a turn that the session's last owner left open. The caller is its owner now.
    pub fn mark_crashed_turn(&self, id: &SessionId) {
        let marked = self.service().and_then(|service| {
            let entries = turn::after_crash(&service.last_entries(id, turn::is_boundary)?);
            if entries.is_empty() { Ok(()) } else { service.record(id, &Batch { entries, ..Batch::default() }) }
        });
        if let Err(error) = marked
            && error.kind != ErrorKind::NotFound
        {
            tracing::warn!(%error, "cannot check a session for an interrupted turn");
        }
    }
}
