//! `session/subscribe`: telling a client about changes, whichever process makes them.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::change::SessionChange;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::service::{Service, lock};
use crate::store::Store;

/// How often we ask SQLite whether anybody has committed. That is cheap: it reads a few bytes of shared memory.
const POLL: Duration = Duration::from_millis(50);

/// What has happened since the last notification. Each session is named once.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Changes {
    pub changes: Vec<SessionChange>,
    /// The client fell so far behind that earlier changes are missing. It should list the sessions again.
    pub overflowed: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SubscribeParams {
    /// This session alone. By default, all of them.
    pub session_id: Option<SessionId>,
}

/// Dropping it ends the watching thread.
pub(in crate::service) struct Subscription {
    _alive: mpsc::Sender<()>,
    wanted: Wanted,
}

/// The sessions that the client wants to hear of. `None` stands for all.
type Wanted = Arc<Mutex<HashSet<Option<SessionId>>>>;

impl Service {
    /// Calls `notify` on another thread. While that blocks, changes wait in the database and not in memory.
    pub fn subscribe(&self, params: SubscribeParams, notify: impl Fn(Changes) + Send + 'static) -> Result<()> {
        let mut subscription = lock(&self.subscription);
        if let Some(Subscription { wanted, .. }) = &*subscription {
            lock(wanted).insert(params.session_id);
            return Ok(());
        }
        let wanted = Arc::new(Mutex::new(HashSet::from([params.session_id])));
        let store = Store::open_for(self.access, &self.database)?;
        let mut watcher = Watcher {
            version: store.data_version()?,
            seen: store.read(|reader| reader.latest_change())?,
            store,
            wanted: Arc::clone(&wanted),
        };
        let (alive, ended) = mpsc::channel();
        *subscription = Some(Subscription { _alive: alive, wanted });
        std::thread::spawn(move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                match watcher.poll() {
                    Ok(Some(changes)) => notify(changes),
                    Ok(None) => {}
                    Err(error) => tracing::debug!(%error, "cannot look for changes"),
                }
            }
        });
        Ok(())
    }

    /// Without a session, it ends every subscription.
    pub fn unsubscribe(&self, params: SubscribeParams) {
        let mut subscription = lock(&self.subscription);
        let Some(Subscription { wanted, .. }) = &*subscription else { return };
        let wants_nothing_more = {
            let mut wanted = lock(wanted);
            wanted.remove(&params.session_id);
            wanted.is_empty()
        };
        if wants_nothing_more || params.session_id.is_none() {
            *subscription = None;
        }
    }
}

struct Watcher {
    store: Store,
    version: i64,
    /// The last change that the client has been told of.
    seen: i64,
    wanted: Wanted,
}

impl Watcher {
    fn poll(&mut self) -> Result<Option<Changes>> {
        let version = self.store.data_version()?;
        if version == self.version {
            return Ok(None);
        }
        let (changes, is_whole, latest) = self.store.read(|reader| {
            let mut changes = self.one_for_each_session(reader.changes_since(self.seen)?);
            for change in &mut changes {
                // A damaged session must not keep the client from hearing of the others.
                change.head = reader.find(&change.session_id).ok().flatten().map(|session| session.log.state.head);
            }
            Ok((changes, reader.has_changes_since(self.seen)?, reader.latest_change()?))
        })?;
        (self.version, self.seen) = (version, latest);
        Ok((!changes.is_empty() || !is_whole).then_some(Changes { changes, overflowed: !is_whole }))
    }

    fn one_for_each_session(&self, journal: Vec<SessionChange>) -> Vec<SessionChange> {
        let wanted = lock(&self.wanted);
        let is_wanted =
            |change: &SessionChange| wanted.contains(&None) || wanted.contains(&Some(change.session_id.clone()));
        let (mut changes, mut places) = (Vec::<SessionChange>::new(), HashMap::new());
        for change in journal.into_iter().filter(is_wanted) {
            let place = *places.entry(change.session_id.clone()).or_insert(changes.len());
            match changes.get_mut(place) {
                None => changes.push(change),
                Some(earlier) => earlier.absorb(change),
            }
        }
        changes
    }
}
