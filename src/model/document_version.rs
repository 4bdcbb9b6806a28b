//! A source that is rewritten whole shows only its present values, and not how it came to them.
//!
//! What it last said is therefore remembered, which tells a value that has returned from one that never changed.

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
    /// A count of writes, which orders editions that have the same time.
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

    /// The age of the edition among `changes` against the newest that a session has seen, if there are both.
    pub fn age_among(changes: &[Change], history: &[Attribute]) -> Option<Ordering> {
        Some(Self::among(changes)?.compare_age(&Self::latest(history)?))
    }

    fn among(changes: &[Change]) -> Option<Self> {
        changes.iter().find(|change| change.key == key::DOCUMENT_VERSION)?.value.decode().ok()
    }

    /// The older edition is the lesser.
    pub fn compare_age(&self, other: &Self) -> Ordering {
        let age = |version: &Self| (version.updated_at.as_ref().map(Time::instant), version.revision);
        age(self).cmp(&age(other))
    }

    /// Takes out of `changes` those that this edition speaks for.
    fn take_own(&self, changes: &mut Vec<Change>) -> Vec<Change> {
        changes
            .extract_if(.., |change| change.key == key::DOCUMENT_VERSION || self.values.contains_key(&change.key))
            .collect()
    }

    /// Those of its `own` changes that differ from `previous`, and the removal of what it no longer says.
    fn news_since(&self, previous: &Self, mut own: Vec<Change>) -> Vec<Change> {
        own.retain(|change| self.values.get(&change.key) != previous.values.get(&change.key));
        let removed = previous.values.keys().filter(|key| !self.values.contains_key(*key));
        own.extend(removed.map(|key| Change { key: key.clone(), value: Json::of(&()) }));
        // A revision alone is no news: it may count the writes to other sessions in the same file.
        if (Self { revision: previous.revision, ..self.clone() }) != *previous {
            own.push(Change::new(key::DOCUMENT_VERSION, self));
        }
        own
    }
}

/// What an edition says about a session's config, beyond what its records do.
pub enum ConfigNews {
    None,
    /// The last config counts, although the session has had it before.
    Changed,
    /// A newer edition has been imported, so none of its configs counts.
    Outdated,
}

/// Those of the `changes` that a source shows which are news to `history`. One that has less brings only new keys.
pub fn news(mut changes: Vec<Change>, history: &[Attribute], has_less: bool) -> (Vec<Change>, ConfigNews) {
    let (mut stated, mut config) = (Vec::new(), ConfigNews::None);
    if let Some((offered, known)) = DocumentVersion::among(&changes).zip(DocumentVersion::latest(history)) {
        let (own, age) = (offered.take_own(&mut changes), offered.compare_age(&known));
        if age.is_lt() || age.is_eq() && has_less {
            config = ConfigNews::Outdated;
        } else {
            stated = offered.news_since(&known, own);
            config = if offered.config == known.config { ConfigNews::None } else { ConfigNews::Changed };
        }
    }
    let is_wanted = |change: &Change| !has_less || history.iter().all(|version| version.key != change.key);
    stated.extend(attribute::unseen(history, changes).into_iter().filter(is_wanted));
    (stated, config)
}
