//! The proxy's way to the database, which may be out of reach for a while or for good.

use std::sync::OnceLock;

use super::mapping::turn;
use crate::model::error::{ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::recording::Batch;
use crate::service::Service;
use crate::service::connection::initialize::{InitializeParams, ProgramInfo};
use crate::service::connection::locations::Locations;
use crate::service::recording::ownership::Ownership;

pub struct Archive {
    locations: Locations,
    service: OnceLock<Service>,
}

impl Archive {
    pub fn new(locations: Locations) -> Self {
        Self { locations, service: OnceLock::new() }
    }

    /// Tries again each time, until the database has opened.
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

    pub fn has(&self, id: &SessionId) -> bool {
        self.service().and_then(|service| service.has_session(id)).unwrap_or(false)
    }

    /// Fails only if the session has another owner: a disk that takes no lock must not stop the conversation.
    pub fn own(&self, id: &SessionId) -> Result<Option<Ownership>> {
        match self.service().and_then(|service| service.own(id)) {
            Err(error) if error.kind == ErrorKind::Busy => Err(error),
            outcome => Ok(outcome.inspect_err(|error| tracing::warn!(%error, "the session has no lock")).ok()),
        }
    }

    pub fn mark_crashed_turns(&self) {
        for (id, _ownership) in self.service().into_iter().flat_map(Service::abandoned) {
            self.mark_crashed_turn(&id);
        }
    }

    /// Closes a turn that the session's last owner left open. The caller is its owner now.
    pub fn mark_crashed_turn(&self, id: &SessionId) {
        let marked = self.service().and_then(|service| {
            let entries = turn::after_crash(&service.last_entries(id, turn::is_boundary)?);
            if entries.is_empty() { Ok(()) } else { service.record(id, &Batch { entries, ..Batch::default() }) }
        });
        if let Some(error) = marked.err().filter(|error| error.kind != ErrorKind::NotFound) {
            tracing::warn!(%error, "cannot check a session for an interrupted turn");
        }
    }
}
