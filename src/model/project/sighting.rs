//! What machines have noted about a session's folder, so that other machines can find theirs.

use serde::{Deserialize, Serialize};

use super::{Repository, key};
use crate::model::attribute::{self, Change};
use crate::model::json::Json;

/// A session keeps only its latest sightings.
const MOST_SIGHTINGS: usize = 16;

/// A folder in which one machine has had a session's project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sighting {
    pub folder: String,
    /// The user's home folder on that machine. It is absent if the machine is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<Repository>,
    /// The session was only resumed there, which does not tie the project to that clone.
    #[serde(default, skip_serializing_if = "crate::model::is_false")]
    pub is_visit: bool,
}

impl Sighting {
    fn on_unknown_machine(folder: &str) -> Self {
        Self { folder: folder.to_owned(), home: None, repository: None, is_visit: false }
    }

    pub fn is_of(&self, folder: &str) -> bool {
        key(&self.folder) == key(folder)
    }
}

/// A session's own folder, with the sightings of its project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SessionFolder {
    pub path: String,
    /// The latest first. One of them is of `path`.
    pub(super) sightings: Vec<Sighting>,
}

impl SessionFolder {
    /// `stored` is the value of the attribute. If it does not name `path`, the session has since been given to another
    /// project, and it counts for nothing.
    pub fn new(path: String, stored: &Json) -> Self {
        let mut sightings: Vec<Sighting> = stored.decode().unwrap_or_default();
        sightings.truncate(MOST_SIGHTINGS);
        if !sightings.iter().any(|sighting| sighting.is_of(&path)) {
            sightings = vec![Sighting::on_unknown_machine(&path)];
        }
        Self { path, sightings }
    }

    /// The homes of the machines that have had `path` itself.
    pub fn homes(&self) -> impl Iterator<Item = &str> {
        let of_path = self.sightings.iter().filter(|sighting| sighting.is_of(&self.path));
        of_path.filter_map(|sighting| sighting.home.as_deref())
    }

    /// Takes in a sighting, in place of an earlier one of the same folder and machine.
    pub fn add(&mut self, new: Sighting) {
        self.sightings.retain(|old| !old.is_of(&new.folder) || old.home.is_some() && old.home != new.home);
        self.sightings.insert(0, new);
        let is_spare = |sighting: &Sighting| !sighting.is_of(&self.path);
        if self.sightings.len() > MOST_SIGHTINGS {
            self.sightings.remove(self.sightings.iter().rposition(is_spare).unwrap_or(MOST_SIGHTINGS));
        }
    }

    /// Like [`Self::add`] for a visit, unless the session has been seen in that folder.
    pub fn add_visit(&mut self, visit: Sighting) {
        if !self.sightings.iter().any(|sighting| sighting.is_of(&visit.folder)) {
            self.add(Sighting { is_visit: true, ..visit });
        }
    }

    /// Says that one machine's folder `old`, which is not the session's own, is now `new`.
    pub fn replace(&mut self, old: &str, new: Sighting) {
        if key(old) != key(&self.path) {
            self.sightings.retain(|sighting| !sighting.is_of(old) || sighting.home != new.home);
        }
        self.add(new);
    }

    /// The change that stores the sightings.
    pub fn to_change(&self) -> Change {
        Change::new(attribute::key::SIGHTINGS, &self.sightings)
    }
}
