//! The second half of a restore: ordinary imports, for what the store has lost without a trace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{AGENTS_FILES, Condition, REMOTE, Restoring, import_agents, pull};
use crate::formats::bundle::SavedSession;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::report::ImportStatus;
use crate::service::Service;
use crate::service::import::repair::foreign::Foreign;
use crate::service::import::repair::session::Mended;
use crate::service::import::tree;
use crate::service::task::Task;
use crate::service::upkeep::erase::erase_bodies;
use crate::service::upkeep::erase_secret::adopt_erased_secrets;
use crate::store::{Backups, Store};

type Outcomes = BTreeMap<SessionId, Mended>;

/// An automatic backup, or the file that the user named.
pub struct OtherStore {
    pub path: PathBuf,
    /// Only an automatic backup is sure to hold this machine's consents and links.
    pub is_automatic_backup: bool,
    pub contents: Foreign,
}

impl OtherStore {
    pub fn origin(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub fn sessions(&self) -> impl Iterator<Item = &SavedSession> {
        self.contents.trees.iter().flatten()
    }

    /// Imports one of its sessions. Where both sides have turns of their own, that makes a fork.
    fn give(&self, session: &SavedSession, store: &Store, outcomes: &mut Outcomes, task: &Task) -> Result<()> {
        let id = &session.id;
        let (is_here, is_missing) =
            store.read(|reader| Ok((reader.shelf(id)?.is_some(), reader.is_missing_without_purge(id)?)))?;
        // Gaps on either side would make a fork of what is one conversation.
        let has_gaps_here = has_gaps(outcomes, id);
        let has_gaps_there = self.contents.incomplete.contains(id);
        if !is_missing && (!is_here || has_gaps_here || has_gaps_there) {
            return Ok(());
        }
        let imported = tree::import_saved(store, std::slice::from_ref(session), &task.meter(0))?;
        if is_missing {
            let mut mended = Mended::default();
            mended.losses.is_from_damaged_copy = has_gaps_there;
            outcomes.insert(id.clone(), mended);
        }
        if imported.status != ImportStatus::Unchanged {
            outcomes.entry(imported.session_id).or_default().filled_from.insert(self.origin());
        }
        Ok(())
    }
}

impl Restoring<'_> {
    pub(super) fn take_from_other_stores(
        &mut self,
        store: &Store,
        condition: &Condition,
        outcomes: &mut Outcomes,
    ) -> Result<()> {
        let (others, task) = (std::mem::take(&mut self.others), &self.task.quietly());
        let irreplaceable = Backups::of(store.path()).irreplaceable(store);
        let open =
            |other: &OtherStore| other.is_automatic_backup.then(|| Store::open_foreign(&other.path).ok()).flatten();
        let backups = Vec::from_iter(others.iter().map(open));
        let mut erased = Vec::new();
        let mut taken = Vec::new();
        // A database that has taken a deleted one's place has forgotten what was erased and purged.
        for (other, backup) in others.iter().zip(&backups).filter_map(|(other, backup)| Some((other, backup.as_ref()?)))
        {
            backup.read(|backup| store.write(|writer| writer.copy_removals(backup)))?;
            if irreplaceable.contains(&other.path) {
                erased.extend(backup.read(|backup| backup.erased_bodies()).unwrap_or_default());
            }
        }
        for (other, backup) in others.iter().zip(&backups) {
            let may_have_more = !other.is_automatic_backup || irreplaceable.contains(&other.path);
            let mut is_all_taken = true;
            if may_have_more {
                for session in other.sessions() {
                    let given = other.give(session, store, outcomes, task);
                    is_all_taken &= self.unless_failed("a session cannot be taken", given)?.is_some();
                }
            }
            for id in &other.contents.incomplete {
                if store.read(|reader| reader.is_missing_without_purge(id))? {
                    outcomes.insert(id.clone(), Mended { is_lost: true, ..Mended::default() });
                }
            }
            if let Some(backup) = backup
                && (may_have_more || matches!(condition, Condition::Damaged(_)))
            {
                copy_local_state(backup, store, outcomes)?;
                if is_all_taken {
                    taken.push(other.path.as_path());
                }
            }
        }
        Backups::note_restored(&taken, store)?;
        // Last, since an erasure replaces the backups.
        self.unless_failed("an erasure is unfinished", erase_bodies(store, &erased))?;
        others
            .iter()
            .try_for_each(|other| adopt_erased_secrets(store, &other.contents.secrets, &|| task.check()).map(drop))
    }

    /// Updates from the agents and the remote the sessions that a backup gave, or that may lack something. If the list
    /// of sessions is lost, it takes all that they have.
    pub(super) fn take_from_agents_and_remote(
        &mut self,
        service: &Service,
        outcomes: &mut Outcomes,
        knows_every_id: bool,
    ) -> Result<()> {
        type Take = fn(&Service, Option<&BTreeSet<SessionId>>, &Task) -> Result<()>;
        let may_gain = |(id, it): &(&SessionId, &Mended)| {
            !has_gaps(outcomes, id) && (it.lacks_anything() || !it.filled_from.is_empty())
        };
        let wanted: BTreeSet<_> = outcomes.iter().filter(may_gain).map(|(id, _)| id.clone()).collect();
        let every_id = || service.store().read(|reader| reader.every_id());
        for (origin, take) in [(AGENTS_FILES, import_agents as Take), (REMOTE, pull)] {
            let before = BTreeSet::from_iter(every_id()?);
            let outcome = take(service, knows_every_id.then_some(&wanted), &self.task.quietly());
            self.unless_failed(&format!("{origin} cannot be read"), outcome)?;
            for id in every_id()?.into_iter().filter(|id| !before.contains(id)) {
                outcomes.insert(id, Mended { filled_from: [origin.to_owned()].into(), ..Mended::default() });
            }
        }
        Ok(())
    }
}

/// Copies the links and consents from `backup`. Without the links, the next import would take each agent's copy of a
/// carried session for a new session.
fn copy_local_state(backup: &Store, store: &Store, outcomes: &Outcomes) -> Result<()> {
    backup.read(|backup| {
        store.write(|writer| {
            let mut ids = writer.every_id()?.into_iter().filter(|id| !has_gaps(outcomes, id));
            ids.try_for_each(|id| writer.copy_local_state(backup, &id))
        })
    })
}

fn has_gaps(outcomes: &Outcomes, id: &SessionId) -> bool {
    outcomes.get(id).is_some_and(|outcome| !outcome.is_lost && outcome.losses.records > 0)
}
