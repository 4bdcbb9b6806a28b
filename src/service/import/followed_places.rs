//! Remembers which of the agents' folders and databases the user has imported, so that commands can catch up with them.

use std::path::{Path, PathBuf};

use crate::agents::kit::{DiskFile, Findings};
use crate::agents::{self, Agent, Format, Inventory};
use crate::model::error::Result;
use crate::model::problem::{FileProblem, ProblemCode};
use crate::service::Service;
use crate::store::{Access, FollowedPlace};

/// The files at a place just before an import. Looking first means that the next look finds whatever changes during the
/// import.
pub(in crate::service) struct PlaceBeforeImport {
    agent: &'static dyn Agent,
    pub path: PathBuf,
    pub inventory: Inventory,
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
            let paths = agent.layout().paths().unwrap_or_default();
            places.extend(paths.into_iter().filter(is_below).map(|place| Self::look_at(agent, place)));
        }
        places
    }

    /// Whether the search that gave `findings` reached this place. A search of a home folder misses a place that an
    /// environment variable has moved.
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
    /// Stores that `places` have been imported. A file that failed is tried again when it changes, or at the next look
    /// if its failure may be temporary.
    pub(in crate::service) fn follow(&self, places: &[PlaceBeforeImport], failures: &[FileProblem]) -> Result<()> {
        if places.is_empty() || self.access == Access::ReadOnly {
            return Ok(());
        }
        let may_be_temporary =
            |failure: &&FileProblem| matches!(failure.code, ProblemCode::Unreadable | ProblemCode::Conflict);
        let temporary: Vec<_> = failures.iter().filter(may_be_temporary).collect();
        let has_failed =
            |file: &DiskFile| temporary.iter().any(|it| it.path.starts_with(&*file.path().to_string_lossy()));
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
