//! Reads sessions from a Threadkeep database for an import: from another one, from a backup, or from the one in use.

use std::sync::Arc;

use super::sources::kept_source;
use crate::formats::bundle::SavedSession;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::record::{self, Sink};
use crate::store;
use crate::store::{Filter, Reader, SharedStore, Store, StoredSession};

/// Every tree in another store, or just the session `only` with its subagents. `place` names it in a report.
pub fn trees(store: Store, place: &str, only: Option<&SessionId>) -> Result<Vec<Vec<SavedSession>>> {
    // Damage there fails the import, and is no fault of our own storage.
    let foreign = {
        let place = place.to_owned();
        move |error| Error::import(error).in_file(&place, None)
    };
    let store = SharedStore::from(store);
    let read = store.read(|reader| {
        let roots = match only {
            Some(id) => reader.find(id)?.into_iter().map(|session| session.id).collect(),
            None => reader.session_ids(&Filter::default(), true)?,
        };
        let member = |session| saved_session(&store, reader, session, place, foreign.clone());
        roots.iter().map(|root| reader.tree(root)?.into_iter().map(member).collect()).collect()
    });
    read.map_err(foreign)
}

/// Describes `session`. Its records and files are read only when they are needed, and `unreadable` wraps any error
/// then.
pub fn saved_session(
    store: &SharedStore,
    reader: &Reader<'_>,
    session: StoredSession,
    place: &str,
    unreadable: impl Fn(Error) -> Error + Send + Sync + 'static,
) -> Result<SavedSession> {
    let StoredSession { id, log, .. } = session;
    let sources = reader.sources(&log)?.iter().map(|kept| kept_source(store, &log, kept, place)).collect();
    let store = store.clone();
    let records = Arc::new(move |sink: Sink<'_>| {
        let mut head = Hash::default();
        // A log only grows, so its first records are the same in every transaction.
        for seqs in store::pages(log.all()) {
            for record in store.read(|reader| reader.records(&log, seqs)).map_err(&unreadable)? {
                head = record::chain(head, record.digest());
                sink(record)?;
            }
        }
        if head == log.state.head {
            Ok(())
        } else {
            Err(unreadable(Error::storage("a session's hash chain is broken")))
        }
    });
    Ok(SavedSession {
        profile: reader.profile(&id)?,
        attributes: reader.attributes(&id)?,
        id,
        path: place.to_owned(),
        sources,
        records,
    })
}

/// A session of the database in use.
pub fn local_session(store: &Store, session: StoredSession) -> Result<SavedSession> {
    let shared = store.shared()?;
    store.read(|reader| saved_session(&shared, reader, session, &store.path().to_string_lossy(), |error| error))
}
