//! Catching up: imports what the agents have written since the last time, at the places that the user has imported
//! before.

use std::path::Path;

use crate::agents;
use crate::agents::discover::discover_among;
use crate::agents::kit::{Findings, SearchScope};
use crate::model::error::{Error, Result};
use crate::model::problem::FileProblem;
use crate::service::Service;
use crate::service::import::Batch;
use crate::service::import::followed_places::PlaceBeforeImport;
use crate::service::import::tree::ImportOptions;
use crate::service::task::Task;
use crate::store::{Access, FollowedPlace};

/// Whether anybody waits for an import that they did not ask for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// Give up if another process keeps the store busy.
    SomebodyWaits,
    Background,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Followed {
    NothingNew,
    TookIn,
    StoreIsBusy,
}

impl Service {
    /// Imports what has changed at the followed places, unless the settings or a read-only store forbid it.
    /// A file that cannot be read is for `import --all` to report.
    pub fn catch_up_with_agents(&self, urgency: Urgency, task: &Task) -> Result<Followed> {
        if !self.settings.import.catch_up || self.access == Access::ReadOnly {
            return Ok(Followed::NothingNew);
        }
        let mut outcome = Followed::NothingNew;
        let mut places = self.store().read(|reader| reader.followed_places())?;
        // Databases come first: a chat that is also in a folder of transcripts is only abridged there.
        places.sort_by_cached_key(|place| Path::new(&place.path).is_dir());
        for FollowedPlace { agent, path, fingerprints } in places {
            // A later version may have followed an agent that this one does not know.
            let Some(agent) = agents::named(&agent) else { continue };
            let place = PlaceBeforeImport::look_at(agent, path.into());
            let changed = place.inventory.changed_since(&fingerprints);
            if changed.is_empty() {
                continue;
            }
            if !self.wait_until_free_to_import(urgency)? {
                return Ok(Followed::StoreIsBusy);
            }
            let findings = if agent.finds_related_files() {
                discover_among(agent, changed, &|_| task.check().map(|()| None))?
            } else {
                self.find_in(agent, vec![place.path.clone()], SearchScope::All, task)?.1.findings
            };
            let failures = self.import_unasked(findings, task)?;
            self.follow(&[place], &failures)?;
            outcome = Followed::TookIn;
        }
        Ok(outcome)
    }

    /// Takes the lock that lets only one background import run at a time. It returns `None` if another has it.
    pub fn try_to_start_background_import(&self) -> Result<Option<std::fs::File>> {
        let lock = self.store().background_lock()?;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }

    /// For an import that nobody asked for. Returns false if somebody waits and another process keeps the store busy.
    pub(super) fn wait_until_free_to_import(&self, urgency: Urgency) -> Result<bool> {
        if urgency == Urgency::Background {
            return Ok(true);
        }
        let store = self.store();
        if store.is_busy()? {
            return Ok(false);
        }
        // A background import that is running is probably taking in the same files.
        store.wait_for_background();
        Ok(true)
    }

    /// Imports `findings`, and returns what could not be read. Sessions that were purged stay out.
    pub(super) fn import_unasked(&self, findings: Findings, task: &Task) -> Result<Vec<FileProblem>> {
        let batch = Batch { saved: Vec::new(), secrets: Default::default(), findings };
        let (_, failures) =
            self.import_batch(batch, ImportOptions { respects_purges: true, ..ImportOptions::default() }, task)?;
        Ok(failures.iter().flat_map(Error::file_problems).cloned().collect())
    }
}
