//! Small questions that the command line asks: which session or entry a short id means, and how many sessions there
//! are.

use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::session::Shelf;
use crate::service::Service;
use crate::store::Filter;
use std::fmt::Display;

const SHORTEST_ID: usize = 8;
const CANDIDATES_NAMED: usize = 5;

impl Service {
    /// Finds the session that has the id `prefix`, or the only one whose id starts with it. If there is none, it tries
    /// the ids that the agents have for their copies.
    pub fn resolve(&self, prefix: &str) -> Result<SessionId> {
        resolve(prefix, |limit| {
            self.store().read(|reader| match reader.ids_starting_with(prefix, limit)? {
                ids if ids.is_empty() => reader.ids_by_native_id(prefix, limit),
                ids => Ok(ids),
            })
        })
    }

    /// Finds the entry that has the id `prefix`, or the only one whose id starts with it.
    pub fn resolve_entry(&self, session: &SessionId, prefix: &str) -> Result<EntryId> {
        let ids = self.store().read(|reader| {
            reader.entry_ids_starting_with(&reader.session(session)?.log, prefix, CANDIDATES_NAMED + 1)
        })?;
        only_one("entry", prefix, ids)
    }

    /// Like [`Self::resolve_entry`], but it also looks in the subagents, and returns the session that has the entry.
    pub fn resolve_entry_in_tree(&self, root: &SessionId, prefix: &str) -> Result<(SessionId, EntryId)> {
        self.store().read(|reader| {
            let mut found = Vec::new();
            for session in reader.tree(root)? {
                let ids = reader.entry_ids_starting_with(&session.log, prefix, CANDIDATES_NAMED + 1)?;
                found.extend(ids.into_iter().map(|id| (session.id.clone(), id)));
                if session.id == *root && !found.is_empty() {
                    break;
                }
            }
            found.sort_by(|(_, a), (_, b)| a.as_str().cmp(b.as_str()));
            found.truncate(CANDIDATES_NAMED + 1);
            only_one("entry", prefix, found.iter().map(|(_, id)| id.clone()).collect())?;
            Ok(found.swap_remove(0))
        })
    }

    /// Shortens `id` as far as [`Self::resolve_entry`] can still find it.
    pub fn short_entry_id(&self, session: &SessionId, id: &EntryId) -> Result<String> {
        self.store().read(|reader| {
            let (log, id) = (reader.session(session)?.log, id.as_str());
            for (end, _) in id.char_indices().skip(SHORTEST_ID) {
                if reader.entry_ids_starting_with(&log, &id[..end], 2)?.len() == 1 {
                    return Ok(id[..end].to_owned());
                }
            }
            Ok(id.to_owned())
        })
    }

    /// Shortens `id` as far as [`Self::resolve`] can still find it.
    pub fn short_id(&self, id: &SessionId) -> Result<String> {
        let shared =
            |other: &SessionId| id.as_str().chars().zip(other.as_str().chars()).take_while(|(a, b)| a == b).count();
        let longest = self.store().read(|reader| reader.neighbours(id))?.iter().map(shared).max().unwrap_or(0);
        Ok(id.as_str().chars().take(SHORTEST_ID.max(longest + 1)).collect())
    }

    /// How many sessions a plain list has, in the folder `cwd` or in all.
    pub fn count(&self, cwd: Option<&str>) -> Result<usize> {
        let keys = self.project_keys(cwd)?;
        let filter = Filter { shelves: &[Shelf::Active], projects: keys.as_deref(), ..Filter::default() };
        self.store().read(|reader| Ok(reader.session_ids(&filter, true)?.len()))
    }
}

/// `starting_with` gives, in order, up to a number of the ids that start with `prefix`.
pub(in crate::service) fn resolve(
    prefix: &str,
    starting_with: impl FnOnce(usize) -> Result<Vec<SessionId>>,
) -> Result<SessionId> {
    only_one("session", prefix, starting_with(CANDIDATES_NAMED + 1)?)
}

fn only_one<Id: Clone + Display>(noun: &str, prefix: &str, ids: Vec<Id>) -> Result<Id> {
    match &ids[..] {
        _ if prefix.is_empty() => Err(Error::not_found(format!("the {noun} id cannot be empty"))),
        [] => Err(Error::not_found(format!("no {noun}'s id starts with {prefix}"))),
        [first, others @ ..] if others.is_empty() || first.to_string() == prefix => Ok(first.clone()),
        ids => {
            let mut names: Vec<_> = ids.iter().map(Id::to_string).collect();
            for name in names.iter_mut().skip(CANDIDATES_NAMED) {
                *name = "…".to_owned();
            }
            Err(Error::conflict(format!("several ids start with {prefix}: {}", names.join(", "))))
        }
    }
}
