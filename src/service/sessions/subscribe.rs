//! `session/subscribe`: telling a client about changes, whichever process makes them.

use std::collections::HashMap;
use std::sync::PoisonError;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::session::ChangeKind;
use crate::service::Service;
use crate::store::Store;

/// Asking SQLite whether anybody has committed reads a few bytes of shared memory.
const POLL: Duration = Duration::from_millis(50);

/// What has happened since the last notification. Each session is named once.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Changes {
    pub changes: Vec<SessionChange>,
    /// The client fell so far behind that earlier changes are missing. It should list the sessions again.
    pub overflowed: bool,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionChange {
    pub session_id: SessionId,
    pub kind: ChangeKind,
}

/// Dropping it ends the watching thread.
pub(in crate::service) type Subscription = mpsc::Sender<()>;

impl Service {
    /// Calls `notify` on another thread. While that blocks, changes wait in the database and not in memory.
    pub fn subscribe(&self, notify: impl Fn(Changes) + Send + 'static) -> Result<()> {
        let mut subscription = self.subscription.lock().unwrap_or_else(PoisonError::into_inner);
        if subscription.is_some() {
            return Ok(());
        }
        let store = Store::open(&self.database)?;
        let mut watcher =
            Watcher { version: store.data_version()?, seen: store.read(|reader| reader.latest_change())?, store };
        let (alive, ended) = mpsc::channel();
        *subscription = Some(alive);
        std::thread::spawn(move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                match watcher.poll() {
                    Ok(changes) => changes.into_iter().for_each(&notify),
                    Err(error) => tracing::debug!(%error, "cannot look for changes"),
                }
            }
        });
        Ok(())
    }

    pub fn unsubscribe(&self) {
        self.subscription.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

struct Watcher {
    store: Store,
    version: i64,
    /// The last change that the client has been told of.
    seen: i64,
}

impl Watcher {
    fn poll(&mut self) -> Result<Option<Changes>> {
        let version = self.store.data_version()?;
        if version == self.version {
            return Ok(None);
        }
        let (journal, is_whole, latest) = self.store.read(|reader| {
            Ok((reader.changes_since(self.seen)?, reader.has_changes_since(self.seen)?, reader.latest_change()?))
        })?;
        (self.version, self.seen) = (version, latest);

        let (mut changes, mut places) = (Vec::<SessionChange>::new(), HashMap::new());
        for (session_id, kind) in journal {
            let place = *places.entry(session_id.clone()).or_insert(changes.len());
            match changes.get_mut(place) {
                None => changes.push(SessionChange { session_id, kind }),
                // To a client that has not heard of it yet, it is still new.
                Some(_) if kind == ChangeKind::Changed => {}
                Some(earlier) => earlier.kind = kind,
            }
        }
        Ok((!changes.is_empty()).then_some(Changes { changes, overflowed: !is_whole }))
    }
}
