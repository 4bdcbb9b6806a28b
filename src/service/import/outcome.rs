//! Where an imported session is to go, and what became of it.

use std::collections::BTreeMap;

use crate::model::id::SessionId;
use crate::model::report::{ImportStatus, Imported};
use crate::model::session::Shelf;

/// What became of one session.
pub struct SessionOutcome {
    pub session: SessionId,
    pub status: ImportStatus,
    /// Whether a newer reader has read its kept files again.
    pub reread: bool,
    /// Whether it has come back from the trash or from a purge, because its agent went on with it.
    pub restored: bool,
}

impl SessionOutcome {
    pub fn new(session: &SessionId, status: ImportStatus) -> Self {
        Self { session: session.clone(), status, reread: false, restored: false }
    }

    pub fn report(self, shelf: Option<Shelf>, (format, native_id): (&str, &str), subagent_count: usize) -> Imported {
        let Self { session: session_id, status, reread, restored } = self;
        let shelf = shelf.filter(|&shelf| shelf != Shelf::Active);
        let format = format.to_owned();
        let native_id = native_id.to_owned();
        let unknown_records = BTreeMap::new();
        Imported {
            session_id,
            native_id,
            format,
            status,
            subagent_count,
            reread,
            restored,
            healed: false,
            shelf,
            unknown_records,
        }
    }
}

/// Where a session of a tree goes.
pub struct Placement {
    pub id: SessionId,
    /// Its parent, if that has another id here than the tree says.
    pub moved_under: Option<SessionId>,
}
