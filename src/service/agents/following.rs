//! Catching up: taking in what the agents have written at the places that the user has imported before.

use std::path::{Path, PathBuf};

use crate::agents::discover::discover_among;
use crate::agents::kit::{DiskFile, Findings, SearchScope};
use crate::agents::{self, Agent, Format, Inventory};
use crate::model::error::{Error, Result};
use crate::model::problem::{FileProblem, ProblemCode};
use crate::service::Service;
use crate::service::import::Batch;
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

/// A place's files just before an import. What changes during the import is thus found by the next look.
pub(in crate::service) struct PlaceBeforeImport {
    agent: &'static dyn Agent,
    path: PathBuf,
    inventory: Inventory,
}

impl PlaceBeforeImport {
    pub fn look_at(agent: &'static dyn Agent, path: PathBuf) -> Self {
        Self { agent, inventory: Inventory::of(agent, &path), path }
    }

    /// The agents' places that lie at or below `path`.
    pub fn all_below(path: &Path, format: Option<Format>) -> Vec<Self> {
        let Ok(path) = path.canonicalize() else { return Vec::new() };
        let mut places = Vec::new();
        for &agent in agents::AGENTS.iter().filter(|&&agent| format.is_none_or(|it| it == Format::Agent(agent))) {
            // A place may itself be a link that leads elsewhere.
            let is_below = |place: &PathBuf| {
                place.exists()
                    && (place.starts_with(&path) || place.canonicalize().is_ok_and(|it| it.starts_with(&path)))
            };
            let own = agent.layout().paths().unwrap_or_default();
            places.extend(own.into_iter().filter(is_below).map(|place| Self::look_at(agent, place)));
        }
        places
    }

    /// Whether a search came to this place. One of a home passes over a folder that a variable has moved.
    pub fn was_searched(&self, findings: &Findings) -> bool {
        let Ok(place) = self.path.canonicalize() else { return false };
        findings.trees.iter().filter(|tree| tree.root.agent.name() == self.agent.name()).any(|tree| {
            // A session in a database is named by the database's path, `#` and its id.
            let path = tree.root.path();
            let file = if place.is_file() { path.rsplit_once('#').map_or(path, |(file, _)| file) } else { path };
            Path::new(file).canonicalize().is_ok_and(|file| file.starts_with(&place))
        })
    }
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

    /// Keeps other background imports waiting for as long as the result lives. It is `None` if one is running.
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

    /// Returns what could not be read. What was purged stays out.
    pub(super) fn import_unasked(&self, findings: Findings, task: &Task) -> Result<Vec<FileProblem>> {
        let batch = Batch { saved: Vec::new(), secrets: Default::default(), findings };
        let (_, failures) =
            self.import_batch(batch, ImportOptions { respects_purges: true, ..ImportOptions::default() }, task)?;
        Ok(failures.iter().flat_map(Error::file_problems).cloned().collect())
    }

    /// Notes that `places` have been imported. A broken file waits until it changes, unless its failure may pass.
    pub(in crate::service) fn follow(&self, places: &[PlaceBeforeImport], failures: &[FileProblem]) -> Result<()> {
        if places.is_empty() || self.access == Access::ReadOnly {
            return Ok(());
        }
        let may_pass = |failure: &&FileProblem| matches!(failure.code, ProblemCode::Unreadable | ProblemCode::Conflict);
        let passing: Vec<_> = failures.iter().filter(may_pass).collect();
        let has_failed =
            |file: &DiskFile| passing.iter().any(|it| it.path.starts_with(&*file.path().to_string_lossy()));
        let store = self.store_for_long_call()?;
        let known = store.read(|reader| reader.followed_places())?;
        let mut changed = Vec::new();
        for PlaceBeforeImport { agent, path, inventory } in places {
            let Some(path) = path.to_str().map(str::to_owned) else { continue };
            let place =
                FollowedPlace { agent: agent.name().to_owned(), path, fingerprints: inventory.to_bytes(has_failed) };
            if !known.contains(&place) {
                changed.push(place);
            }
        }
        if changed.is_empty() {
            return Ok(());
        }
        store.write(|writer| changed.iter().try_for_each(|place| writer.follow(place)))
    }
}
