//! Tells a newer version of a document from an older one.
//!
//! Some agents rewrite a session's whole file at each turn. Such a file shows only its present title and config, and
//! not how it came to them. So we store what its last version said. From that we can tell a value that has changed back
//! from one that never changed.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::attribute::{self, Attribute, Change, key};
use super::hash::Hash;
use super::json::Json;
use super::time::Time;

/// What one version of such a document said. It is the value of the attribute [`key::DOCUMENT_VERSION`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentVersion {
    pub updated_at: Option<Time>,
    /// A count of writes, which orders versions that have the same time.
    pub revision: Option<u64>,
    /// The hash of each attribute that it gives a value.
    pub values: BTreeMap<String, Hash>,
    /// The hash of the config that it ends with.
    pub config: Option<Hash>,
}

impl DocumentVersion {
    /// The newest that a session has seen.
    pub fn latest(history: &[Attribute]) -> Option<Self> {
        let versions = history.iter().filter(|version| version.key == key::DOCUMENT_VERSION);
        versions.filter_map(|version| version.value.decode().ok()).max_by(Self::compare_age)
    }

    /// Compares the age of the version among `changes` with the newest that a session has seen, if there are both.
    pub fn age_among(changes: &[Change], history: &[Attribute]) -> Option<Ordering> {
        Some(Self::among(changes)?.compare_age(&Self::latest(history)?))
    }

    fn among(changes: &[Change]) -> Option<Self> {
        changes.iter().find(|change| change.key == key::DOCUMENT_VERSION)?.value.decode().ok()
    }

    /// The older version is the lesser.
    pub fn compare_age(&self, other: &Self) -> Ordering {
        let age = |version: &Self| (version.updated_at.as_ref().map(Time::instant), version.revision);
        age(self).cmp(&age(other))
    }

    /// Takes out of `changes` those that this version gives a value for.
    fn take_covered(&self, changes: &mut Vec<Change>) -> Vec<Change> {
        changes
            .extract_if(.., |change| change.key == key::DOCUMENT_VERSION || self.values.contains_key(&change.key))
            .collect()
    }

    /// Returns those of the `covered` changes that differ from `previous`, and a removal for each key that is gone.
    fn changes_since(&self, previous: &Self, mut covered: Vec<Change>) -> Vec<Change> {
        covered.retain(|change| self.values.get(&change.key) != previous.values.get(&change.key));
        let removed = previous.values.keys().filter(|key| !self.values.contains_key(*key));
        covered.extend(removed.map(|key| Change { key: key.clone(), value: Json::of(&()) }));
        // A new revision alone is not stored, since it may count the writes to other sessions in the same file.
        if (Self { revision: previous.revision, ..self.clone() }) != *previous {
            covered.push(Change::new(key::DOCUMENT_VERSION, self));
        }
        covered
    }
}

/// What a document's version says about a session's config, beyond what its records do.
pub enum ConfigNews {
    None,
    /// The last config counts, although the session has had it before.
    Changed,
    /// A newer version has been imported, so none of its configs counts.
    Outdated,
}

/// Returns those of a file's `changes` that are new to `history`, and what they mean for the config. A stale file only
/// brings keys that the session lacks.
pub fn news(mut changes: Vec<Change>, history: &[Attribute], is_stale: bool) -> (Vec<Change>, ConfigNews) {
    let (mut stated, mut config) = (Vec::new(), ConfigNews::None);
    if let Some((offered, known)) = DocumentVersion::among(&changes).zip(DocumentVersion::latest(history)) {
        let covered = offered.take_covered(&mut changes);
        let age = offered.compare_age(&known);
        if age.is_lt() || age.is_eq() && is_stale {
            config = ConfigNews::Outdated;
        } else {
            stated = offered.changes_since(&known, covered);
            config = if offered.config == known.config { ConfigNews::None } else { ConfigNews::Changed };
        }
    }
    let is_wanted = |change: &Change| !is_stale || history.iter().all(|version| version.key != change.key);
    stated.extend(attribute::unseen(history, changes).into_iter().filter(is_wanted));
    (stated, config)
}
