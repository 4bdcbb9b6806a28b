//! Reads another store's database or a backup, also if that is damaged.

use std::collections::BTreeSet;
use std::path::Path;

use super::copies::Copies;
use super::rebuild;
use super::session::Mended;
use crate::formats::bundle::SavedSession;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::masking::Secrets;
use crate::service::import::database;
use crate::service::task::Task;
use crate::store::{Store, has_damaged_wal};

#[derive(Default)]
pub struct Foreign {
    /// With what is left of the incomplete ones.
    pub trees: Vec<Vec<SavedSession>>,
    /// The sessions of which damage has taken some or all.
    pub incomplete: BTreeSet<SessionId>,
    /// The list of sessions is damaged, so there may have been more.
    pub may_lack_sessions: bool,
    /// The secrets that were erased there.
    pub secrets: Secrets,
}

/// Reads every tree in the database at `path`, or just the session `only` with its subagents. A damaged database is
/// rebuilt into a temporary store first. The file itself is never written to.
pub fn read(path: &Path, only: Option<&SessionId>, task: &Task) -> Result<Foreign> {
    let place = path.to_string_lossy();
    let contents = |store: Store| {
        let secrets = store.read(|reader| reader.erased_secrets_if_any())?;
        Ok(Foreign { trees: database::trees(store, &place, only)?, secrets, ..Foreign::default() })
    };
    let opened = if has_damaged_wal(path) { Err(Error::damaged("its WAL")) } else { Store::open_foreign(path) };
    let sound = opened.and_then(|store| {
        store.read(|reader| match only {
            Some(id) if reader.find(id)?.is_none() => Ok(()),
            Some(id) => reader.tree(id)?.iter().try_for_each(|session| reader.check_underived_data(&session.id)),
            None => reader.check_all_underived_data(&|| task.check()),
        })?;
        contents(store)
    });
    let unreadable = |error: Error| {
        if error.kind == ErrorKind::Cancelled { error } else { Error::import(error).in_file(&place, None) }
    };
    match sound {
        Ok(foreign) => return Ok(foreign),
        Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
        Err(_) => {}
    }
    let new = Store::temporary()?;
    let rebuilt = rebuild::into(&new, (path, &[]), |_: &[SessionId]| Ok(Copies::default()), &task.quietly())
        .map_err(unreadable)?;
    // An import can do without a kept file.
    let lacks_more = |(_, mended): &(SessionId, Mended)| {
        mended.is_lost || mended.losses.records > 0 || mended.losses.may_lack_end || mended.losses.may_lack_attributes
    };
    let incomplete = rebuilt.sessions.into_iter().filter(lacks_more).map(|(id, _)| id).collect();
    Ok(Foreign { incomplete, may_lack_sessions: !rebuilt.knows_every_id, ..contents(new)? })
}

impl Foreign {
    /// Returns the sessions that are whole, and a failure for each other one. Importing half a session would fork a
    /// whole one that is here.
    pub fn into_whole(mut self, path: &Path) -> (Vec<Vec<SavedSession>>, Vec<Error>) {
        for tree in &mut self.trees {
            tree.retain(|session| !self.incomplete.contains(&session.id));
        }
        self.trees.retain(|tree| !tree.is_empty());
        let place = path.to_string_lossy();
        let sessions = self.incomplete.iter().map(|id| format!("session {id}"));
        let failure = |what: String| {
            let message =
                format!("{what} is damaged there; `threadkeep restore` with this file takes what is left of it");
            Error::import(message).in_file(&place, None)
        };
        let list = self.may_lack_sessions.then(|| "the list of sessions".to_owned());
        (self.trees, sessions.chain(list).map(failure).collect())
    }
}
