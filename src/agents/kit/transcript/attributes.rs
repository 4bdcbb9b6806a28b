//! The attributes that a transcript shows, such as its title, and each change to them.

use crate::model::escapes::without_escapes;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::Transcript;
use crate::model::attribute::{Change, key};
use crate::model::config::Config;
use crate::model::document_version::DocumentVersion;
use crate::model::time::Time;

#[derive(Default, Serialize, Deserialize)]
pub struct ObservedAttributes {
    changes: Vec<Change>,
    latest_change: HashMap<String, usize>,
    edition: Option<DocumentVersion>,
}

impl Transcript<'_> {
    /// Sets an attribute, if that is a change.
    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        self.state.observed.change(Change::new(key, value));
    }

    /// Sets the attributes of a document that is rewritten whole, so that its newest [`DocumentVersion`] counts.
    pub fn set_edition(&mut self, updated_at: Option<Time>, revision: Option<u64>, attributes: Vec<Change>) {
        let mut values = BTreeMap::new();
        for change in attributes.into_iter().filter(|change| !change.value.is_null()) {
            values.insert(change.key.clone(), change.hash());
            self.state.observed.change(change);
        }
        self.state.observed.edition =
            Some(DocumentVersion { updated_at: updated_at.map(|at| at.normalized()), revision, values, config: None });
    }

    /// Sets an attribute, unless it has been set.
    pub fn set_once(&mut self, key: &str, value: &impl Serialize) {
        if !self.state.observed.latest_change.contains_key(key) {
            self.set(key, value);
        }
    }
}

impl ObservedAttributes {
    /// `config` is the one that the session ends with.
    pub fn finish(mut self, config: Option<&Config>) -> Vec<Change> {
        if let Some(edition) = self.edition.take() {
            let config = config.map(Config::hash);
            self.change(Change::new(key::DOCUMENT_VERSION, &DocumentVersion { config, ..edition }));
        }
        self.changes
    }

    fn change(&mut self, mut change: Change) {
        if [key::TITLE, key::AUTO_TITLE].contains(&&*change.key)
            && let Some(title) = change.value.node().string().filter(|title| title.contains('\u{1b}'))
        {
            change = Change::new(&change.key, &without_escapes(&title));
        }
        let latest = self.latest_change.get(&change.key).map(|&index| &self.changes[index]);
        if latest.map_or(!change.value.is_null(), |latest| *latest != change) {
            self.latest_change.insert(change.key.clone(), self.changes.len());
            self.changes.push(change);
        }
    }
}
