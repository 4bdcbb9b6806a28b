//! Versions of a session that were pushed without knowing of each other.
//!
//! The sync decides what becomes of them, and this file only gives it the means. The sync can read a concurrent version
//! as if it were the session, write to the session as if that version were not there, and at last record that it has
//! been merged.

use std::collections::{BTreeMap, BTreeSet};

use super::Folder;
use super::history::History;
use super::item::{End, Version};
use super::update::succession;
use crate::model::error::Result;
use crate::model::id::SessionId;

/// The versions that one machine has pushed, and that have lost to another machine's. A session and its subagents
/// diverge together, and so have to be merged together.
#[derive(Clone, Default)]
pub struct ConcurrentPush(BTreeMap<SessionId, Version>);

impl ConcurrentPush {
    pub fn ids(&self) -> Vec<SessionId> {
        self.0.keys().cloned().collect()
    }
}

/// Which version counts as the session, if it has several.
#[derive(Default)]
pub enum View {
    #[default]
    Usual,
    ConcurrentFirst(ConcurrentPush),
    ConcurrentLast(ConcurrentPush),
}

impl View {
    pub fn concerns(&self, session: &SessionId) -> bool {
        match self {
            Self::Usual => false,
            Self::ConcurrentFirst(push) | Self::ConcurrentLast(push) => push.0.contains_key(session),
        }
    }

    pub fn apply(&self, session: &SessionId, history: &mut History) {
        match self {
            Self::ConcurrentFirst(ConcurrentPush(versions)) if let Some(concurrent) = versions.get(session) => {
                history.reorder(|version| version.is_same_as(concurrent));
            }
            Self::ConcurrentLast(ConcurrentPush(versions)) if let Some(concurrent) = versions.get(session) => {
                history.reorder(|version| !version.is_same_as(concurrent));
            }
            _ => {}
        }
    }
}

impl Folder {
    /// Finds one machine's concurrent versions, leaving out the sessions in `passed_over`.
    pub fn next_concurrent_push(&self, passed_over: &BTreeSet<SessionId>) -> Result<Option<ConcurrentPush>> {
        let (mut versions, mut writer) = (BTreeMap::new(), None);
        for id in self.index.ids("SELECT id FROM sessions WHERE has_rivals", [])? {
            let history = self.history(&id)?;
            if passed_over.contains(&id) {
                continue;
            }
            let mut candidates = history.concurrent_versions().map(|each| each.version);
            // The first version that we find decides the machine.
            let found = candidates.find(|version| *writer.get_or_insert(version.writer.clone()) == version.writer);
            if let Some(concurrent) = found {
                versions.insert(id.clone(), concurrent.clone());
            }
        }
        Ok(if versions.is_empty() { None } else { Some(ConcurrentPush(versions)) })
    }

    /// While `work` runs, the concurrent versions count as their sessions.
    pub fn showing<T>(&self, concurrent: &ConcurrentPush, work: impl FnOnce() -> T) -> T {
        self.in_view(View::ConcurrentFirst(concurrent.clone()), work)
    }

    /// While `work` runs, the concurrent versions never count as their sessions, whatever is written.
    pub fn hiding<T>(&self, concurrent: &ConcurrentPush, work: impl FnOnce() -> T) -> T {
        self.in_view(View::ConcurrentLast(concurrent.clone()), work)
    }

    /// The subagents that were started in the part of a concurrent version's log which the winner does not have.
    pub fn subagents_of(&self, ConcurrentPush(versions): &ConcurrentPush) -> Result<BTreeSet<SessionId>> {
        let mut found = BTreeSet::new();
        for (parent, concurrent) in versions {
            let history = self.history(parent)?;
            let passes = |log: End, End(count, head): End| -> Result<bool> {
                Ok(count == 0 || count <= log.count() && self.head_at(&history, log, count)? == head)
            };
            let winner = history.winner().map(|winner| winner.version.log()).unwrap_or_default();
            for subagent in self.subagents(parent)? {
                if let Some(start) = self.winner(&subagent)?.and_then(|version| version.parent_log)
                    && passes(concurrent.log(), start)?
                    && !passes(winner, start)?
                {
                    found.insert(subagent);
                }
            }
        }
        Ok(found)
    }

    /// Records that the concurrent versions have been merged into their sessions, except for those in `failed`.
    pub fn settle(&self, concurrent: &ConcurrentPush, failed: &BTreeSet<SessionId>) -> Result<()> {
        let mut pack = self.new_pack()?;
        self.hiding(concurrent, || -> Result<()> {
            for (id, concurrent) in concurrent.0.iter().filter(|(id, _)| !failed.contains(id)) {
                let history = self.history(id)?;
                let Some(winner) = history.winner().filter(|winner| !winner.version.is_same_as(concurrent)) else {
                    continue;
                };
                let description = self.description(&history, winner)?;
                let mut succession = succession(&history, &description);
                succession.supersedes.extend(history.same_as(concurrent).cloned());
                // If the concurrent version is from before a purge, its packs are about to go one by one.
                succession.supersedes.extend(history.ancestors([concurrent]).into_iter().cloned());
                self.add_version(&mut pack, id, description, succession)?;
            }
            Ok(())
        })?;
        if pack.item_count() == 0 { Ok(()) } else { self.publish(pack, self.new_cover()) }
    }

    fn in_view<T>(&self, view: View, work: impl FnOnce() -> T) -> T {
        let switch_to = |view| {
            self.view.replace(view);
            self.histories.borrow_mut().clear();
        };
        switch_to(view);
        let value = work();
        switch_to(View::Usual);
        value
    }
}
