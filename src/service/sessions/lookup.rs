//! Small questions that a person's frontend asks: short ids, counts, and where a window starts.

use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::session::Shelf;
use crate::service::Service;
use crate::service::conversation::window::window_of;
use crate::store::Filter;
use std::fmt::Display;

const SHORTEST_ID: usize = 8;
const CANDIDATES_NAMED: usize = 5;

impl Service {
    /// The session with this id, or else the only one whose id starts so. Failing that, the same by an agent's own id.
    pub fn resolve(&self, prefix: &str) -> Result<SessionId> {
        resolve(prefix, |limit| {
            self.store().read(|reader| match reader.ids_starting_with(prefix, limit)? {
                ids if ids.is_empty() => reader.ids_by_native_id(prefix, limit),
                ids => Ok(ids),
            })
        })
    }

    /// The entry with this id, or else the only one whose id starts so.
    pub fn resolve_entry(&self, session: &SessionId, prefix: &str) -> Result<EntryId> {
        let ids = self.store().read(|reader| {
            reader.entry_ids_starting_with(&reader.session(session)?.log, prefix, CANDIDATES_NAMED + 1)
        })?;
        only_one("entry", prefix, ids)
    }

    /// The same, in the session or else in one of its subagents. It also gives the session that has the entry.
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

    /// A start of `id` that [`Self::resolve_entry`] takes for it.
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

    /// A start of `id` that [`Self::resolve`] takes for it.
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

    /// The `windowStart` of `session/window`, without its entries.
    pub fn window_start(&self, id: &SessionId) -> Result<u64> {
        self.store().read(|reader| Ok(window_of(reader, &reader.session(id)?.log, None)?.start))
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
            names.iter_mut().skip(CANDIDATES_NAMED).for_each(|name| *name = "…".to_owned());
            Err(Error::conflict(format!("several ids start with {prefix}: {}", names.join(", "))))
        }
    }
}
